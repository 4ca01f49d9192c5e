//! The files of one database: `cluster/data`, the socket beside it, and the log.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::ErrorKind,
    os::{
        fd::AsRawFd,
        unix::{
            fs::{DirBuilderExt, PermissionsExt},
            net::UnixStream,
        },
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use rustix::process::Pid;

use super::user::User;

/// Only names the socket file: nothing listens on the network.
pub const PORT: u16 = 5432;
/// What a socket address holds on macOS; Linux allows four bytes more.
const LONGEST_SOCKET_PATH: usize = 103;
const LARGEST_LOG: u64 = 1 << 20;

pub struct Cluster {
    /// The folder that we were given, which stays ours.
    pub home: PathBuf,
    /// The folder that belongs to the server's user.
    pub root: PathBuf,
    pub user: User,
}

/// Where clients find the socket.
pub struct Address {
    pub folder: String,
    /// A path through `/proc` is good for as long as this stays open.
    _handle: Option<File>,
}

impl Address {
    pub fn answers(&self) -> bool {
        UnixStream::connect(socket_in(Path::new(&self.folder))).is_ok()
    }
}

impl Cluster {
    pub fn open(home: &Path) -> anyhow::Result<Self> {
        let root = home.join("cluster");
        DirBuilder::new().recursive(true).mode(0o700).create(&root)?;
        let user = User::take_over(&root)?;
        // The socket asks for no password, and a copied folder may have lost its modes.
        for folder in [&root, &root.join("data")].into_iter().filter(|folder| folder.exists()) {
            fs::set_permissions(folder, Permissions::from_mode(0o700))?;
        }
        Ok(Self { home: home.to_owned(), root, user })
    }

    pub fn address(&self) -> anyhow::Result<Address> {
        // libpq would split the path at a comma.
        let usable = |path: &&str| {
            !path.contains(',') && socket_in(&self.root).as_os_str().len() <= LONGEST_SOCKET_PATH
        };
        if let Some(folder) = self.root.to_str().filter(usable) {
            return Ok(Address { folder: folder.to_owned(), _handle: None });
        }
        if !cfg!(target_os = "linux") {
            bail!(
                "{} cannot hold a socket: set LONGARM_HOME to a shorter path without commas",
                self.root.display()
            );
        }
        let handle = File::open(&self.root)?;
        Ok(Address {
            folder: format!("/proc/{}/fd/{}", std::process::id(), handle.as_raw_fd()),
            _handle: Some(handle),
        })
    }

    /// The major version that wrote the data, if there is any yet.
    pub fn version(&self) -> anyhow::Result<Option<u32>> {
        let path = self.root.join("data/PG_VERSION");
        let damaged = || format!("cannot read {}: restore the database from a backup", path.display());
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !self.root.join("data").exists() => Ok(None),
            text => Ok(Some(text.with_context(damaged)?.trim().parse().with_context(damaged)?)),
        }
    }

    fn pid_file_line(&self, index: usize) -> Option<String> {
        let text = fs::read_to_string(self.root.join("data/postmaster.pid")).ok()?;
        Some(text.lines().nth(index)?.trim().to_owned())
    }

    /// The server that last ran here and did not shut down, alive or not.
    pub fn recorded_pid(&self) -> Option<Pid> {
        Pid::from_raw(self.pid_file_line(0)?.parse().ok().filter(|pid| *pid > 0)?)
    }

    pub fn is_ready(&self) -> bool {
        self.pid_file_line(7).is_some_and(|status| status == "ready")
    }

    /// Removes what tells PostgreSQL that a server is running here.
    pub fn forget_server(&self) {
        let _ = fs::remove_file(self.root.join("data/postmaster.pid"));
        let _ = fs::remove_file(socket_in(&self.root).with_added_extension("lock"));
    }

    pub fn log_path(&self) -> PathBuf {
        self.home.join("postgres.log")
    }

    pub fn open_log(&self) -> anyhow::Result<File> {
        let path = self.log_path();
        if path.metadata().is_ok_and(|log| log.len() > LARGEST_LOG) {
            fs::rename(&path, path.with_added_extension("old"))?;
        }
        File::options()
            .create(true)
            .append(true)
            .open(&path)
            .with_context(|| format!("cannot open {}", path.display()))
    }

    /// One line on why a program failed, from what it logged past `offset`.
    pub fn failure(&self, what: &str, offset: u64) -> anyhow::Error {
        let log = fs::read(self.log_path()).unwrap_or_default();
        let log = String::from_utf8_lossy(log.get(offset as usize..).unwrap_or_default());
        let cause = log
            .lines()
            .find_map(|line| {
                ["FATAL:", "PANIC:", "error:"].iter().find_map(|mark| Some(line.split_once(mark)?.1))
            })
            .or(log.lines().last())
            .unwrap_or("it gave no reason");
        anyhow::anyhow!("{what}: {} (see {})", cause.trim(), self.log_path().display())
    }
}

fn socket_in(folder: &Path) -> PathBuf {
    folder.join(format!(".s.PGSQL.{PORT}"))
}
