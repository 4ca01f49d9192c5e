//! Decides who runs a folder's server, and keeps it running.
//!
//! Two locks settle it. A gateway holds `gateway.lock` for as long as it lives. `turn.lock` is held by whoever
//! tries that one, by a gateway until its server is up, and by a visitor for as long as it runs a server of its own.
//! So nobody ever joins a visitor's server, which could vanish at any moment.

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::mpsc::{Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};

use super::{
    binaries,
    cluster::{Address, Cluster},
    server::Server,
};

const WATCH_INTERVAL: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A process that was just killed needs a moment to let go of its locks.
const LOCK_GRACE: Duration = Duration::from_millis(500);
const JOIN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Gateway,
    Visitor,
}

pub struct Supervisor {
    cluster: Cluster,
    bin: PathBuf,
    server: Server,
    _lock: File,
}

impl Supervisor {
    /// Returns once the server takes connections. There is no supervisor for a visitor that joined a gateway.
    pub fn start(dir: &Path, role: Role) -> anyhow::Result<(Address, Option<Self>)> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)
            .with_context(|| format!("cannot create the database folder {}", dir.display()))?;
        let mut first_refused = None;
        loop {
            let turn = lock_file(dir, "turn.lock")?;
            if !try_lock(&turn)? {
                tracing::info!("waiting for another longarm command to finish with the database");
                turn.lock()?;
            }
            let cluster = Cluster::open(dir)?;
            let address = cluster.address()?;
            let gateway = lock_file(dir, "gateway.lock")?;
            if try_lock(&gateway)? {
                let bin = binaries::find(&cluster)?;
                let server = Server::start(&cluster, &bin)?;
                let lock = if role == Role::Gateway { gateway } else { turn };
                return Ok((address, Some(Self { cluster, bin, server, _lock: lock })));
            }
            drop(turn);

            let waited = first_refused.get_or_insert_with(Instant::now).elapsed();
            match role {
                Role::Visitor if cluster.is_ready() && address.answers() => return Ok((address, None)),
                Role::Visitor => ensure!(
                    waited < JOIN_TIMEOUT,
                    "the gateway's database does not answer: see {}",
                    cluster.log_path().display()
                ),
                Role::Gateway if waited > LOCK_GRACE => bail!(
                    "another gateway is already running on {}: stop it, or set LONGARM_HOME to another folder",
                    dir.display()
                ),
                Role::Gateway => {}
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Restarts the server whenever it dies, until the sender of `stop` is dropped.
    pub fn watch(mut self, stop: &Receiver<()>) {
        let mut pause = WATCH_INTERVAL;
        while stop.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let Some(status) = self.server.exit_status() else { continue };
            tracing::warn!("the database stopped ({status}); starting it again");
            match Server::start(&self.cluster, &self.bin) {
                Ok(server) => (self.server, pause) = (server, WATCH_INTERVAL),
                Err(error) => {
                    tracing::error!("{error:#}");
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
            }
        }
    }
}

fn lock_file(dir: &Path, name: &str) -> anyhow::Result<File> {
    File::create(dir.join(name))
        .with_context(|| format!("cannot write in the database folder {}", dir.display()))
}

pub fn try_lock(file: &File) -> anyhow::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error)
            .context("cannot lock the database folder: set LONGARM_HOME to a folder on a local disk"),
    }
}
