//! The owner's side of a tree on Unix, where a [`keeper`] stands between us and the program.

use std::{
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net, process::ExitStatusExt},
    },
    process::ExitStatus,
};

use tokio::{
    io::AsyncReadExt,
    net::{UnixStream, unix::pipe},
    process::Command,
};

use super::{Launch, Reader, Writer, handover, keeper};

pub(crate) type Stream = OwnedFd;

pub(crate) fn reader(end: io::PipeReader) -> io::Result<Reader> {
    Ok(Box::new(pipe::Receiver::from_owned_fd(end.into())?))
}

pub(crate) fn writer(end: io::PipeWriter) -> io::Result<Writer> {
    Ok(Box::new(pipe::Sender::from_owned_fd(end.into())?))
}

pub(super) struct Tree {
    /// The keeper kills everything when this closes.
    lifeline: UnixStream,
    status: Vec<u8>,
}

impl Tree {
    pub async fn spawn(launch: &Launch, [stdin, stdout, stderr]: [Stream; 3]) -> io::Result<Self> {
        // The lifeline takes the place of the keeper's input, and carries the program's. Passing a
        // fourth descriptor directly would need a `fork`, whose cost grows with our memory.
        let (lifeline, keepers_end) = net::UnixStream::pair()?;
        handover::send(&lifeline, stdin.as_fd())?;
        // On Linux, this name still works after an upgrade has replaced our file.
        let ourselves =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        Command::new(ourselves)
            .arg0("longarm-keeper")
            .arg(keeper::FLAG)
            .arg(&launch.program)
            .args(&launch.args)
            .env_clear()
            .envs(&launch.env)
            .current_dir(&launch.cwd)
            .stdin(OwnedFd::from(keepers_end))
            .stdout(stdout)
            .stderr(stderr)
            .spawn()?;

        lifeline.set_nonblocking(true)?;
        let mut lifeline = UnixStream::from_std(lifeline)?;
        match lifeline.read_i32().await.map_err(|_| keeper_lost())? {
            0 => Ok(Self { lifeline, status: Vec::new() }),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = self.status.first_chunk() {
                return Ok(ExitStatus::from_raw(i32::from_be_bytes(*status)));
            }
            if self.lifeline.read_buf(&mut self.status).await? == 0 {
                return Err(keeper_lost());
            }
        }
    }

    // These two fail only when the keeper has finished already.

    pub fn ask_to_end(&mut self) {
        let _ = rustix::io::write(&self.lifeline, &[keeper::ASK_TO_END]);
    }

    pub fn kill(&mut self) {
        let _ = rustix::net::shutdown(&self.lifeline, rustix::net::Shutdown::Write);
    }
}

fn keeper_lost() -> io::Error {
    io::Error::other("the process that supervised it was killed")
}
