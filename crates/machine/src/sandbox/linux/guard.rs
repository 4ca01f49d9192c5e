//! The daemon's side of one running sandbox.

use std::{
    fs::File,
    io,
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal},
};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncWriteExt, Interest, unix::AsyncFd},
    net::{TcpListener, UnixListener, UnixStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{protection::Protection, shield, view::View};
use crate::{
    process::handover,
    proxy::{self, Gate},
};

/// Lets a program outside finish replacing a file, before a stand-in could get in its way.
const SETTLE: Duration = Duration::from_millis(10);

/// How often to look for a protected file that was renamed away, which raises no event.
const RECHECK: Duration = Duration::from_secs(2);

/// The socket that a sandbox's first process connects to.
pub(super) struct Door(NamedTempFile<UnixListener>);

impl Door {
    pub fn open(folder: &Path) -> io::Result<Self> {
        // A socket's address holds about 100 bytes, so it goes through a handle on the folder.
        let handle = File::open(folder)?;
        let short = PathBuf::from(format!("/proc/self/fd/{}", handle.as_raw_fd()));
        let bind = |path: &Path| UnixListener::bind(short.join(path.file_name().unwrap_or_default()));
        tempfile::Builder::new().prefix("door-").make_in(folder, bind).map(Self)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    async fn admit_one(self) -> io::Result<UnixStream> {
        Ok(self.0.as_file().accept().await?.0)
    }
}

/// Keeps a sandbox protected and on the network. Dropping it ends the sandbox, and cleans up after it.
pub struct Guard {
    task: AbortHandle,
    gate: Arc<Gate>,
    /// `None` once the guard is dropped.
    running: Arc<Mutex<Option<Running>>>,
}

struct Running {
    init: Option<OwnedFd>,
    protection: Protection,
}

impl Guard {
    pub(super) fn start(door: Door, view: View, protection: Protection, gate: Arc<Gate>) -> Self {
        let running = Arc::new(Mutex::new(Some(Running { init: None, protection })));
        let watch = Watch { view, gate: gate.clone(), running: running.clone() };
        let task = tokio::spawn(async move {
            if let Err(error) = watch.run(door).await {
                tracing::debug!(%error, "a sandbox lost its guard, and ends");
            }
        });
        Self { task: task.abort_handle(), gate, running }
    }

    /// Makes the proxy ask again about hosts that were allowed or denied before.
    pub fn forget_answers(&self) {
        self.gate.forget_answers();
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.task.abort();
        let running = self.running.lock().take();
        // The stand-ins may go only once nothing inside can take their place. Usually all has ended.
        if let Some(Running { init: Some(init), .. }) = &running {
            let _ = pidfd_send_signal(init, Signal::KILL);
            let _ = poll(&mut [PollFd::new(init, PollFlags::IN)], Some(&Timespec { tv_sec: 2, tv_nsec: 0 }));
        }
    }
}

struct Watch {
    view: View,
    gate: Arc<Gate>,
    running: Arc<Mutex<Option<Running>>>,
}

impl Watch {
    /// Returning, for whatever reason, hangs up on the sandbox and so ends it.
    async fn run(self, door: Door) -> io::Result<()> {
        let mut line = door.admit_one().await?;
        let init = line.peer_cred()?.pid().and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?;
        let handle = pidfd_open(init, PidfdFlags::empty())?;
        self.with_running(|running| running.init = Some(handle))?;

        let mut servers = JoinSet::new();
        for fixed in [None].into_iter().chain(self.gate.loopback_destinations().into_iter().map(Some)) {
            let [listener] = line.async_io(Interest::READABLE, || handover::receive(&line)).await?;
            rustix::io::ioctl_fionbio(&listener, true)?;
            servers.spawn(proxy::serve(TcpListener::from_std(listener.into())?, self.gate.clone(), fixed));
        }

        let root = PathBuf::from(format!("/proc/{init}/root"));
        if let Err(error) = self.raise_shield(init, &root).await {
            return line.write_all(format!("{error}\n").as_bytes()).await;
        }
        let mounts = watch_mounts(init)?;
        line.write_all(b"\n").await?;
        loop {
            if let Ok(changed) = timeout(RECHECK, mounts.ready(Interest::PRIORITY)).await {
                changed?.clear_ready();
                sleep(SETTLE).await;
            }
            // Files that are changing right now can fail one attempt.
            if self.mend_shield(init, &root).await.is_err() {
                sleep(SETTLE).await;
                self.mend_shield(init, &root).await?;
            }
        }
    }

    async fn raise_shield(&self, init: Pid, root: &Path) -> io::Result<()> {
        self.view.verify(root)?;
        let covers = self.with_running(|running| running.protection.covers(&self.view))??;
        shield::apply(init, &covers).await
    }

    async fn mend_shield(&self, init: Pid, root: &Path) -> io::Result<()> {
        // This also fails once the sandbox has ended.
        self.view.verify(root)?;
        let mut covers = self.with_running(|running| running.protection.covers(&self.view))??;
        covers.retain(|path, _| !shield::is_covered(root, path));
        if covers.is_empty() { Ok(()) } else { shield::apply(init, &covers).await }
    }

    fn with_running<T>(&self, action: impl FnOnce(&mut Running) -> T) -> io::Result<T> {
        self.running.lock().as_mut().map(action).ok_or(io::ErrorKind::Interrupted.into())
    }
}

/// Has a priority event whenever a mount comes or goes.
#[expect(unsafe_code, reason = "registering a descriptor has no safe interface")]
fn watch_mounts(process: Pid) -> io::Result<AsyncFd<File>> {
    let table = File::open(format!("/proc/{process}/mountinfo"))?;
    // SAFETY: a `File` keeps its descriptor open and unchanged.
    Ok(unsafe { AsyncFd::register_with_interest(table, Interest::PRIORITY) }?)
}
