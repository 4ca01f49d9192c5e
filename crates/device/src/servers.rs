//! The servers that each workspace's tasks run. A preview reaches these, and no other port of the computer.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use longarm_machine::{
    process::{Family, Listener},
    sandbox::{Loopback, Session},
};
use longarm_protocol::{Code, Error, Result, refuse, stream::ByteStream};
use parking_lot::Mutex;
use tokio::net::TcpStream;

use crate::blocking::blocking;

#[derive(Default)]
pub struct Servers(Mutex<Vec<Weak<Starter>>>);

/// A command or an agent, with all that it starts. Its servers can be found for as long as this is held.
pub struct Starter {
    workspace: PathBuf,
    family: Family,
    /// `None` outside the sandbox.
    loopback: Option<Loopback>,
    /// An agent's own, which serve no task.
    own_ports: Vec<u16>,
    /// As last seen, since looking takes milliseconds.
    known: Mutex<Vec<Listener>>,
    visits: Mutex<Visits>,
}

#[derive(Default)]
struct Visits {
    open: usize,
    last: Option<Instant>,
}

pub struct Server {
    starter: Arc<Starter>,
    listener: Listener,
}

impl Servers {
    pub fn add(
        &self,
        workspace: &Path,
        family: &Family,
        session: Option<&Session>,
        own_ports: Vec<u16>,
    ) -> Arc<Starter> {
        let (workspace, family, loopback) =
            (workspace.to_owned(), family.clone(), session.map(Session::loopback));
        let (known, visits) = Default::default();
        let starter = Arc::new(Starter { workspace, family, loopback, own_ports, known, visits });
        let mut all = self.0.lock();
        all.retain(|starter| starter.strong_count() > 0);
        all.push(Arc::downgrade(&starter));
        starter
    }

    /// With no port, the workspace's only one. Finding it counts as a visit.
    pub async fn find(&self, workspace: &Path, port: Option<u16>) -> Result<Server> {
        let starters = Vec::from_iter(
            self.0.lock().iter().filter_map(Weak::upgrade).filter(|it| it.workspace == workspace),
        );
        let known = starters
            .iter()
            .flat_map(Starter::known)
            .find(|it| Some(it.port()) == port && it.listener.is_open());
        let server = match known {
            Some(server) => server,
            None => choose(blocking(move || starters.iter().flat_map(Starter::look).collect()).await, port)?,
        };
        server.starter.visits.lock().last = Some(Instant::now());
        Ok(server)
    }
}

fn choose(mut servers: Vec<Server>, port: Option<u16>) -> Result<Server> {
    servers.sort_by_key(Server::port);
    servers.dedup_by_key(|server| server.port());
    let ports = Vec::from_iter(servers.iter().take(64).map(|server| server.port().to_string())).join(", ");
    match (servers.iter().position(|server| port.is_none_or(|port| port == server.port())), port) {
        (Some(_), None) if servers.len() > 1 => {
            refuse!(
                InvalidArgument,
                "The workspace's tasks listen on several ports. Pass port as one of: {ports}."
            )
        }
        (Some(place), _) => Ok(servers.swap_remove(place)),
        _ if !cfg!(target_os = "linux") => {
            refuse!(Unavailable, "Only on Linux can Longarm find a task's servers.")
        }
        (None, Some(port)) if !servers.is_empty() => {
            refuse!(
                NotFound,
                "No task of this workspace is running a server on port {port}. They listen on: {ports}."
            )
        }
        (None, _) => Err(gone()),
    }
}

fn gone() -> Error {
    Code::NotFound.because(
        "No task of this workspace is running a server: it has stopped, or is still starting. Have the agent start it, or \
         start it with shell_run and leave it running.",
    )
}

impl Starter {
    /// This blocks briefly.
    pub fn ports(self: &Arc<Self>) -> Vec<u16> {
        Vec::from_iter(std::collections::BTreeSet::from_iter(self.look().iter().map(Server::port)))
    }

    pub fn was_visited_within(&self, time: Duration) -> bool {
        let visits = self.visits.lock();
        visits.open > 0 || visits.last.is_some_and(|last| last.elapsed() < time)
    }

    fn look(self: &Arc<Self>) -> Vec<Server> {
        let mut listeners = self.family.listeners();
        listeners.retain(|listener| !self.own_ports.contains(&listener.address.port()));
        *self.known.lock() = listeners;
        self.known()
    }

    fn known(self: &Arc<Self>) -> Vec<Server> {
        self.known
            .lock()
            .iter()
            .map(|listener| Server { starter: self.clone(), listener: listener.clone() })
            .collect()
    }
}

impl Server {
    pub fn port(&self) -> u16 {
        self.listener.address.port()
    }

    pub fn is_sandboxed(&self) -> bool {
        self.starter.loopback.is_some()
    }

    /// Joins `stream` to a new connection, until that ends.
    pub async fn serve(&self, stream: &ByteStream) -> Result<()> {
        let (address, visits) = (self.listener.address, &self.starter.visits);
        let connection = match &self.starter.loopback {
            Some(loopback) => loopback.connect(address).await,
            None => TcpStream::connect(address).await,
        };
        // Checked afterwards, since the port may have passed to another program in between.
        let connection = connection.ok().filter(|_| self.listener.is_open()).ok_or_else(gone)?;
        let _ = connection.set_nodelay(true);
        visits.lock().open += 1;
        let outcome = stream.carry(connection).await;
        let mut visits = visits.lock();
        *visits = Visits { open: visits.open - 1, last: Some(Instant::now()) };
        outcome
    }
}
