//! Reaches the servers behind previews, over their devices' links.

use std::{
    collections::HashMap,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    extract::Request,
    http::{Uri, Version},
    response::Response,
};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::{
    client::legacy::{
        Client,
        connect::{Connected, Connection},
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use longarm_ledger::{Ledger, devices::Device, previews::Preview};
use longarm_protocol::{
    Code, Error, PreviewId, Result,
    frames::Operation,
    is_plain_host,
    stream::Source,
    tools::{PreviewOpen, RunningServer},
};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::io::DuplexStream;
use tower::{service_fn, util::BoxCloneSyncService};

use crate::state::Gateway;

/// How long a device's word on a server holds. A new page always asks afresh.
const BELIEVED_FOR: Duration = Duration::from_secs(2);

/// Under the five seconds after which Node.js closes a connection.
const KEPT_IDLE: Duration = Duration::from_secs(4);
const MOST_IDLE: usize = 8;
const BUFFER: usize = 64 << 10;

pub struct Upstreams {
    ledger: Arc<Ledger>,
    known: Mutex<HashMap<PreviewId, Arc<Server>>>,
}

pub struct Server {
    pub port: u16,
    pub hosts: Vec<String>,
    preview: PreviewId,
    client: Client<Connector, Body>,
    asked_at: Instant,
}

type Connector = BoxCloneSyncService<Uri, Tunnel, Error>;

/// Asks the device whether the preview's server runs. The hosts that it gives are plain.
pub async fn ask_about(ledger: &Ledger, preview: &Preview) -> Result<(Arc<Device>, RunningServer)> {
    let device = ledger.devices.get(preview.account_id, preview.device_id).await?;
    let question = PreviewOpen { workspace_id: preview.workspace_id, port: Some(preview.port()) };
    let operation = Operation { workspace: Some(preview.path.clone()), ..Operation::new(&question) };
    let unreadable =
        |_| Code::Unavailable.because("The gateway cannot read the computer's answer. Upgrade both.");
    let answer = ledger.ask(&device, operation).await.map_err(|error| match error.code {
        Code::NotFound => error.code.because(
            "Its server is not running. If it is restarting, try again. If not, ask the agent to start it.",
        ),
        _ => error,
    })?;
    let mut server = RunningServer::deserialize(answer.fields).map_err(unreadable)?;
    server.hosts.retain(|host| is_plain_host(host));
    Ok((device, server))
}

impl Upstreams {
    pub fn new(gateway: &Gateway) -> Self {
        Self { ledger: gateway.ledger.clone(), known: Mutex::default() }
    }

    pub async fn find(&self, id: PreviewId, afresh: bool) -> Result<Arc<Server>> {
        let known = self.known.lock().get(&id).cloned();
        if let Some(server) =
            known.as_ref().filter(|server| !afresh && server.asked_at.elapsed() < BELIEVED_FOR)
        {
            return Ok(server.clone());
        }
        let preview = self.ledger.previews.get(id).await?;
        let (device, RunningServer { port, hosts, .. }) = ask_about(&self.ledger, &preview).await?;
        let source = Source::Port { workspace: preview.path, port };
        let client = known.map_or_else(|| self.client(device, source), |server| server.client.clone());
        let server = Arc::new(Server { port, hosts, preview: id, client, asked_at: Instant::now() });
        let mut known = self.known.lock();
        known.retain(|_, server| server.asked_at.elapsed() < BELIEVED_FOR + KEPT_IDLE);
        known.insert(id, server.clone());
        Ok(server)
    }

    pub async fn send(&self, server: &Server, mut request: Request) -> Result<Response> {
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        let uri = Uri::builder().scheme("http").authority("localhost").path_and_query(target).build();
        *request.uri_mut() = uri.map_err(|_| Code::InvalidArgument.because("That is no path."))?;
        *request.version_mut() = Version::HTTP_11;
        match server.client.request(request).await {
            Ok(mut response) => {
                *response.version_mut() = Version::HTTP_11;
                Ok(response.map(Body::new))
            }
            Err(error) => {
                self.find(server.preview, true).await?;
                let cause = anyhow::Error::from(error).root_cause().to_string();
                let (port, cause) = (server.port, cause.trim_end_matches('.'));
                Err(Code::Unavailable.because(format!(
                    "The server on port {port} gave no answer in plain HTTP: {cause}. Reload, or look at its output."
                )))
            }
        }
    }

    fn client(&self, device: Arc<Device>, source: Source) -> Client<Connector, Body> {
        let links = self.ledger.links.clone();
        let connect = service_fn(move |_| {
            let (links, device, source) = (links.clone(), device.clone(), source.clone());
            async move {
                let (stream, (ours, theirs)) =
                    (links.open(&device, source).await?, tokio::io::duplex(BUFFER));
                tokio::spawn(async move { stream.carry(theirs).await });
                Ok(Tunnel(TokioIo::new(ours)))
            }
        });
        Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(KEPT_IDLE)
            .pool_max_idle_per_host(MOST_IDLE)
            .build(Connector::new(connect))
    }
}

/// hyper's pool takes only a connection that describes itself.
struct Tunnel(TokioIo<DuplexStream>);

impl Connection for Tunnel {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl Read for Tunnel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl Write for Tunnel {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
