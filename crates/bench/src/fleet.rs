//! Many idle devices on one gateway. They are simulated: each speaks the link, and pings and retries as a daemon does.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::Context;
use futures_util::{SinkExt, StreamExt};
use longarm_protocol::{
    AllowedFolder, Inventory, JournalId,
    frames::{self, FromDevice, Hello, JournalState, PING_SECONDS},
    pairing::LINK_PATH,
    wire::{Lane, Outbox},
};
use longarm_testkit::harness::{ACCOUNT, Gateway, until};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{net::TcpStream, time::sleep};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, client::IntoClientRequest, protocol::WebSocketConfig},
};

use crate::processes;

static CONNECTED: AtomicUsize = AtomicUsize::new(0);

#[derive(clap::Args)]
pub struct Fleet {
    #[arg(long, default_value_t = 10_000)]
    devices: usize,
}

impl Fleet {
    pub async fn run(self) -> anyhow::Result<()> {
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?;
        let mut gateway = Gateway::start(&[]).await;
        register(&gateway, ACCOUNT, self.devices).await;
        let before = processes::megabytes(gateway.process.id(), "VmRSS");
        for number in 1..=self.devices {
            tokio::spawn(keep_linked(gateway.url.clone(), number));
        }
        until("all are connected", async || CONNECTED.load(Relaxed) == self.devices).await;

        let (id, period) = (gateway.process.id(), Duration::from_secs(PING_SECONDS));
        sleep(period).await;
        let cpu = processes::cpu(&[id]);
        sleep(period).await;
        let busy = (processes::cpu(&[id]) - cpu).as_secs_f64() / period.as_secs_f64();
        let each = (processes::megabytes(id, "VmRSS") - before) * 1000.0 / self.devices as f64;
        println!(
            "{} idle devices: {each:.1} KB of gateway memory each, {:.1}% of a core in all",
            self.devices,
            busy * 100.0
        );

        gateway.process.kill().await;
        until("all have noticed", async || CONNECTED.load(Relaxed) == 0).await;
        let start = Instant::now();
        gateway.start_again().await;
        until("all are back", async || CONNECTED.load(Relaxed) == self.devices).await;
        println!("All were back {:.1?} after the restart began", start.elapsed());
        Ok(())
    }
}

/// Adds devices whose credentials are `device-1` and so on.
pub async fn register(gateway: &Gateway, account: &str, count: usize) {
    let insert = format!(
        "INSERT INTO devices (id, account_id, name, credential_hash)
         SELECT gen_random_uuid(), id, 'device-' || n, sha256(convert_to('device-' || n, 'UTF8'))
         FROM accounts, generate_series(1, {count}) n WHERE name = '{account}'"
    );
    gateway.database.execute(&insert).await;
}

/// A link on which the gateway has said welcome.
pub async fn connect(
    url: &str,
    number: usize,
    journal: JournalId,
) -> anyhow::Result<WebSocketStream<TcpStream>> {
    let address = url.trim_start_matches("http://");
    let mut request = format!("ws://{address}{LINK_PATH}").into_client_request()?;
    request.headers_mut().insert("authorization", format!("Bearer device-{number}").parse()?);
    let config = WebSocketConfig::default().read_buffer_size(1024);
    let (mut socket, _) = tokio_tungstenite::client_async_with_config(
        request,
        TcpStream::connect(address).await?,
        Some(config),
    )
    .await?;
    let folder = AllowedFolder { path: "/home/user/project".into(), access: Default::default() };
    let inventory = Inventory {
        os: "linux".into(),
        folders: vec![folder],
        agents: vec!["codex".into()],
        ..Inventory::default()
    };
    let journal = JournalState { id: journal, mark: 0, acknowledged_mark: 0, open: Vec::new() };
    socket
        .send(message(&FromDevice::Hello(Hello {
            version: frames::VERSION,
            inventory,
            journal,
            unprompted: Vec::new(),
        })))
        .await?;
    socket.next().await.context("closed")??;
    Ok(socket)
}

fn message(frame: &FromDevice) -> Message {
    let outbox = Outbox::default();
    outbox.push(Lane::Quick, frame);
    Message::Binary(outbox.take_message().expect("just pushed"))
}

async fn keep_linked(url: String, number: usize) {
    let (journal, period) = (JournalId::generate(), Duration::from_secs(PING_SECONDS));
    loop {
        sleep(Duration::from_millis(rand::random_range(360..1200))).await;
        let Ok(mut socket) = connect(&url, number, journal).await else { continue };
        CONNECTED.fetch_add(1, Relaxed);
        let mut pings =
            tokio::time::interval_at(tokio::time::Instant::now() + period.mul_f64(rand::random()), period);
        loop {
            tokio::select! {
                received = socket.next() => if !matches!(received, Some(Ok(Message::Binary(_)))) { break },
                _ = pings.tick() => drop(socket.send(message(&FromDevice::Ping { number: 0, task_id: None })).await),
            }
        }
        CONNECTED.fetch_sub(1, Relaxed);
    }
}
