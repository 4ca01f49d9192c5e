//! The owner's side of a tree on Unix, where a [`keeper`] stands between us and the program.

use std::{
    ffi::OsStr,
    io,
    os::{
        fd::OwnedFd,
        unix::{net, process::ExitStatusExt},
    },
    process::{ExitStatus, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::{
    io::AsyncReadExt,
    net::{UnixStream, unix::pipe},
    process::Command,
};

use super::{Launch, Reader, Writer, keeper, order::Order};

pub(crate) type Stream = OwnedFd;

pub(crate) fn reader(end: io::PipeReader) -> io::Result<Reader> {
    Ok(Box::new(pipe::Receiver::from_owned_fd(end.into())?))
}

pub(crate) fn writer(end: io::PipeWriter) -> io::Result<Writer> {
    Ok(Box::new(pipe::Sender::from_owned_fd(end.into())?))
}

/// A keeper that has no tree.
pub(crate) struct Keeper {
    pub line: net::UnixStream,
    pub id: i32,
}

/// Holds its keeper except while a tree runs. One that did not come back is gone.
pub(crate) type KeeperSlot = Arc<Mutex<Option<Keeper>>>;

/// Those that waited long have exited.
static SPARE_KEEPERS: Mutex<Vec<Keeper>> = Mutex::new(Vec::new());

pub(super) enum Tree {
    /// The keeper kills everything when its line closes.
    Running {
        line: UnixStream,
        id: i32,
        slot: Option<KeeperSlot>,
        status: Vec<u8>,
    },
    Ended(ExitStatus),
}

impl Tree {
    pub async fn spawn(launch: &Launch, streams: [Stream; 3]) -> io::Result<Self> {
        let (order, slot) = (Order::new(launch, streams)?, launch.keeper.clone());
        let (mut line, id) = match slot.as_ref().map(|slot| slot.lock().take()) {
            Some(keeper) => offer(&order, keeper.ok_or_else(keeper_lost)?).await?,
            None => find_keeper(&order).await?,
        };
        drop(order);
        launch.family.set_keeper(id);
        match line.read_i32().await.map_err(|_| keeper_lost())? {
            0 => Ok(Self::Running { line, id, slot, status: Vec::new() }),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            let (line, status) = match self {
                Self::Running { line, status, .. } => (line, status),
                Self::Ended(status) => return Ok(*status),
            };
            if line.read_buf(status).await? == 0 {
                return Err(keeper_lost());
            }
            if let Some(&status) = status.first_chunk() {
                let ended = Self::Ended(ExitStatus::from_raw(i32::from_be_bytes(status)));
                if let Self::Running { line, id, slot, .. } = std::mem::replace(self, ended) {
                    let keeper = line.into_std().ok().map(|line| Keeper { line, id });
                    match slot {
                        Some(slot) => *slot.lock() = keeper,
                        None => SPARE_KEEPERS.lock().extend(keeper),
                    }
                }
            }
        }
    }

    // These two can come just after the tree's end. The keeper then exits.

    pub fn ask_to_end(&mut self) {
        self.forgo_keeper();
        if let Self::Running { line, .. } = self {
            let _ = rustix::io::write(line, &[keeper::ASK_TO_END]);
        }
    }

    pub fn kill(&mut self) {
        self.forgo_keeper();
        if let Self::Running { line, .. } = self {
            let _ = rustix::net::shutdown(line, rustix::net::Shutdown::Write);
        }
    }

    fn forgo_keeper(&mut self) {
        if let Self::Running { slot, .. } = self {
            *slot = Some(KeeperSlot::default());
        }
    }
}

/// One that does not say that it took the order has started nothing.
async fn offer(order: &Order, keeper: Keeper) -> io::Result<(UnixStream, i32)> {
    let offer = async {
        keeper.line.set_nonblocking(true)?;
        let mut line = UnixStream::from_std(keeper.line)?;
        order.send(&mut line).await?;
        line.read_u8().await.map(|_taken| (line, keeper.id))
    };
    offer.await.map_err(|_| keeper_lost())
}

/// Gives the order to a spare keeper, or else to a new one.
async fn find_keeper(order: &Order) -> io::Result<(UnixStream, i32)> {
    let next_spare = || SPARE_KEEPERS.lock().pop();
    while let Some(spare) = next_spare() {
        if let Ok(taken) = offer(order, spare).await {
            return Ok(taken);
        }
    }
    let (line, id) = start_helper("longarm-keeper", &[keeper::FLAG.as_ref()])?;
    offer(order, Keeper { line, id }).await
}

/// Starts our own binary again, with a socket to us as its standard input. Also returns its process id.
pub(crate) fn start_helper(name: &str, args: &[&OsStr]) -> io::Result<(net::UnixStream, i32)> {
    let (line, helpers_end) = net::UnixStream::pair()?;
    #[cfg(target_os = "linux")]
    let ourselves = crate::helper::OURSELVES;
    #[cfg(not(target_os = "linux"))]
    let ourselves = std::env::current_exe()?;
    let helper = Command::new(ourselves)
        .arg0(name)
        .args(args)
        .env_clear()
        .current_dir("/")
        .stdin(OwnedFd::from(helpers_end))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok((line, helper.id().unwrap_or_default() as i32))
}

fn keeper_lost() -> io::Error {
    io::Error::other("the process that supervised it was killed")
}
