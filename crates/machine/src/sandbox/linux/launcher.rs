//! The helper process that holds a sandbox's user and network namespaces, and acts in them for the daemon.
//!
//! It is outside every sandbox, which can neither see nor signal it. For each request the daemon hands it a fresh
//! socket, on which a fork of it reads the request and answers.

mod cell;
mod mounts;
mod namespaces;

use std::{
    ffi::OsString,
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::Path,
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{AddressFamily, SocketFlags, SocketType, socket_with},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub(super) use self::mounts::{Mount, Source};
use crate::process::{Keeper, handover, start_helper};

pub(crate) const FLAG: &str = "--launch-sandboxes";

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
enum Request {
    /// The answer brings the socket.
    Listen(SocketAddr),
    /// The answer brings a TCP socket that can connect to this address.
    Socket(SocketAddr),
    /// The answer brings the cell's mount namespace, and the socket then leads to its keeper.
    Cell(Vec<Mount>),
    /// A cell's mount namespace follows.
    Add(Vec<Mount>),
}

/// A process id, or the error's number and words.
type Answer = Result<i32, (Option<i32>, String)>;

/// Every call here blocks.
pub(super) struct Launcher {
    line: UnixStream,
    pub id: i32,
}

impl Launcher {
    pub fn start(bubblewrap: &Path) -> io::Result<Self> {
        let (line, id) = start_helper("longarm-sandbox", &[FLAG.as_ref(), bubblewrap.as_ref()])?;
        hear(&line)?;
        Ok(Self { line, id })
    }

    pub fn is_alive(&self) -> bool {
        is_silent(&self.line)
    }

    pub fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        self.ask_for_descriptor(&Request::Listen(address)).map(Into::into)
    }

    pub fn socket_for(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        self.ask_for_descriptor(&Request::Socket(address))
    }

    fn ask_for_descriptor(&self, request: &Request) -> io::Result<OwnedFd> {
        let line = self.ask(request)?;
        hear(&line)?;
        handover::receive(&line).map(|[descriptor]| descriptor)
    }

    /// New process and mount namespaces, with a keeper as their first process.
    pub fn cell(&self, mounts: Vec<Mount>) -> io::Result<(Keeper, OwnedFd)> {
        let line = self.ask(&Request::Cell(mounts))?;
        let id = hear(&line)?;
        let [namespace] = handover::receive(&line)?;
        Ok((Keeper { line, id }, namespace))
    }

    pub fn add(&self, namespace: BorrowedFd, mounts: Vec<Mount>) -> io::Result<()> {
        let line = self.ask(&Request::Add(mounts))?;
        handover::send(&line, &[namespace])?;
        hear(&line).map(drop)
    }

    fn ask(&self, request: &Request) -> io::Result<UnixStream> {
        let (line, theirs) = UnixStream::pair()?;
        handover::send(&self.line, &[theirs.as_fd()])?;
        drop(theirs);
        send(&line, request).map(|()| line)
    }
}

/// Whether the other end has neither spoken nor hung up.
pub(super) fn is_silent(line: &UnixStream) -> bool {
    poll(&mut [PollFd::new(line, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
}

fn send(mut line: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    line.write_all(&[&bytes.len().to_ne_bytes()[..], &bytes].concat())
}

fn receive<T: DeserializeOwned>(mut line: &UnixStream) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    line.read_exact(&mut length)?;
    let mut bytes = vec![0; usize::from_ne_bytes(length)];
    line.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

fn hear(line: &UnixStream) -> io::Result<i32> {
    line.set_read_timeout(Some(PATIENCE))?;
    let answer: Answer =
        receive(line).map_err(|error| io::Error::other(format!("its helper is gone ({error})")))?;
    answer.map_err(|(number, words)| number.map_or(io::Error::other(words), io::Error::from_raw_os_error))
}

/// Answers with a process id and perhaps a descriptor. Returns whether that was a success.
fn answer(line: &UnixStream, outcome: io::Result<(i32, Option<OwnedFd>)>) -> io::Result<bool> {
    let said: Answer = outcome.as_ref().map(|(id, _)| *id).map_err(|it| (it.raw_os_error(), it.to_string()));
    send(line, &said)?;
    if let Ok((_, Some(descriptor))) = outcome {
        handover::send(line, &[descriptor.as_fd()])?;
    }
    Ok(said.is_ok())
}

pub(crate) fn run(bubblewrap: &Path) -> io::Result<i32> {
    let daemon = UnixStream::from(rustix::stdio::stdin().try_clone_to_owned()?);
    rustix::process::setsid()?;
    if !answer(&daemon, namespaces::enter_new(bubblewrap).map(|()| (0, None)))? {
        return Ok(1);
    }
    drop(daemon);
    namespaces::reap_without_waiting(true)?;
    loop {
        let [line] = handover::receive(rustix::stdio::stdin())?;
        // A fork that fails closes the socket, which tells the daemon.
        if namespaces::fork().is_ok_and(|is_child| is_child) {
            return serve(line.into());
        }
    }
}

fn serve(line: UnixStream) -> io::Result<i32> {
    let outcome = match receive(&line)? {
        Request::Listen(address) => TcpListener::bind(address).map(|listener| Some(listener.into())),
        Request::Socket(address) => {
            let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
            socket_with(family, SocketType::STREAM, SocketFlags::NONBLOCK, None).map(Some).map_err(Into::into)
        }
        Request::Cell(mounts) => return cell::run(line, &mounts),
        Request::Add(mounts) => {
            handover::receive(&line).and_then(|[namespace]| mounts::add(&namespace, &mounts)).map(|()| None)
        }
    };
    answer(&line, outcome.map(|descriptor| (0, descriptor))).map(|_| 0)
}

/// Serde takes a path only if it is Unicode.
type RawPath = OsString;
