//! One run of the `postgres` process.

use std::{
    fs::{self, File},
    os::{fd::AsRawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{Pid, Signal, kill_process},
};

use super::{
    ROLE,
    cluster::{Cluster, PORT},
    supervisor::try_lock,
};

const POLL: Duration = Duration::from_millis(3);
const LEFTOVER_TIMEOUT: Duration = Duration::from_secs(60);
/// PostgreSQL's "fast shutdown": roll back, checkpoint, exit.
const SHUT_DOWN: Signal = Signal::INT;

/// Given on the command line, so that they hold for every data folder and follow upgrades of Longarm.
const SETTINGS: &[&str] = &[
    "listen_addresses=",
    "unix_socket_permissions=0700",
    "fsync=on",
    "synchronous_commit=on",
    "max_connections=300",
    "timezone=UTC",
    // Nothing replicates from this server, and its statements are too short to gain from compiling or splitting.
    "wal_level=minimal",
    "max_wal_senders=0",
    "jit=off",
    "max_parallel_workers_per_gather=0",
    "random_page_cost=1.1",
    // Each task's row is rewritten several times within seconds.
    "autovacuum_naptime=20s",
    "autovacuum_vacuum_scale_factor=0.05",
    // Statements, their errors and the errors' details can all quote users' text.
    "log_min_messages=log",
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
    "log_checkpoints=off",
    "logging_collector=off",
];

/// Shuts down when dropped.
pub struct Server {
    postgres: Child,
    watchdog: Option<Child>,
}

impl Server {
    /// Creates the data if there is none, and returns once the server takes connections.
    pub fn start(cluster: &Cluster, bin: &Path) -> anyhow::Result<Self> {
        let folder = Folder::claim(cluster)?;
        if cluster.version()?.is_none() {
            create_data(&folder, bin)?;
        }

        let (mut command, log_offset) = folder.command(&bin.join("postgres"))?;
        command.arg("-D").arg(folder.path().join("data")).args(["-p", &PORT.to_string()]);
        command.arg("-k").arg(format!("\"{}\"", folder.path().to_string_lossy().replace('"', "\"\"")));
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let mut server = Self { postgres: command.spawn().context("cannot run postgres")?, watchdog: None };
        let pid = Pid::from_child(&server.postgres);
        server.watchdog = Some(watchdog(pid)?);

        // No deadline: recovery after a crash takes as long as the disk needs.
        while !(cluster.recorded_pid() == Some(pid) && cluster.is_ready()) {
            if server.exit_status().is_some() {
                return Err(cluster.failure("the database did not start", log_offset));
            }
            thread::sleep(POLL);
        }
        Ok(server)
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.postgres.try_wait().ok()??;
        self.dismiss_watchdog();
        Some(status)
    }

    fn dismiss_watchdog(&mut self) {
        if let Some(mut watchdog) = self.watchdog.take() {
            let _ = watchdog.kill();
            let _ = watchdog.wait();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.exit_status().is_none() {
            let _ = kill_process(Pid::from_child(&self.postgres), SHUT_DOWN);
            self.dismiss_watchdog();
            let _ = self.postgres.wait();
        }
    }
}

/// Shuts the server down when our end of a pipe closes, which even `kill -9` does.
/// Unlike the parent-death signal, this also works on macOS.
fn watchdog(server: Pid) -> anyhow::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", r#"read -r line; kill -INT "$1""#, "postgres-watchdog", &server.to_string()])
        .env_clear()
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot run /bin/sh")
}

/// Builds the data aside and renames it, so that an interrupted first start leaves no half of a database.
fn create_data(folder: &Folder, bin: &Path) -> anyhow::Result<()> {
    let root = &folder.cluster.root;
    let _ = fs::remove_dir_all(root.join("unfinished"));
    let (mut command, log_offset) = folder.command(&bin.join("initdb"))?;
    command.arg("-D").arg(folder.path().join("unfinished"));
    command.args(["--username", ROLE, "--auth=trust", "--encoding=UTF8", "--locale=C", "--data-checksums"]);
    if !command.stdout(Stdio::null()).status().context("cannot run initdb")?.success() {
        return Err(folder.cluster.failure("the database could not be created", log_offset));
    }
    fs::rename(root.join("unfinished"), root.join("data"))?;
    Ok(folder.handle.sync_all()?)
}

/// The cluster's folder, open and locked. Every PostgreSQL process inherits the handle, so the lock is free
/// exactly when the last of them has gone.
struct Folder<'a> {
    cluster: &'a Cluster,
    handle: File,
}

impl<'a> Folder<'a> {
    fn claim(cluster: &'a Cluster) -> anyhow::Result<Self> {
        let handle =
            File::open(&cluster.root).with_context(|| format!("cannot open {}", cluster.root.display()))?;
        let recorded_server = || cluster.recorded_pid().filter(|pid| may_be_postgres(*pid));
        if !try_lock(&handle)? {
            if let Some(leftover) = recorded_server() {
                let _ = kill_process(leftover, SHUT_DOWN);
            }
            let since = Instant::now();
            while !try_lock(&handle)? {
                ensure!(
                    since.elapsed() < LEFTOVER_TIMEOUT,
                    "an earlier postgres process still uses {}: end it and try again",
                    cluster.root.display()
                );
                thread::sleep(POLL);
            }
        }
        // After a power cut the recorded id may be another program's, and PostgreSQL would refuse to start.
        // A server that somebody started by hand holds no lock of ours, so its record has to stay.
        if recorded_server().is_none() {
            cluster.forget_server();
        }
        Ok(Self { cluster, handle })
    }

    /// The folder as the child sees it. Through `/proc` the path is short, and needs no access to the folders above.
    fn path(&self) -> PathBuf {
        if cfg!(target_os = "linux") {
            format!("/proc/self/fd/{}", self.handle.as_raw_fd()).into()
        } else {
            self.cluster.root.clone()
        }
    }

    /// A command that inherits the folder and writes to the log, and the offset at which its lines will start.
    fn command(&self, program: &Path) -> anyhow::Result<(Command, u64)> {
        let log = self.cluster.open_log()?;
        let offset = log.metadata()?.len();
        let mut command = self.cluster.user.command(program);
        command.stdout(log.try_clone()?).stderr(log);
        let fd = self.handle.as_raw_fd();
        #[expect(unsafe_code, reason = "std has no safe way to pass a descriptor to a child")]
        // SAFETY: the closure makes one async-signal-safe call, and callers spawn while `self` keeps `fd` open.
        unsafe {
            command.pre_exec(move || {
                Ok(fcntl_setfd(std::os::fd::BorrowedFd::borrow_raw(fd), FdFlags::empty())?)
            });
        }
        Ok((command, offset))
    }
}

fn may_be_postgres(pid: Pid) -> bool {
    if !cfg!(target_os = "linux") {
        return rustix::process::test_kill_process(pid).is_ok();
    }
    // A zombie has no command line.
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| {
        let program = line.split(|byte| *byte == 0).next().unwrap_or_default();
        program.ends_with(b"postgres") || program.ends_with(b"postmaster")
    })
}
