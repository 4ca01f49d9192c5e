//! A TCP proxy on loopback that misbehaves on request.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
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
    Cut,
}

#[derive(Default)]
struct Shared {
    upstream: String,
    refusing: bool,
    connections: Vec<watch::Sender<Flow>>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Mutex<Shared>>,
    server: JoinHandle<()>,
}

impl Proxy {
    /// `upstream` is `http://` and an address.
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

    /// Whether new connections are closed at once.
    pub fn refuse(&self, refusing: bool) {
        self.shared.lock().refusing = refusing;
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

    pub fn cut(&self) {
        self.shared.lock().connections.drain(..).for_each(|flow| drop(flow.send(Flow::Cut)));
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
        if !shared.refusing {
            let (control, flow) = watch::channel(Flow::Open);
            shared.connections.retain(|control| !control.is_closed());
            shared.connections.push(control);
            tokio::spawn(connect(near, shared.upstream.clone(), flow));
        }
    }
}

async fn connect(
    mut near: TcpStream,
    upstream: String,
    mut flow: watch::Receiver<Flow>,
) -> std::io::Result<()> {
    let mut far = TcpStream::connect(upstream).await?;
    near.set_nodelay(true).and(far.set_nodelay(true))?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let (up, down) = (pass(from_near, to_far, flow.clone()), pass(from_far, to_near, flow.clone()));
    tokio::select! {
        _ = async { tokio::join!(up, down) } => {}
        _ = flow.wait_for(|&flow| flow == Flow::Cut) => {}
    }
    Ok(())
}

async fn pass(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut flow: watch::Receiver<Flow>,
) {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let passes = flow.wait_for(|&flow| flow != Flow::Stalled).await.is_ok_and(|flow| *flow == Flow::Open);
        match (length, passes) {
            (0, true) => return drop(to.shutdown().await),
            (0, false) => return,
            (_, true) if to.write_all(&buffer[..length]).await.is_err() => return,
            _ => {}
        }
    }
}
