//! A loopback that several cells share, and its ways out: the proxy, and forwarded ports.
//!
//! A connection is judged by the process that made it, so no task gets another's hosts. A password would do the same,
//! but Java cannot send one.

use std::{
    collections::HashMap,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    path::Path,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::{
    net::{TcpSocket, TcpStream},
    runtime::Handle,
    task::spawn_blocking,
};
use tokio_util::task::AbortOnDropHandle;

use super::{launcher::Launcher, setup::variables::PROXY_PORT};
use crate::{
    process::{Family, sockets},
    proxy::{self, Gate},
};

/// One program in the network, with all that it starts.
pub(super) struct Member {
    pub family: Family,
    pub gate: Gate,
}

#[derive(Clone)]
struct Members {
    launcher: i32,
    all: Arc<Mutex<Vec<Weak<Member>>>>,
}

/// Every call here blocks.
pub(super) struct Network {
    pub launcher: Launcher,
    members: Members,
    forwards: Mutex<HashMap<u16, Weak<Forward>>>,
    _proxy: Server,
}

/// A port inside that leads to the same port of the computer's own loopback.
struct Forward {
    port: u16,
    /// While any task was granted it, all may use it.
    grants: Arc<AtomicUsize>,
    /// Whether the last connection found no server.
    is_unanswered: Arc<AtomicBool>,
    _servers: Vec<Server>,
}

/// Keeps a port forwarded.
pub struct Forwarding {
    forward: Arc<Forward>,
    is_for_all: bool,
}

/// The way into a sandbox's network.
#[derive(Clone)]
pub struct Loopback(pub(super) Arc<Network>);

impl Loopback {
    pub async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let network = self.0.clone();
        let socket = spawn_blocking(move || network.launcher.socket_for(address)).await??;
        TcpSocket::from_std_stream(socket.into()).connect(address).await
    }
}

struct Server {
    listener: TcpListener,
    _task: AbortOnDropHandle<()>,
}

impl Network {
    pub fn start(bubblewrap: &Path) -> io::Result<Self> {
        let launcher = Launcher::start(bubblewrap)?;
        let members = Members { launcher: launcher.id, all: Arc::default() };
        let known = members.clone();
        let proxy =
            Server::start(launcher.listen((Ipv4Addr::LOCALHOST, PROXY_PORT).into())?, move |client| {
                let members = known.clone();
                async move {
                    let member = members.maker_of(&client).await?;
                    member.gate.closed.run_until_cancelled(proxy::proxy(client, &member.gate)).await
                }
            })?;
        Ok(Self { launcher, members, forwards: Mutex::default(), _proxy: proxy })
    }

    pub fn join(&self, member: &Arc<Member>) {
        let mut all = self.members.all.lock();
        all.retain(|member| member.strong_count() > 0);
        all.push(Arc::downgrade(member));
    }

    /// Unless it `is_for_all`, only a member whose gate names the port gets through.
    pub fn forward(&self, port: u16, is_for_all: bool) -> io::Result<Forwarding> {
        let mut forwards = self.forwards.lock();
        let forward = match forwards.get(&port).and_then(Weak::upgrade) {
            Some(forward) => forward,
            None => Arc::new(self.start_forward(port)?),
        };
        forwards.insert(port, Arc::downgrade(&forward));
        forward.grants.fetch_add(is_for_all.into(), Ordering::SeqCst);
        Ok(Forwarding { forward, is_for_all })
    }

    fn start_forward(&self, port: u16) -> io::Result<Forward> {
        let (grants, is_unanswered) = <(Arc<AtomicUsize>, Arc<AtomicBool>)>::default();
        let serve = |address: SocketAddr| {
            let (members, grants, is_unanswered) =
                (self.members.clone(), grants.clone(), is_unanswered.clone());
            Server::start(self.launcher.listen(address)?, move |client| {
                let (members, is_for_all) = (members.clone(), grants.load(Ordering::SeqCst) > 0);
                let is_unanswered = is_unanswered.clone();
                async move {
                    if !is_for_all {
                        members.maker_of(&client).await?.gate.local_ports().find(|named| *named == port)?;
                    }
                    let server = proxy::connect_to_own_port(port).await;
                    is_unanswered.store(server.is_err(), Ordering::SeqCst);
                    proxy::relay(client, server.ok()?).await.ok()
                }
            })
        };
        let mut servers = vec![serve((Ipv4Addr::LOCALHOST, port).into())?];
        // Not every computer has IPv6.
        servers.extend(serve((Ipv6Addr::LOCALHOST, port).into()));
        Ok(Forward { port, grants, is_unanswered, _servers: servers })
    }
}

impl Members {
    async fn maker_of(&self, connection: &TcpStream) -> Option<Arc<Member>> {
        let (from, to) = (connection.peer_addr().ok()?.port(), connection.local_addr().ok()?.port());
        let (launcher, all): (_, Vec<_>) =
            (self.launcher, self.all.lock().iter().filter_map(Weak::upgrade).collect());
        let find = move || {
            let candidates = sockets::connected(launcher, from, to);
            // Another loopback address can have the same ports, so the member must hold them all.
            let holds_them = |member: &Arc<Member>| {
                let held = sockets::held_by(&member.family.members());
                !candidates.is_empty() && candidates.iter().all(|socket| held.contains(socket))
            };
            // A process that is just starting or ending can hide the others from one look.
            all.iter().chain(&all).find(|member| holds_them(member)).cloned()
        };
        spawn_blocking(find).await.ok()?
    }
}

impl Server {
    fn start<Carried: Future<Output: Send> + Send + 'static>(
        listener: TcpListener,
        carry: impl Fn(TcpStream) -> Carried + Send + 'static,
    ) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let accepting = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
        let task = Handle::current().spawn(proxy::serve(accepting, carry));
        Ok(Self { listener, _task: AbortOnDropHandle::new(task) })
    }
}

impl Drop for Server {
    /// The port must be free now, and not once the task has noticed its end.
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

impl Forwarding {
    /// Inside, the connection was made and then closed, which hides the cause.
    pub fn notice(&self) -> Option<String> {
        let Forward { port, is_unanswered, .. } = &*self.forward;
        is_unanswered.load(Ordering::SeqCst).then(|| {
            format!("Nothing listens on port {port} of the user's computer. Check the port, or have them start the server.")
        })
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        self.forward.grants.fetch_sub(self.is_for_all.into(), Ordering::SeqCst);
    }
}
