//! One account's latency while another floods, keeps a device that never reads, or sends slowly.

use std::time::Duration;

use longarm_protocol::JournalId;
use longarm_testkit::harness::Client;
use serde_json::json;
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};

use crate::{calls, fleet, load::Work};

/// Keeps the quiet account under the default rate limit.
const PAUSE: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Fairness {
    #[arg(long, default_value_t = 8)]
    seconds: u64,
}

impl Fairness {
    pub async fn run(self) -> anyhow::Result<()> {
        let stack = calls::instant_stack(&["--rate-limit", "200"]).await;
        let (gateway, duration) = (&stack.gateway, Duration::from_secs(self.seconds));
        gateway.add_account("noisy").await;
        fleet::register(gateway, "noisy", 1).await;
        let noisy = gateway.client("noisy").await;
        let work = calls::sends(&stack, 1).await;
        let quiet = work.measure_paced(1, duration, PAUSE).await?;
        println!("{:<34}{quiet}", "quiet");
        let beside = async |name: &str| {
            let figures = work.measure_paced(1, duration, PAUSE).await?;
            println!(
                "{name:<34}{figures}  p99 ratio {:.2}",
                figures.p99.as_secs_f64() / quiet.p99.as_secs_f64()
            );
            anyhow::Ok(())
        };

        let flood = Work::ours(&noisy, Some("list_devices"), Vec::new(), &["structuredContent"]);
        tokio::select! {
            measured = beside("a flood on 64 connections") => measured?,
            failed = flood.measure(64, duration * 10) => drop(failed?),
        }

        let _deaf = fleet::connect(&gateway.url, 1, JournalId::generate()).await?;
        sleep(Duration::from_secs(1)).await;
        let workspace =
            noisy.call("list_devices", json!({})).await["devices"][0]["workspaces"][0]["workspace_id"].take();
        let write = json!({ "workspace_id": workspace, "path": "{uuid}", "content": "x".repeat(64_000), "wait_seconds": 0 });
        let fill = Work::ours(&noisy, Some("file_write"), vec![write], &["structuredContent"]);
        tokio::select! {
            measured = beside("work for a device that never reads") => measured?,
            failed = fill.measure_paced(1, duration * 10, 4 * PAUSE) => drop(failed?),
        }

        tokio::select! {
            measured = beside("500 clients that send slowly") => measured,
            failed = dribble(&noisy, &gateway.url, 500) => failed,
        }
    }
}

/// Opens requests, and sends each a byte of its body every second.
async fn dribble(client: &Client, url: &str, count: usize) -> anyhow::Result<()> {
    let address = url.trim_start_matches("http://");
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {}\r\nContent-Type: application/json\r\nContent-Length: 100000\r\n\r\n",
        client.token
    );
    let mut sockets = Vec::new();
    for _ in 0..count {
        let mut socket = TcpStream::connect(address).await?;
        socket.write_all(head.as_bytes()).await?;
        sockets.push(socket);
    }
    loop {
        for socket in &mut sockets {
            // The gateway may have given up on it.
            let _ = socket.write_all(b" ").await;
            sleep(Duration::from_secs(1) / count as u32).await;
        }
    }
}
