//! inotify queues an event before the call that caused it returns, so an emptied queue has missed nothing.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;
use longarm_machine::sandbox::is_watchable;
use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

const EVENTS: WatchFlags = WatchFlags::ATTRIB
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::MOVE);

#[derive(Default)]
pub struct Watcher {
    queue: Option<OwnedFd>,
    /// A folder that was moved away keeps its old path here, which costs only a needless look.
    folders: HashMap<i32, PathBuf>,
    has_given_up: bool,
}

impl Watcher {
    /// Forgets every folder, before a scan that watches each again.
    pub fn restart(&mut self) {
        self.folders.clear();
        self.queue = (!self.has_given_up)
            .then(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok())
            .flatten();
    }

    /// Returns whether changes in it may have gone unseen until now.
    pub fn watch(&mut self, dir: &Dir, path: &Path) -> bool {
        let Some(queue) = &self.queue else { return true };
        match inotify::add_watch(queue, format!("/proc/self/fd/{}", dir.as_raw_fd()), EVENTS) {
            Ok(id) if is_watchable(dir) => {
                self.folders.insert(id, path.to_owned()).is_none_or(|known| known != path)
            }
            // Its parent tells when it becomes readable.
            Err(Errno::ACCESS) => true,
            _ => {
                *self = Self { has_given_up: true, ..Self::default() };
                true
            }
        }
    }

    /// `None` if anything may have changed.
    pub fn take_changed(&mut self) -> Option<BTreeSet<PathBuf>> {
        let (mut buffer, mut changed) = ([MaybeUninit::uninit(); 16 << 10], BTreeSet::new());
        let mut events = inotify::Reader::new(self.queue.as_ref()?, &mut buffer);
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Some(changed),
                event => event.ok()?,
            };
            if event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) {
                return None;
            }
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            } else if let Some((folder, name)) = self.folders.get(&event.wd()).zip(event.file_name()) {
                changed.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
            }
        }
    }
}
