//! Marks a mirror as dirty when either of its folders changes, and has it follow while work goes on.

use std::{
    collections::HashMap,
    mem::MaybeUninit,
    os::fd::OwnedFd,
    sync::{Arc, OnceLock, Weak, atomic::Ordering},
    thread,
    time::Duration,
};

use cap_std::fs::Dir;
use parking_lot::Mutex;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
};

use super::Mirror;
use crate::sandbox::linux::{area::is_watchable, disk};

/// Lets a git finish its step, so that one pass serves all of it.
const GATHER: Duration = Duration::from_millis(5);

/// How often a mirror that met a lock, or cannot be watched, is tried again.
const RETRY: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

const EVENTS: WatchFlags = WatchFlags::ATTRIB
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::MOVE);

/// One queue serves all mirrors, since a user may have only about a hundred.
#[derive(Default)]
pub(super) struct Watch {
    queue: OnceLock<Option<OwnedFd>>,
    folders: Mutex<HashMap<i32, Vec<Weak<Mirror>>>>,
    mirrors: Mutex<Vec<Weak<Mirror>>>,
}

impl Watch {
    /// A mirror whose folder cannot be watched stays dirty.
    pub fn add(self: &Arc<Self>, dir: &Dir, mirror: &Arc<Mirror>) {
        let queue = self.queue.get_or_init(|| {
            let watch = Arc::downgrade(self);
            thread::spawn(move || while watch.upgrade().inspect(|watch| watch.follow()).is_some() {});
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()
        });
        let include = |mirrors: &mut Vec<Weak<Mirror>>| {
            if !mirrors.iter().any(|known| known.as_ptr() == Arc::as_ptr(mirror)) {
                mirrors.retain(|known| known.strong_count() > 0);
                mirrors.push(Arc::downgrade(mirror));
            }
        };
        include(&mut self.mirrors.lock());
        let mut folders = self.folders.lock();
        let queue = queue.as_ref().filter(|_| is_watchable(dir));
        match queue.and_then(|queue| inotify::add_watch(queue, disk::path_to(dir), EVENTS).ok()) {
            Some(id) => include(folders.entry(id).or_default()),
            None => mirror.is_dirty.store(true, Ordering::SeqCst),
        }
    }

    pub fn drain(&self) {
        let Some(Some(queue)) = self.queue.get() else { return };
        let (mut folders, mut buffer) = (self.folders.lock(), [MaybeUninit::uninit(); 8 << 10]);
        let mut events = inotify::Reader::new(queue, &mut buffer);
        let mark = |mirrors: &[Weak<Mirror>]| {
            mirrors
                .iter()
                .filter_map(Weak::upgrade)
                .inspect(|it| it.is_dirty.store(true, Ordering::SeqCst))
                .count()
        };
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                mark(&self.mirrors.lock());
            } else if folders.get(&event.wd()).is_some_and(|mirrors| mark(mirrors) == 0) {
                let _ = inotify::remove_watch(queue, event.wd());
            }
            if event.events().contains(ReadFlags::IGNORED) {
                folders.remove(&event.wd());
            }
        }
    }

    fn follow(&self) {
        let mut queue =
            Vec::from_iter(self.queue.wait().iter().map(|queue| PollFd::new(queue, PollFlags::IN)));
        let _ = poll(&mut queue, Some(&RETRY));
        thread::sleep(GATHER);
        self.drain();
        let mirrors: Vec<_> = self.mirrors.lock().iter().filter_map(Weak::upgrade).collect();
        mirrors.iter().for_each(Mirror::sync_in_background);
    }
}
