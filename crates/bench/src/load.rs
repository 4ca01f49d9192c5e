//! The load driver: each connection makes one call after another, and every answer is checked.

use std::{
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::{Request, client::conn::http1, header::HeaderValue};
use longarm_testkit::harness::Client;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use url::Url;
use uuid::Uuid;

use crate::processes;

const VERSION: &str = "2025-06-18";

/// One call to one endpoint. A file of peers lists these as JSON.
#[derive(Clone, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Work {
    /// The MCP URL, on loopback
    #[arg(long)]
    pub url: String,
    /// The bearer
    #[arg(long, env = "LONGARM_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// The tool to call; without it, tools/list
    #[arg(long)]
    pub tool: Option<String>,
    /// Its arguments as JSON, in which {uuid} is new for each call; connections take several of these in turn
    #[arg(long, value_parser = |json: &str| serde_json::from_str::<Value>(json))]
    pub arguments: Vec<Value>,
    /// Text that every answer must hold; {uuid} is its call's
    #[arg(long, required = true)]
    pub expect: Vec<String>,
    /// A process whose CPU time, with its descendants', counts
    #[arg(long = "pid")]
    pub pids: Vec<u32>,
}

impl Work {
    /// A call to a gateway that this process started, which is charged for all that this process started.
    pub fn ours(client: &Client, tool: Option<&str>, arguments: Vec<Value>, expect: &[&str]) -> Self {
        Self {
            url: client.url.clone(),
            token: Some(client.token.clone()),
            tool: tool.map(Into::into),
            arguments,
            expect: expect.iter().map(|&text| text.into()).collect(),
            pids: vec![std::process::id()],
        }
    }

    /// Measures for `duration`, after a fifth as long to warm up.
    pub async fn measure(&self, connections: usize, duration: Duration) -> anyhow::Result<Figures> {
        self.measure_paced(connections, duration, Duration::ZERO).await
    }

    /// The same with a pause after each call.
    pub async fn measure_paced(
        &self,
        connections: usize,
        duration: Duration,
        pause: Duration,
    ) -> anyhow::Result<Figures> {
        let mut open = try_join_all((0..connections).map(|index| Connection::open(self, index))).await?;
        try_join_all(open.iter_mut().map(|connection| connection.repeat(duration / 5, pause))).await?;
        let (cpu_before, start) = (processes::cpu(&self.pids), Instant::now());
        let mut times = try_join_all(open.iter_mut().map(|connection| connection.repeat(duration, pause)))
            .await?
            .concat();
        let (elapsed, cpu) = (start.elapsed(), processes::cpu(&self.pids).saturating_sub(cpu_before));
        times.sort();
        Ok(Figures {
            per_second: times.len() as f64 / elapsed.as_secs_f64(),
            p50: times[times.len() / 2],
            p99: times[times.len() * 99 / 100],
            cpu_per_call: cpu / times.len() as u32,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Figures {
    pub per_second: f64,
    pub p50: Duration,
    pub p99: Duration,
    pub cpu_per_call: Duration,
}

impl fmt::Display for Figures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ms = |time: Duration| time.as_secs_f64() * 1e3;
        let Self { per_second, p50, p99, cpu_per_call } = *self;
        write!(
            formatter,
            "{per_second:>7.0}/s  p50 {:>7.2} ms  p99 {:>7.2} ms  CPU {:>6} µs",
            ms(p50),
            ms(p99),
            cpu_per_call.as_micros()
        )
    }
}

struct Connection<'a> {
    work: &'a Work,
    url: Url,
    sender: http1::SendRequest<Full<Bytes>>,
    session: Option<HeaderValue>,
    /// The request after its id.
    template: String,
    last_id: u64,
}

impl<'a> Connection<'a> {
    async fn open(work: &'a Work, index: usize) -> anyhow::Result<Self> {
        let url = Url::parse(&work.url)?;
        let addresses = url.socket_addrs(|| None)?;
        ensure!(
            url.scheme() == "http" && addresses.iter().all(|address| address.ip().is_loopback()),
            "load goes only to http:// on loopback"
        );
        let socket =
            TcpStream::connect(&addresses[..]).await.with_context(|| format!("cannot connect to {url}"))?;
        socket.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(hyper_util::rt::TokioIo::new(socket)).await?;
        tokio::spawn(driver);
        let arguments = work.arguments.iter().cycle().nth(index).cloned().unwrap_or(json!({}));
        let template = match &work.tool {
            Some(tool) => format!(
                r#""method":"tools/call","params":{}}}"#,
                json!({ "name": tool, "arguments": arguments })
            ),
            None => r#""method":"tools/list","params":{}}"#.into(),
        };
        let mut connection = Self { work, url, sender, session: None, template, last_id: 0 };
        let client = json!({ "protocolVersion": VERSION, "capabilities": {}, "clientInfo": { "name": "longarm-bench", "version": "1" } });
        connection
            .post(json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": client }).to_string())
            .await?;
        connection
            .post(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string())
            .await?;
        Ok(connection)
    }

    async fn post(&mut self, body: String) -> anyhow::Result<Bytes> {
        let mut request = Request::post(self.url.path())
            .header("host", self.url.authority())
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", VERSION);
        if let Some(token) = &self.work.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        self.sender.ready().await?;
        let (mut head, body) = self.sender.send_request(request.body(body.into())?).await?.into_parts();
        let body = body.collect().await?.to_bytes();
        ensure!(
            head.status.is_success(),
            "{} answered {}: {:.300}",
            self.url,
            head.status,
            String::from_utf8_lossy(&body)
        );
        self.session = head.headers.remove("mcp-session-id").or(self.session.take());
        Ok(body)
    }

    /// Calls until `duration` is over, and gives each call's time.
    async fn repeat(&mut self, duration: Duration, pause: Duration) -> anyhow::Result<Vec<Duration>> {
        let (end, mut times) = (Instant::now() + duration, Vec::new());
        while times.is_empty() || Instant::now() < end {
            let uuid = Uuid::new_v4().to_string();
            self.last_id += 1;
            let body = format!(
                r#"{{"jsonrpc":"2.0","id":{},{}"#,
                self.last_id,
                self.template.replace("{uuid}", &uuid)
            );
            let start = Instant::now();
            let answer = tokio::time::timeout(Duration::from_secs(60), self.post(body)).await??;
            times.push(start.elapsed());
            for expected in &self.work.expect {
                let found =
                    memchr::memmem::find(&answer, expected.replace("{uuid}", &uuid).as_bytes()).is_some();
                ensure!(found, "an answer lacks {expected:.80}: {:.600}", String::from_utf8_lossy(&answer));
            }
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
        Ok(times)
    }
}

#[derive(clap::Args)]
pub struct Single {
    #[command(flatten)]
    work: Work,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    connections: u16,
    #[arg(long, default_value_t = 5)]
    seconds: u64,
}

impl Single {
    pub async fn run(self) -> anyhow::Result<()> {
        println!("{}", self.work.measure(self.connections.into(), Duration::from_secs(self.seconds)).await?);
        Ok(())
    }
}
