//! The owner's side of a tree on Unix, where a [`keeper`] stands between us and the program.

use std::{
    io,
    os::{
        fd::OwnedFd,
        unix::{net, process::ExitStatusExt},
    },
    process::{ExitStatus, Stdio},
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

/// The lines to keepers whose trees have ended. Those that waited long have exited.
static SPARE_KEEPERS: Mutex<Vec<net::UnixStream>> = Mutex::new(Vec::new());

pub(super) enum Tree {
    /// The keeper kills everything when its line closes.
    Running {
        line: UnixStream,
        status: Vec<u8>,
    },
    Ended(ExitStatus),
}

impl Tree {
    pub async fn spawn(launch: &Launch, streams: [Stream; 3]) -> io::Result<Self> {
        let mut line = find_keeper(Order::new(launch, streams)?).await?;
        match line.read_i32().await.map_err(|_| keeper_lost())? {
            0 => Ok(Self::Running { line, status: Vec::new() }),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            let (line, status) = match self {
                Self::Running { line, status } => (line, status),
                Self::Ended(status) => return Ok(*status),
            };
            if line.read_buf(status).await? == 0 {
                return Err(keeper_lost());
            }
            if let Some(&status) = status.first_chunk() {
                let ended = Self::Ended(ExitStatus::from_raw(i32::from_be_bytes(status)));
                if let Self::Running { line, .. } = std::mem::replace(self, ended) {
                    SPARE_KEEPERS.lock().extend(line.into_std());
                }
            }
        }
    }

    // These two can come just after the tree's end. The keeper then exits.

    pub fn ask_to_end(&mut self) {
        if let Self::Running { line, .. } = self {
            let _ = rustix::io::write(line, &[keeper::ASK_TO_END]);
        }
    }

    pub fn kill(&mut self) {
        if let Self::Running { line, .. } = self {
            let _ = rustix::net::shutdown(line, rustix::net::Shutdown::Write);
        }
    }
}

/// Gives the order to a spare keeper, or else to a new one. One that does not say it took it has started nothing.
async fn find_keeper(order: Order) -> io::Result<UnixStream> {
    let offer = async |line| {
        let mut line = UnixStream::from_std(line)?;
        order.send(&mut line).await?;
        line.read_u8().await.map(|_taken| line)
    };
    let next_spare = || SPARE_KEEPERS.lock().pop();
    while let Some(spare) = next_spare() {
        if let Ok(line) = offer(spare).await {
            return Ok(line);
        }
    }
    offer(start_keeper()?).await.map_err(|_| keeper_lost())
}

fn start_keeper() -> io::Result<net::UnixStream> {
    let (line, keepers_end) = net::UnixStream::pair()?;
    #[cfg(target_os = "linux")]
    let ourselves = crate::helper::OURSELVES;
    #[cfg(not(target_os = "linux"))]
    let ourselves = std::env::current_exe()?;
    Command::new(ourselves)
        .arg0("longarm-keeper")
        .arg(keeper::FLAG)
        .env_clear()
        .current_dir("/")
        .stdin(OwnedFd::from(keepers_end))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    line.set_nonblocking(true)?;
    Ok(line)
}

fn keeper_lost() -> io::Error {
    io::Error::other("the process that supervised it was killed")
}
