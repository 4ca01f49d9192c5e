//! A private copy of a repository's own folder, which sandboxes get in its place. It borrows the owner's objects.
//!
//! The two are kept in step, both ways, within moments. Only what is known to be harmless goes out to the owner's, so
//! a hook, setting or link of a sandbox's making never exists there, and no object is ever deleted there.

mod config;
mod files;
mod history;
mod index;
mod objects;
mod pair;
mod refs;
mod side;
mod watch;

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant, UNIX_EPOCH},
};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use parking_lot::Mutex;

use self::{
    pair::{Pair, Progress},
    watch::Watch,
};
use super::disk;
use crate::sandbox::Findings;

/// How long the end of a task waits for a git of the owner's that holds a lock.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(10);

/// Our own git has another copy, so that no setting of a task's making holds for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Tasks,
    OwnGit,
}

/// All of this daemon's mirrors.
pub(super) struct Mirrors {
    folder: PathBuf,
    open: Mutex<HashMap<(String, Purpose), Weak<Mirror>>>,
    watch: Arc<Watch>,
}

/// Every call here blocks.
pub(super) struct Mirror {
    owners: Dir,
    /// Shared by the mirrors of one repository.
    folder: PathBuf,
    purpose: Purpose,
    watch: Arc<Watch>,
    is_dirty: AtomicBool,
    /// Something has yet to reach the owner's folder.
    is_behind: AtomicBool,
    users: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The repository itself and its submodules, by their paths in its folder.
    pairs: BTreeMap<PathBuf, Pair>,
    findings: Findings,
}

/// Keeps a mirror in step in the background.
pub(super) struct InUse(pub Arc<Mirror>);

/// Stands for a repository's folder wherever it is moved, and for no later one in its place.
pub(super) fn identity(git_folder: &Path) -> Option<String> {
    let found = git_folder.symlink_metadata().ok().filter(fs::Metadata::is_dir)?;
    Some(match found.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()) {
        Some(born) => format!("{:x}-{:x}", found.ino(), born.as_nanos()),
        None => format!("{:x}-{}", found.ino(), disk::name_for(git_folder)),
    })
}

impl Mirrors {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, open: Mutex::default(), watch: Arc::default() }
    }

    /// Fails for a repository that cannot be mirrored.
    pub fn of(&self, git_folder: &Path, purpose: Purpose) -> io::Result<Arc<Mirror>> {
        let key = (identity(git_folder).ok_or(io::ErrorKind::NotFound)?, purpose);
        let mut open = self.open.lock();
        if let Some(mirror) = open.get(&key).and_then(Weak::upgrade) {
            return Ok(mirror);
        }
        let owners = disk::open_folder(git_folder)?;
        if owners.exists("reftable") {
            return Err(io::Error::other("it keeps its branches in a reftable"));
        }
        ["objects", "refs"].into_iter().try_for_each(|name| owners.open_dir_nofollow(name).map(drop))?;
        let mirror = Arc::new(Mirror {
            owners,
            folder: self.folder.join(&key.0),
            purpose,
            watch: self.watch.clone(),
            is_dirty: true.into(),
            is_behind: false.into(),
            users: 0.into(),
            state: Mutex::default(),
        });
        fs::create_dir_all(mirror.private_path())?;
        // A clone that a sandbox makes of it borrows by this path too, and must work outside.
        let _ = fs::remove_file(mirror.borrowed_path());
        std::os::unix::fs::symlink(git_folder, mirror.borrowed_path())?;
        open.retain(|_, mirror| mirror.strong_count() > 0);
        open.insert(key, Arc::downgrade(&mirror));
        Ok(mirror)
    }

    /// Deletes the mirrors of repositories that are gone.
    pub fn tidy(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let owners = entry.path().join("owners").read_link().ok();
            if owners.and_then(|path| identity(&path)).is_none_or(|key| entry.file_name() != *key) {
                disk::discard(&entry.path());
            }
        }
    }

    /// Call it before [`Mirror::enter`] or [`Mirror::settle`].
    pub fn notice_changes(&self) {
        self.watch.drain();
    }
}

impl Mirror {
    pub fn private_path(&self) -> PathBuf {
        self.books().join("git")
    }

    /// Where a sandbox finds the owner's folder, read-only.
    pub fn borrowed_path(&self) -> PathBuf {
        self.folder.join("owners")
    }

    /// Where the owner's folder is now.
    pub fn owners_path(&self) -> PathBuf {
        disk::path_to(&self.owners).read_link().unwrap_or_default()
    }

    /// The other repositories' folders from which it borrows objects.
    pub fn lenders(&self) -> Vec<PathBuf> {
        objects::alternates(&self.owners, &self.owners_path())
    }

    /// Brings the copy up to date for work that is about to start.
    pub fn enter(self: &Arc<Self>) -> io::Result<InUse> {
        let mut state = self.state.lock();
        let is_alone = self.users.fetch_add(1, Ordering::SeqCst) == 0;
        let in_use = InUse(self.clone());
        if is_alone {
            state.pairs.values_mut().for_each(Pair::tidy);
        }
        self.sync(&mut state, Duration::ZERO)?;
        Ok(in_use)
    }

    /// Takes all that work has done to the owner's folder, and says what did not go.
    pub fn settle(self: &Arc<Self>, findings: &mut Findings) {
        let mut state = self.state.lock();
        let outcome = self.sync(&mut state, PATIENCE);
        if self.is_behind.load(Ordering::SeqCst) {
            let cause =
                outcome.map_or_else(|error| error.to_string(), |()| "a lock file is in the way".into());
            findings.notices.push(format!(
                "What git did here has not reached {} yet: {cause}. It is kept, and goes there once the user has \
                 mended that.",
                self.owners_path().display()
            ));
        }
        findings.kept_inside.append(&mut state.findings.kept_inside);
        findings.notices.append(&mut state.findings.notices);
    }

    /// Whether a commit that no sandbox made put this content at `path`. `common` may be a submodule's folder.
    pub fn vouches_for(
        self: &Arc<Self>,
        common: &Path,
        path: &Path,
        content: &[u8],
        deadline: Instant,
    ) -> bool {
        self.watch.drain();
        let mut state = self.state.lock();
        let _ = self.sync(&mut state, Duration::ZERO);
        let pair = common.strip_prefix(self.owners_path()).ok().and_then(|below| state.pairs.get(below));
        pair.is_some_and(|pair| pair.history().is_some_and(|history| history.has(path, content, deadline)))
    }

    fn books(&self) -> PathBuf {
        self.folder.join(if self.purpose == Purpose::Tasks { "tasks" } else { "own" })
    }

    fn sync_in_background(self: &Arc<Self>) {
        let is_wanted = self.users.load(Ordering::SeqCst) > 0 || self.is_behind.load(Ordering::SeqCst);
        if let Some(mut state) = self.state.try_lock().filter(|_| is_wanted) {
            // A task's end tries again, and reports the error.
            let _ = self.sync_once(&mut state, false);
        }
    }

    fn sync(self: &Arc<Self>, state: &mut State, patience: Duration) -> io::Result<()> {
        let start = Instant::now();
        for attempt in 0.. {
            // A running git leaves its folder looking damaged for a moment.
            match self.sync_once(state, attempt >= 3)? {
                Progress::Damaged if attempt < 6 => sleep(PAUSE),
                Progress::OwnersBusy if start.elapsed() < patience => sleep(PAUSE),
                Progress::PrivateBusy if attempt < 2 => {}
                _ => break,
            }
        }
        Ok(())
    }

    fn sync_once(self: &Arc<Self>, state: &mut State, may_rebuild: bool) -> io::Result<Progress> {
        if !self.is_dirty.swap(false, Ordering::SeqCst) {
            return Ok(Progress::Done);
        }
        let watch = |dir: &Dir| self.watch.add(dir, self);
        let progress = pair::sync_all(self, state, &watch, may_rebuild);
        self.is_behind.store(matches!(progress, Ok(Progress::OwnersBusy) | Err(_)), Ordering::SeqCst);
        self.is_dirty.fetch_or(!matches!(progress, Ok(Progress::Done)), Ordering::SeqCst);
        progress
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, Ordering::SeqCst);
    }
}
