//! Becomes the first process of a cell: mounts its view, gives up every privilege, and serves as its keeper.
//! When it exits, the system kills all the others.

use std::{
    fs::{self, File},
    io,
    os::{fd::OwnedFd, unix::net::UnixStream},
    time::Duration,
};

use rustix::{
    io::Errno,
    process::{DumpableBehavior, Resource, Rlimit, getrlimit, nice, set_dumpable_behavior, setrlimit},
    thread::{self, CapabilitySet, CapabilitySets, UnshareFlags},
};

use super::{Mount, answer, mounts, namespaces};
use crate::process::keeper;

/// Threads count too. A workspace's tasks together get twice as many, so that one greedy task starves no other.
const MOST_PROCESSES: u64 = 4096;

const NICENESS: i32 = 10;

pub(super) fn run(line: UnixStream, view: &[Mount]) -> io::Result<i32> {
    match namespaces::unshare(UnshareFlags::NEWPID).and_then(|()| namespaces::fork()) {
        Ok(true) => {}
        Ok(false) => return Ok(0),
        Err(error) => return answer(&line, Err(error)).map(|_| 1),
    }
    if !answer(&line, prepare(view).map(|(id, namespace)| (id, Some(namespace))))? {
        return Ok(1);
    }
    rustix::stdio::dup2_stdin(&line)?;
    drop(line);
    keeper::run(Duration::MAX)
}

/// Returns its id as the daemon knows it, and its mount namespace.
fn prepare(view: &[Mount]) -> io::Result<(i32, OwnedFd)> {
    let id = fs::read_link("/proc/self")?.to_string_lossy().parse().map_err(io::Error::other)?;
    namespaces::reap_without_waiting(false)?;
    namespaces::leave_keyring();
    yield_to_the_owner()?;
    namespaces::unshare(UnshareFlags::NEWIPC | UnshareFlags::NEWUTS)?;
    mounts::enter(view)?;
    let namespace = File::open("/proc/self/ns/mnt")?;
    give_up_privileges()?;
    Ok((id, namespace.into()))
}

fn yield_to_the_owner() -> io::Result<()> {
    fs::write("/proc/self/oom_score_adj", "1000")?;
    nice(NICENESS)?;
    let most = getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX).min(2 * MOST_PROCESSES);
    setrlimit(Resource::Nproc, Rlimit { current: Some(most), maximum: Some(most) })?;
    // Before this release the limit was the whole computer's.
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version = release.split(['.', '-']).take(2).map_while(|number| number.parse::<u32>().ok());
    if version.ge([6, 14]) {
        // A container may forbid it, and the other limit still holds.
        let _ = fs::write("/proc/sys/kernel/pid_max", MOST_PROCESSES.to_string());
    }
    Ok(())
}

fn give_up_privileges() -> io::Result<()> {
    for bit in 0..u64::BITS {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
            Err(Errno::INVAL) => break,
            removed => removed?,
        }
    }
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    thread::set_no_new_privs(true)?;
    // Its programs run as the same user, and must not reach its memory or its line to the daemon.
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}
