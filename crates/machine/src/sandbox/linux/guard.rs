//! The daemon's side of one running sandbox.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tempfile::NamedTempFile;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest, unix::AsyncFd},
    net::{TcpListener, UnixListener, UnixStream},
    task::{AbortHandle, JoinSet, spawn_blocking},
    time::{sleep, timeout},
};

use super::{
    ending::{self, Running},
    protection::Protection,
    shield::{self, Cover},
    view::View,
};
use crate::{
    process::{Wrapper, handover},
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

/// Keeps a sandbox protected and on the network. Dropping it ends the sandbox, and cleans up after it in the
/// background. Waiting for its tree waits for that too.
pub struct Guard {
    task: AbortHandle,
    gate: Arc<Gate>,
    running: ending::Shared,
    wrapper: Wrapper,
}

impl Guard {
    pub(super) fn start(
        door: Door,
        view: View,
        protection: Protection,
        gate: Arc<Gate>,
        wrapper: Wrapper,
    ) -> Self {
        let running =
            Running { init: None, protection, _cleaned_up: wrapper.cleaned_up.clone().drop_guard() };
        let running = Arc::new(Mutex::new(Some(running)));
        let watch =
            Arc::new(Watch { view, gate: gate.clone(), running: running.clone(), wrapper: wrapper.clone() });
        let task = tokio::spawn(async move {
            let exited = &watch.wrapper.exited;
            if let Some(Err(error)) = exited.run_until_cancelled(watch.run(door)).await {
                tracing::debug!(%error, "a sandbox lost its guard, and ends");
            }
            exited.cancelled().await;
            ending::begin(&watch.running);
        });
        Self { task: task.abort_handle(), gate, running, wrapper }
    }

    /// Makes the proxy ask again about hosts that were allowed or denied before.
    pub fn forget_answers(&self) {
        self.gate.forget_answers();
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.task.abort();
        if !self.wrapper.cleaned_up.is_cancelled() {
            ending::begin(&self.running);
        }
    }
}

struct Watch {
    view: View,
    gate: Arc<Gate>,
    running: ending::Shared,
    wrapper: Wrapper,
}

impl Watch {
    /// Returning, for whatever reason, hangs up on the sandbox and so ends it.
    async fn run(self: &Arc<Self>, door: Door) -> io::Result<()> {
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
        let program_runs = line.read_u8().await?;
        self.wrapper.started.cancel();
        line.write_u8(program_runs).await?;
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

    async fn raise_shield(self: &Arc<Self>, init: Pid, root: &Path) -> io::Result<()> {
        shield::apply(init, &self.covers(root, |_, _| true).await?).await
    }

    async fn mend_shield(self: &Arc<Self>, init: Pid, root: &Path) -> io::Result<()> {
        let covers = self.covers(root, |root, path| !shield::is_covered(root, path)).await?;
        if covers.is_empty() { Ok(()) } else { shield::apply(init, &covers).await }
    }

    /// Makes the stand-ins, which waits for the workspace's disk.
    async fn covers(
        self: &Arc<Self>,
        root: &Path,
        is_wanted: fn(&Path, &Path) -> bool,
    ) -> io::Result<BTreeMap<PathBuf, Cover>> {
        let (watch, root) = (self.clone(), root.to_owned());
        let work_out = move || {
            // This also fails once the sandbox has ended.
            watch.view.verify(&root)?;
            let mut covers = watch.with_running(|running| running.protection.covers(&watch.view))??;
            covers.retain(|path, _| is_wanted(&root, path));
            Ok(covers)
        };
        spawn_blocking(work_out).await?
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
