//! Ends a sandbox and cleans up after it, on a thread of its own: a killed process can be slow to go.

use std::{
    os::fd::OwnedFd,
    sync::Arc,
    thread::{self, JoinHandle},
};

use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Signal, pidfd_send_signal},
};
use tokio_util::sync::DropGuard;

use super::protection::Protection;

/// Not the runtime's threads, which take no more work once it shuts down.
static UNDER_WAY: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// `None` once the sandbox is ending.
pub(super) type Shared = Arc<Mutex<Option<Running>>>;

pub(super) struct Running {
    pub init: Option<OwnedFd>,
    pub protection: Protection,
    /// Last, so that it is dropped after the stand-ins.
    pub _cleaned_up: DropGuard,
}

pub(super) fn begin(running: &Shared) {
    let for_thread = running.clone();
    let Ok(thread) = thread::Builder::new().spawn(move || end(&for_thread)) else { return end(running) };
    let mut under_way = UNDER_WAY.lock();
    under_way.retain(|thread| !thread.is_finished());
    under_way.push(thread);
}

fn end(running: &Shared) {
    let running = running.lock().take();
    // The stand-ins may go only once nothing inside can take their place. Usually all has ended.
    if let Some(Running { init: Some(init), .. }) = &running {
        let _ = pidfd_send_signal(init, Signal::KILL);
        let _ = poll(&mut [PollFd::new(init, PollFlags::IN)], Some(&Timespec { tv_sec: 2, tv_nsec: 0 }));
    }
}

/// Blocks until the sandboxes whose guards were dropped have been cleaned up. Call it before the process exits.
pub fn finish_cleaning_up() {
    let under_way = std::mem::take(&mut *UNDER_WAY.lock());
    under_way.into_iter().for_each(|thread| drop(thread.join()));
}
