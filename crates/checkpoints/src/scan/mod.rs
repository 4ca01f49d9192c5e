//! Compares paths with the store, and brings the store up to date.

mod files;
mod surroundings;

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;
use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, Metadata};
use longarm_machine::files::is_draft_name;

use self::surroundings::Surroundings;
use crate::{
    entry::{Entry, State, is_same, mode_of, with_mode},
    git_paths::{git_folder_of, is_lock},
    places::{Location, is_gone, to_bytes},
    repository::Repository,
    store::Store,
    watcher::Watcher,
};

/// Deeper folders count as ignored. Each level holds a handle and a stack frame.
const DEEPEST: usize = 128;

/// What one scan leaves for the next.
#[derive(Default)]
pub struct Sightings {
    pub watcher: Watcher,
    /// The paths that can change without an event, being hard links.
    pub unwatched: BTreeSet<PathBuf>,
    pub ignored_folders: BTreeSet<PathBuf>,
    /// Files were deferred since the copying last began.
    pub has_deferred: bool,
    /// An ignore file has changed since the last whole scan.
    pub has_new_rules: bool,
}

pub struct Scan<'a> {
    store: &'a Store,
    location: &'a Location,
    sightings: &'a mut Sightings,
    /// A task is running.
    pub is_logging: bool,
    /// The `HEAD` of each repository in which something was logged.
    pub heads: BTreeSet<PathBuf>,
    repositories: HashMap<PathBuf, Option<Rc<Repository>>>,
    /// A file has got a second name. Its first may be any path, and has had no event.
    pub found_new_links: bool,
}

/// Why a path is looked at.
#[derive(Clone, Copy)]
enum Cause<'a> {
    /// It may have changed, whatever its stamp says.
    Event,
    /// It can change without an event.
    Poll,
    /// It is a folder that has come to be ignored, and an undo needs to see into it.
    Adoption,
    /// Its whole folder is being read.
    Listing(&'a Surroundings),
}

impl<'a> Scan<'a> {
    pub fn new(
        store: &'a Store,
        location: &'a Location,
        sightings: &'a mut Sightings,
        is_logging: bool,
    ) -> Self {
        let (heads, repositories, found_new_links) = Default::default();
        Self { store, location, sightings, is_logging, heads, repositories, found_new_links }
    }

    pub fn everything(&mut self) -> Result<()> {
        let (root, sightings) = (self.location.folder.handle(), &mut *self.sightings);
        sightings.unwatched.clear();
        sightings.ignored_folders.clear();
        sightings.watcher.restart();
        sightings.watcher.watch(root, "".as_ref());
        self.list(root, "".as_ref(), &Surroundings::above(self.location)?)?;
        // While a task runs no folder starts or stops being ignored, or its files would seem new or deleted.
        self.sightings.has_new_rules &= self.is_logging;
        Ok(())
    }

    /// Reads a path again, whatever its stamp says.
    pub fn changed(&mut self, path: &Path) -> Result<()> {
        self.look_up(path, Cause::Event)
    }

    /// Keeps the ignored folders on the way to `path` until the next whole scan. Their files do not seem new.
    pub fn adopt(&mut self, path: &Path) -> Result<()> {
        let was_logging = std::mem::replace(&mut self.is_logging, false);
        for folder in Vec::from_iter(path.ancestors()).into_iter().rev() {
            if self.sightings.ignored_folders.contains(folder) {
                self.sightings.has_new_rules = true;
                self.look_up(folder, Cause::Adoption)?;
            }
        }
        self.is_logging = was_logging;
        Ok(())
    }

    pub fn poll(&mut self, path: &Path) -> Result<()> {
        self.look_up(path, Cause::Poll)
    }

    pub fn may_apply_new_rules(&self) -> bool {
        self.sightings.has_new_rules && !self.is_logging
    }

    fn look_up(&mut self, path: &Path, cause: Cause) -> Result<()> {
        let parent = path.parent().filter(|parent| path.is_relative() && *parent != "");
        if let Some(parent) = parent
            && !self.store.entry(parent)?.is_some_and(|parent| parent.is_folder())
        {
            self.sightings.unwatched.remove(path);
            return Ok(());
        }
        let known = self.store.entry(path)?;
        match self.location.open_parent(path) {
            Ok((dir, name)) => self.look_at(&dir, name, path, known, cause),
            Err(error) if is_gone(&error) => self.record(path, known, None),
            Err(error) => pass_over_denial(error),
        }
    }

    fn list(&mut self, dir: &Dir, path: &Path, around: &Surroundings) -> Result<()> {
        let names = dir.entries().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let names: Vec<_> = match names {
            Err(error) if is_gone(&error) => Vec::new(),
            Err(error) => return pass_over_denial(error),
            Ok(names) => names,
        };
        let surroundings =
            around.inside(dir, &self.location.real(path), |wanted| names.iter().any(|name| name == wanted));
        let mut known = self.store.entries_in(path)?;
        let found: Vec<_> = names.iter().map(|name| (name, known.remove(&path.join(name)))).collect();
        known.into_iter().try_for_each(|(path, gone)| self.record(&path, Some(gone), None))?;
        found.into_iter().try_for_each(|(name, known)| {
            self.look_at(dir, name, &path.join(name), known, Cause::Listing(&surroundings))
        })
    }

    fn look_at(
        &mut self,
        dir: &Dir,
        name: &OsStr,
        path: &Path,
        known: Option<Entry>,
        cause: Cause,
    ) -> Result<()> {
        let metadata = match dir.symlink_metadata(name) {
            Err(error) if !is_gone(&error) => return pass_over_denial(error),
            found => found.ok().filter(|metadata| self.is_the_users(path, metadata)),
        };
        let seen = match &metadata {
            Some(metadata) if metadata.is_dir() => {
                return self.look_at_folder(dir, path, metadata, known, cause);
            }
            Some(metadata) if metadata.is_file() => {
                self.read_file(dir, path, metadata, known.as_ref(), cause)
            }
            Some(metadata) if metadata.is_symlink() => Ok(dir
                .read_link_contents(name)
                .ok()
                .map(|target| Entry::new(State::Link { target: to_bytes(&target) }, metadata))),
            _ => Ok(None),
        };
        self.record(path, known, seen?)
    }

    /// Also notes whether it needs polling.
    fn is_the_users(&mut self, path: &Path, metadata: &Metadata) -> bool {
        let real = self.location.real(path);
        let is_shared = metadata.is_file() && metadata.nlink() > 1 && git_folder_of(path).is_none();
        if path.is_relative() && is_shared {
            self.found_new_links |= self.sightings.unwatched.insert(path.to_owned());
        } else {
            self.sightings.unwatched.remove(path);
        }
        let is_refused = path.is_relative() && self.location.folder.refuses(&real);
        !(is_refused || is_lock(path) || path.file_name().is_some_and(is_draft_name))
    }

    fn look_at_folder(
        &mut self,
        parent: &Dir,
        path: &Path,
        metadata: &Metadata,
        known: Option<Entry>,
        cause: Cause,
    ) -> Result<()> {
        let dir = match parent.open_dir_nofollow(path.file_name().unwrap_or_default()) {
            Ok(dir) if path.is_relative() => dir,
            Err(error) if !is_gone(&error) => return pass_over_denial(error),
            _ => return self.record(path, known, None),
        };
        let around = match cause {
            Cause::Listing(surroundings) => surroundings.clone(),
            _ => Surroundings::of(self.location, path)?,
        };
        let (is_ignored, around) = around.enter(&dir, &self.location.real(path));
        let is_kept = match known.as_ref().map(|known| &known.state) {
            _ if matches!(cause, Cause::Adoption) => true,
            Some(State::Folder { .. }) if self.is_logging => true,
            Some(State::IgnoredFolder) if self.is_logging => false,
            _ => !is_ignored && path.iter().count() <= DEEPEST,
        };
        if !is_kept {
            return self.record(path, known, Some(Entry::new(State::IgnoredFolder, metadata)));
        }
        let seen = Entry::new(State::Folder { mode: mode_of(metadata) }, metadata);
        let is_familiar = known
            .as_ref()
            .is_some_and(|known| known.state == seen.state && known.stamp.inode == seen.stamp.inode);
        self.record(path, known, Some(seen))?;
        // A task that locks a folder must not hide what it did in there.
        let (name, mode) = (path.file_name().unwrap_or_default(), mode_of(metadata));
        let is_unlocked = (self.is_logging && !is_familiar && mode & 0o500 != 0o500)
            && parent.set_permissions(name, with_mode(metadata, mode | 0o500)).is_ok();
        let was_unwatched = self.sightings.watcher.watch(&dir, path);
        let must_list = was_unwatched || !is_familiar || matches!(cause, Cause::Listing(_));
        let listed = if must_list { self.list(&dir, path, &around) } else { Ok(()) };
        if is_unlocked && parent.symlink_metadata(name).is_ok_and(|now| mode_of(&now) == mode | 0o500) {
            parent.set_permissions(name, with_mode(metadata, mode))?;
        }
        listed
    }

    fn repository(&mut self, top: &Path) -> Option<Rc<Repository>> {
        if !self.repositories.contains_key(top) {
            // A folder of many projects is read one project at a time.
            self.repositories.retain(|outer, _| top.starts_with(outer));
            self.repositories.insert(top.to_owned(), Repository::open(self.location, top).map(Rc::new));
        }
        self.repositories[top].clone()
    }

    fn record(&mut self, path: &Path, known: Option<Entry>, seen: Option<Entry>) -> Result<()> {
        if seen.as_ref().is_some_and(|seen| seen.state == State::IgnoredFolder) {
            self.sightings.ignored_folders.insert(path.to_owned());
        } else if known.as_ref().is_some_and(|known| known.state == State::IgnoredFolder) {
            self.sightings.ignored_folders.remove(path);
        }
        if known.as_ref().is_some_and(Entry::is_folder) && !seen.as_ref().is_some_and(Entry::is_folder) {
            let inside = self.store.entries_in(path)?;
            inside.into_iter().try_for_each(|(path, gone)| self.record(&path, Some(gone), None))?;
        }
        if known == seen {
            return Ok(());
        }
        let has_changed = !is_same(known.as_ref(), seen.as_ref());
        self.sightings.has_new_rules |= has_changed && Surroundings::depend_on(path);
        if has_changed && self.is_logging {
            let before = match (known.clone(), &seen) {
                (Some(known), _) => Some(self.with_content(path, known)?),
                (None, Some(seen)) => self.as_packed(path, seen)?,
                (None, None) => None,
            };
            self.store.log(path, before.as_ref(), seen.as_ref())?;
            self.heads.extend(git_folder_of(path).filter(|_| path.is_relative()).map(|git| git.join("HEAD")));
        }
        self.store.replace_entry(path, known.as_ref(), seen.as_ref())
    }
}

/// What the daemon's user may not look into stays as it was last seen.
fn pass_over_denial(error: io::Error) -> Result<()> {
    if error.kind() == io::ErrorKind::PermissionDenied { Ok(()) } else { Err(error.into()) }
}
