//! Follows a path inside a folder to the place that it names.

use std::{
    ffi::{OsStr, OsString},
    fs::{File, Metadata},
    io,
    path::{Component, Path, PathBuf},
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use longarm_protocol::{Code, Error, Result, refuse};

use super::{Folder, check_name, explain, names, off_limits, with_home};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Where a path leads. Nothing need exist there.
pub(crate) struct Place<'a> {
    pub(crate) folder: &'a Folder,
    /// The path as the caller gave it, for messages.
    pub(crate) given: &'a Path,
    /// The folders that were entered, outermost first.
    entered: Vec<Dir>,
    /// The names below those: folders that are missing, then the last name.
    below: Vec<OsString>,
    pub(crate) real: PathBuf,
    /// The real paths of the links on the way.
    pub(crate) links: Vec<PathBuf>,
    /// How many of the last names ahead a person gave, and may have mistyped. Those from a link are exact.
    inexact: usize,
}

impl Folder {
    /// The place that the system would reach by this path.
    pub(crate) fn locate<'a>(&'a self, given: &'a Path) -> Result<Place<'a>> {
        self.walk(given, given.to_owned(), 0)
    }

    /// The place that a person means: `~` is the home folder, and a missing name is the one that looks like it.
    pub(crate) fn find<'a>(&'a self, given: &'a Path) -> Result<Place<'a>> {
        let path = with_home(given);
        let inside = path.is_absolute().then(|| names::below_look_alike(&path, &self.path)).flatten();
        self.walk(given, inside.unwrap_or_else(|| path.into_owned()), usize::MAX)
    }

    fn walk<'a>(&'a self, given: &'a Path, mut ahead: PathBuf, inexact: usize) -> Result<Place<'a>> {
        check_name(given)?;
        let mut place = Place {
            folder: self,
            given,
            entered: Vec::new(),
            below: Vec::new(),
            real: self.path.clone(),
            links: Vec::new(),
            inexact,
        };
        for _ in 0..=MOST_LINKS {
            match place.follow(&ahead)? {
                Some(past_link) => ahead = past_link,
                None => return Ok(place),
            }
        }
        refuse!(InvalidArgument, "{} is a loop of links. Name the file itself.", given.display())
    }
}

impl Place<'_> {
    /// Goes along `path` to its end, or to a link, and then returns what remains to be followed.
    fn follow(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        if path.is_absolute() {
            let inside = self.folder.relative(path).ok_or_else(|| self.outside())?;
            self.entered.clear();
            self.real.clone_from(&self.folder.path);
            return self.follow(&inside);
        }
        let mut names = path.components();
        while let Some(component) = names.next() {
            match component {
                Component::CurDir => {}
                Component::ParentDir if self.below.pop().is_some() || self.entered.pop().is_some() => {
                    self.real.pop();
                }
                Component::Normal(name) => {
                    let left = names.clone().count();
                    let meant = if left < self.inexact { self.look_alike(name)? } else { None };
                    self.inexact = self.inexact.min(left);
                    if let Some(target) = self.step(meant.as_deref().unwrap_or(name), left == 0)? {
                        return Ok(Some(target.join(names.as_path())));
                    }
                }
                _ => return Err(self.outside()),
            }
        }
        Ok(None)
    }

    /// The name that stands for `name` in the innermost folder, if `name` itself is not there.
    fn look_alike(&self, name: &OsStr) -> Result<Option<OsString>> {
        if !self.below.is_empty() || self.dir().symlink_metadata(name).is_ok() {
            return Ok(None);
        }
        let mut found = names::look_alikes(self.dir(), name);
        if let [one, other, ..] = found.as_slice() {
            let escaped = |name: &OsStr| name.to_string_lossy().escape_default().to_string();
            refuse!(
                InvalidArgument,
                "{} could mean {} or {}, which look the same. List the folder, and copy the name from there.",
                self.given.display(),
                escaped(one),
                escaped(other)
            );
        }
        Ok(found.pop())
    }

    /// Goes to `name`, unless it is a link: then stays, and returns its target.
    fn step(&mut self, name: &OsStr, is_last: bool) -> Result<Option<PathBuf>> {
        self.real.push(name);
        if self.folder.refuses(&self.real) {
            return Err(off_limits(self.given));
        }
        if cfg!(windows) && is_windows_alias(&name.to_string_lossy()) {
            refuse!(InvalidArgument, "{name:?} is a short name or an alias on Windows. Use the full name.");
        }
        if self.below.is_empty() {
            let failure = match (!is_last).then(|| self.dir().open_dir_nofollow(name)) {
                Some(Ok(dir)) => {
                    self.entered.push(dir);
                    return Ok(None);
                }
                Some(Err(error)) => Some(error),
                None => None,
            };
            if failure.as_ref().is_none_or(|error| error.kind() != io::ErrorKind::NotFound) {
                if let Ok(target) = self.dir().read_link_contents(name) {
                    self.links.push(self.real.clone());
                    self.real.pop();
                    return Ok(Some(target));
                } else if let Some(error) = failure {
                    return Err(self.explain(&error));
                }
            }
        }
        self.below.push(name.to_owned());
        Ok(None)
    }

    fn dir(&self) -> &Dir {
        self.entered.last().unwrap_or(&self.folder.dir)
    }

    /// The open folder that holds this place, and its name there.
    pub(crate) fn entry(&self) -> io::Result<(&Dir, &OsStr)> {
        match self.below.as_slice() {
            [] => Ok((self.dir(), ".".as_ref())),
            [name] => Ok((self.dir(), name)),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// Makes the folders that are missing on the way here, durably.
    pub(crate) fn create_parents(&mut self) -> io::Result<()> {
        while self.below.len() > 1 {
            let name = self.below.remove(0);
            match self.dir().create_dir(&name) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => self.sync_parent()?,
            }
            self.entered.push(self.dir().open_dir_nofollow(&name)?);
        }
        Ok(())
    }

    /// Makes a new name in the innermost folder survive a power cut. Windows has no such call.
    pub(crate) fn sync_parent(&self) -> io::Result<()> {
        if cfg!(windows) { Ok(()) } else { self.dir().open(".")?.sync_all() }
    }

    /// Opens the file or folder here, for reading.
    pub(crate) fn open(&self) -> Result<(File, Metadata)> {
        self.entry().and_then(|(dir, name)| open_regular(dir, name)).map_err(|error| self.explain(&error))
    }

    /// Opens the file here, as [`open_regular`] does.
    pub(crate) fn open_file(&self, options: &mut OpenOptions) -> io::Result<File> {
        let (dir, name) = self.entry()?;
        open_with(dir, name, options).map(|(file, _)| file)
    }

    pub(crate) fn open_folder(&self) -> Result<Dir> {
        self.entry().and_then(|(dir, name)| dir.open_dir_nofollow(name)).map_err(|error| self.explain(&error))
    }

    pub(crate) fn explain(&self, error: &io::Error) -> Error {
        let mut explained = explain(self.given, error);
        if let Some(near) = (error.kind() == io::ErrorKind::NotFound).then(|| self.near_miss()).flatten() {
            explained.message += &format!(" A similar name is {}.", near.display());
        }
        explained
    }

    /// What the first missing name may have been meant for, relative to the folder.
    fn near_miss(&self) -> Option<PathBuf> {
        let parent = self.real.ancestors().nth(self.below.len())?;
        let is_shown = |name: &OsStr| !self.folder.refuses(&parent.join(name));
        let name = names::near_miss(self.dir(), self.below.first()?, is_shown)?;
        Some(parent.strip_prefix(&self.folder.path).ok()?.join(name))
    }

    fn outside(&self) -> Error {
        Code::NotAllowed.because(format!(
            "{} leads outside the workspace {}. Use a path inside it.",
            self.given.display(),
            self.folder.path.display()
        ))
    }
}

/// Opens a file or a folder, but not a link, and never waits on a pipe or a device.
pub fn open_regular(dir: &Dir, name: &OsStr) -> io::Result<(File, Metadata)> {
    open_with(dir, name, OpenOptions::new().read(true).maybe_dir(true))
}

fn open_with(dir: &Dir, name: &OsStr, options: &mut OpenOptions) -> io::Result<(File, Metadata)> {
    let file = dir.open_with(name, options.follow(FollowSymlinks::No).nonblock(true))?.into_std();
    let metadata = file.metadata()?;
    if !metadata.is_file() && !metadata.is_dir() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is neither a file nor a folder"));
    }
    Ok((file, metadata))
}

/// Windows reads `.git.`, `.git::$INDEX_ALLOCATION` and `GIT~1` all as `.git`.
fn is_windows_alias(name: &str) -> bool {
    let is_short = name.len() <= 12 && name.split('~').skip(1).any(|rest| rest.starts_with(char::is_numeric));
    is_short || name.contains(':') || name.ends_with(['.', ' '])
}
