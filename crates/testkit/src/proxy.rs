//! A TCP proxy on loopback that misbehaves on request.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
    sync::watch,
    task::JoinHandle,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flow {
    Open,
    /// Bytes wait, and arrive when it opens again.
    Stalled,
    /// Bytes vanish, and neither end hears of the other's close.
    HalfOpen,
    /// Requests arrive, and their answers vanish.
    Deaf,
    Cut,
}

#[derive(Default)]
struct Shared {
    upstream: String,
    connections: Vec<watch::Sender<Flow>>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
    server: JoinHandle<()>,
}

impl Proxy {
    /// `upstream` is `http://` and an address, or the path of a Unix socket.
    pub async fn to(upstream: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, shared) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Shared>>::default());
        let proxy = Self { url, shared: shared.clone(), server: tokio::spawn(serve(listener, shared)) };
        proxy.redirect(upstream);
        proxy
    }

    /// Where new connections go.
    pub fn redirect(&self, upstream: &str) {
        self.shared.lock().upstream = upstream.trim_start_matches("http://").into();
    }

    pub fn stall(&self) {
        self.set(Flow::Open, Flow::Stalled);
    }

    pub fn resume(&self) {
        self.set(Flow::Stalled, Flow::Open);
    }

    pub fn leave_half_open(&self) {
        self.set(Flow::Open, Flow::HalfOpen);
    }

    pub fn lose_answers(&self) {
        self.set(Flow::Open, Flow::Deaf);
    }

    pub fn cut(&self) {
        for flow in self.shared.lock().connections.drain(..) {
            flow.send_replace(Flow::Cut);
        }
    }

    fn set(&self, from: Flow, to: Flow) {
        for flow in self.shared.lock().connections.iter().filter(|flow| *flow.borrow() == from) {
            flow.send_replace(to);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
        self.cut();
    }
}

async fn serve(listener: TcpListener, shared: Arc<Mutex<Shared>>) {
    while let Ok((near, _)) = listener.accept().await {
        let shared = &mut *shared.lock();
        let (control, flow) = watch::channel(Flow::Open);
        shared.connections.retain(|control| !control.is_closed());
        shared.connections.push(control);
        tokio::spawn(connect(near, shared.upstream.clone(), flow));
    }
}

async fn connect(near: TcpStream, upstream: String, flow: watch::Receiver<Flow>) -> std::io::Result<()> {
    near.set_nodelay(true)?;
    if upstream.starts_with('/') {
        join(near, UnixStream::connect(upstream).await?, flow).await;
    } else {
        let far = TcpStream::connect(upstream).await?;
        far.set_nodelay(true)?;
        join(near, far, flow).await;
    }
    Ok(())
}

async fn join(near: TcpStream, far: impl AsyncRead + AsyncWrite, mut flow: watch::Receiver<Flow>) {
    let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), tokio::io::split(far));
    let up = pass(from_near, to_far, flow.clone(), &[Flow::Open, Flow::Deaf]);
    let down = pass(from_far, to_near, flow.clone(), &[Flow::Open]);
    tokio::select! {
        _ = async { tokio::join!(up, down) } => {}
        _ = flow.wait_for(|&flow| flow == Flow::Cut) => {}
    }
}

async fn pass(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut flow: watch::Receiver<Flow>,
    passing: &[Flow],
) {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let passes =
            flow.wait_for(|&flow| flow != Flow::Stalled).await.is_ok_and(|flow| passing.contains(&flow));
        match (length, passes) {
            (0, true) => return drop(to.shutdown().await),
            (0, false) => return std::future::pending().await,
            (_, true) if to.write_all(&buffer[..length]).await.is_err() => return,
            _ => {}
        }
    }
}
