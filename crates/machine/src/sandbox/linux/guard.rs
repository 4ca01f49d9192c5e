//! Knows what each guarded file should hold, and sets aside what sandboxed work puts there instead.
//!
//! There is one for all areas, since they can overlap and must not undo each other's work.

mod shelf;
mod version;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::shelf::SetAside;
pub(super) use self::version::Version;
use super::area::Activity;
use crate::stamp::Stamp;

/// For each path. They let `git stash` and a switch of branches bring back what the owner had.
const MOST_EARLIER: usize = 8;

#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    Harmless,
    /// With the harmless part of it, where that can be told.
    Harmful(Option<Vec<u8>>),
}

impl From<bool> for Verdict {
    fn from(is_harmless: bool) -> Self {
        if is_harmless { Self::Harmless } else { Self::Harmful(None) }
    }
}

pub(super) trait Rules {
    /// `None` unless the path is guarded. Paths that play the same part in different projects get the same name.
    fn name_of(&self, path: &Path, is_link: bool) -> Option<PathBuf>;
    fn judge(&self, path: &Path, version: &Version) -> Verdict;
}

/// Every call here blocks.
pub(super) struct Guard {
    state: PathBuf,
    files: Mutex<BTreeMap<PathBuf, Known>>,
    /// Nobody has been asked about these yet.
    waiting: Mutex<Vec<SetAside>>,
    activities: Mutex<Vec<Weak<Activity>>>,
    /// The identities of the owner's repositories.
    owners: Mutex<HashSet<String>>,
    edition: AtomicU64,
}

#[derive(Default)]
struct Known {
    /// `None` while the path is empty.
    version: Option<Version>,
    /// `None` if the file must be read again.
    stamp: Option<Stamp>,
    earlier: Vec<Version>,
}

/// What it takes to go on after a crash.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    files: Vec<(OsString, Version)>,
    owners: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Review {
    pub has_changed: bool,
    pub has_left_some: bool,
}

fn below<'a, T>(
    files: &'a BTreeMap<PathBuf, T>,
    root: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    files.range(root.to_owned()..).take_while(move |(path, _)| path.starts_with(root))
}

impl Known {
    fn set(&mut self, version: Option<Version>) {
        let old = std::mem::replace(&mut self.version, version);
        let is_worth_keeping =
            |old: &Version| !self.earlier.contains(old) && old.content().is_none_or(|it| it.len() < 1 << 20);
        self.earlier.extend(old.filter(is_worth_keeping));
        self.earlier.drain(..self.earlier.len().saturating_sub(MOST_EARLIER));
    }

    fn has_had(&self, version: &Version) -> bool {
        self.version.iter().chain(&self.earlier).any(|known| known.acts_like(version))
    }
}

impl Guard {
    pub fn new(state: PathBuf) -> Self {
        let (files, waiting, activities, owners, edition) = Default::default();
        Self { state, files, waiting, activities, owners, edition }
    }

    pub fn tidy(&self) {
        *self.waiting.lock() = SetAside::tidy(&self.state);
    }

    pub fn follow(&self, activity: &Arc<Activity>) {
        let mut activities = self.activities.lock();
        activities.retain(|known| known.strong_count() > 0);
        activities.push(Arc::downgrade(activity));
    }

    /// Whether sandboxed work can have made this change.
    pub fn is_suspect(&self, path: &Path, changed_at: SystemTime) -> bool {
        let activities: Vec<_> = self.activities.lock().iter().filter_map(Weak::upgrade).collect();
        activities
            .iter()
            .any(|activity| path.starts_with(&activity.root) && activity.can_have_made(changed_at))
    }

    pub fn is_owners(&self, repository: &str) -> bool {
        self.owners.lock().contains(repository)
    }

    pub fn note_owners(&self, repository: &str) {
        self.edition.fetch_add(self.owners.lock().insert(repository.into()).into(), Ordering::SeqCst);
    }

    /// Grows whenever a snapshot would differ.
    pub fn edition(&self) -> u64 {
        self.edition.load(Ordering::SeqCst)
    }

    pub fn snapshot(&self, root: &Path) -> Snapshot {
        let files = self.files.lock();
        let files =
            below(&files, root).filter_map(|(path, known)| Some((path.into(), known.version.clone()?)));
        Snapshot { files: files.collect(), owners: self.owners.lock().clone() }
    }

    pub fn restore(&self, snapshot: Snapshot) {
        let known = |(path, version): (OsString, _)| {
            (path.into(), Known { version: Some(version), ..Known::default() })
        };
        self.files.lock().extend(snapshot.files.into_iter().map(known));
        self.owners.lock().extend(snapshot.owners);
    }

    /// Looks at these paths, and at each file known below `root`: a write through a hard link raises no event for it.
    pub fn review(&self, rules: &impl Rules, root: &Path, new: &[PathBuf], is_patient: bool) -> Review {
        let (mut files, mut review) = (self.files.lock(), Review::default());
        let has_changed = |path: &Path, known: &Known| {
            known.version.is_some()
                && path.symlink_metadata().ok().is_none_or(|now| known.stamp != Some(Stamp::of(&now)))
        };
        let changed =
            below(&files, root).filter(|(path, known)| has_changed(path, known)).map(|(path, _)| path);
        for path in BTreeSet::from_iter(changed.chain(new).cloned()) {
            let (version, stamp) = Version::read(&path).unzip();
            let known = files.entry(path.clone()).or_default();
            known.stamp = stamp.filter(|stamp| !stamp.is_fresh());
            if known.version == version {
                continue;
            }
            let name = rules.name_of(&path, matches!(version, Some(Version::Link(_))));
            let suspect = version
                .as_ref()
                .zip(stamp)
                .zip(name)
                .filter(|((_, stamp), _)| self.is_suspect(&path, stamp.changed_at()));
            let now = match suspect {
                None => version,
                // It runs nothing, and its writer may only be slow.
                Some(((version, _), _)) if version.content() == Some(&[]) && known.version.is_some() => {
                    continue;
                }
                Some(((version, stamp), name)) => {
                    let is_alike =
                        |(other, known): (&PathBuf, &Known)| other.ends_with(&name) && known.has_had(version);
                    let is_owners = version.content() == Some(&[]) || below(&files, root).any(is_alike);
                    match if is_owners { Verdict::Harmless } else { rules.judge(&path, version) } {
                        Verdict::Harmless => Some(version.clone()),
                        Verdict::Harmful(_) if is_patient && stamp.is_fresh() => {
                            review.has_left_some = true;
                            files.entry(path).and_modify(Known::look_again);
                            continue;
                        }
                        Verdict::Harmful(rest) => self.set_aside(&path, version, rest, &files[&path]),
                    }
                }
            };
            files.entry(path).or_default().set(now);
            review.has_changed = true;
        }
        self.edition.fetch_add(review.has_changed.into(), Ordering::SeqCst);
        review
    }

    /// Returns what is in its place now.
    fn set_aside(
        &self,
        path: &Path,
        version: &Version,
        rest: Option<Vec<u8>>,
        known: &Known,
    ) -> Option<Version> {
        let report =
            |error: io::Error| tracing::warn!(%error, path = %path.display(), "cannot set a file aside");
        if let Ok(taken) = SetAside::take(&self.state, path, version.clone()).map_err(report) {
            let mut waiting = self.waiting.lock();
            waiting
                .extract_if(.., |it| it.path() == path && it.version == *version)
                .for_each(SetAside::discard);
            waiting.push(taken);
        }
        let rest = rest.map(|content| Version::File { content: content.into(), mode: 0o644 });
        let stays = rest.or(known.version.clone()).filter(|it| *it != NEVER_SEEN);
        stays.iter().for_each(|stays| stays.write(path, None).unwrap_or_else(report));
        // Whatever is really there is looked at again.
        stays.or(Some(NEVER_SEEN))
    }

    /// Takes those of these files that are not known yet as they stand.
    pub fn accept_unknown(&self, paths: &[PathBuf]) {
        let mut files = self.files.lock();
        for path in paths {
            let known = files.entry(path.clone()).or_default();
            known.version = known.version.take().or_else(|| Some(Version::read(path)?.0));
            self.edition.fetch_add(1, Ordering::SeqCst);
        }
    }

    /// The latest of each path below `root` that waits for a person, once none has been added for a while.
    pub fn take_waiting(&self, root: &Path, quiet_for: Duration) -> Vec<SetAside> {
        let mut waiting = self.waiting.lock();
        let is_recent = |it: &SetAside| it.time().elapsed().is_ok_and(|age| age < quiet_for);
        if waiting.iter().any(|it| it.path().starts_with(root) && is_recent(it)) {
            return Vec::new();
        }
        let taken = waiting.extract_if(.., |it| it.path().starts_with(root)).inspect(SetAside::mark_asked);
        BTreeMap::from_iter(taken.map(|it| (it.path().to_owned(), it))).into_values().collect()
    }

    /// For what a person has approved.
    pub fn put_back(&self, approved: SetAside) -> io::Result<()> {
        let (mut files, path) = (self.files.lock(), approved.path().to_owned());
        let version = Some(approved.version.clone()).filter(|it| !matches!(it, Version::Unread(..)));
        approved.put_back()?;
        let version = version.or_else(|| Some(Version::read(&path)?.0));
        files.entry(path).or_default().set(version);
        self.edition.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }
}

/// No file is ever read as this, so its path is looked at once more.
const NEVER_SEEN: Version = Version::Unread(0, 0, 0);

impl Known {
    fn look_again(&mut self) {
        self.version.get_or_insert(NEVER_SEEN);
    }
}
