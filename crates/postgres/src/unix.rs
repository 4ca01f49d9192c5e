mod binaries;
mod cluster;
mod release;
mod server;
mod supervisor;
mod user;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc,
    thread,
};

use anyhow::Context;
use tokio::sync::oneshot;
use url::Url;

pub use self::release::Release;
use self::{
    cluster::{Address, Cluster},
    supervisor::{Role, Supervisor},
};

const ROLE: &str = "longarm";
const DATABASE: &str = "postgres";

/// A running database in a folder. Dropping it stops the server without waiting, if this process started it.
pub struct Embedded {
    url: Url,
    dir: PathBuf,
    address: Address,
    keep_running: mpsc::Sender<()>,
    stopped: oneshot::Receiver<()>,
}

impl Embedded {
    /// Runs the database in `dir`, creating it if need be, and restarts it whenever it dies.
    /// Fails if another gateway serves that folder.
    pub async fn serve(dir: &Path) -> anyhow::Result<Self> {
        Self::open(dir, Role::Gateway).await
    }

    /// Joins the server of the gateway that serves `dir`, or else runs one until [`stop`](Self::stop).
    /// In that case other visitors, and a starting gateway, wait their turn: keep a visit short.
    pub async fn visit(dir: &Path) -> anyhow::Result<Self> {
        Self::open(dir, Role::Visitor).await
    }

    async fn open(dir: &Path, role: Role) -> anyhow::Result<Self> {
        let dir = std::path::absolute(dir)?;
        let (report, started) = oneshot::channel();
        let (keep_running, stop) = mpsc::channel();
        let (report_stopped, stopped) = oneshot::channel();
        let folder = dir.clone();
        // A thread, because the server must outlive the runtime that asked for it.
        thread::Builder::new().name("postgres".into()).spawn(move || {
            match Supervisor::start(&folder, role) {
                Ok((address, supervisor)) => {
                    let _ = report.send(Ok(address));
                    if let Some(supervisor) = supervisor {
                        supervisor.watch(&stop);
                    }
                }
                Err(error) => drop(report.send(Err(error))),
            }
            let _ = report_stopped.send(());
        })?;
        let address: Address = started.await.context("the database supervisor failed")??;

        // Some readers of this URL take `+` literally, so a space has to be `%20`.
        let host: String = url::form_urlencoded::byte_serialize(address.folder.as_bytes()).collect();
        let host = host.replace('+', "%20");
        let url =
            format!("postgres://{ROLE}@localhost:{}/{DATABASE}?host={host}&sslmode=disable", cluster::PORT);
        Ok(Self { url: url.parse()?, dir, address, keep_running, stopped })
    }

    /// The URL of the gateway's database, as a role that may create others. Child processes can use it too.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The URL of another database on the same server.
    pub fn url_of(&self, database: &str) -> String {
        let mut url = self.url.clone();
        url.set_path(database);
        url.into()
    }

    /// One of PostgreSQL's client programs, of the server's version and set to connect to it.
    pub async fn client(&self, program: &str) -> anyhow::Result<Command> {
        let dir = self.dir.clone();
        let bin = tokio::task::spawn_blocking(move || binaries::find(&Cluster::open(&dir)?)).await??;
        let mut command = Command::new(bin.join(program));
        // These two would win over the host, and point a restore at some other server.
        command.env_remove("PGHOSTADDR").env_remove("PGSERVICE");
        command.env("PGHOST", &self.address.folder).env("PGPORT", cluster::PORT.to_string());
        command.env("PGUSER", ROLE).env("PGDATABASE", DATABASE);
        Ok(command)
    }

    /// Shuts the server down cleanly if this process started it, and frees the folder.
    pub async fn stop(self) {
        drop(self.keep_running);
        let _ = self.stopped.await;
    }
}
