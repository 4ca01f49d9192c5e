//! Replaces a file in one durable step: a reader, or a power cut, finds the old bytes or the new.

use std::{
    ffi::OsStr,
    hash::{BuildHasher, RandomState},
    io::{self, Write},
    path::{Path, PathBuf, is_separator},
};

use cap_std::fs::{Dir, Metadata, OpenOptions};
use longarm_protocol::{Result, refuse};
use parking_lot::{Condvar, Mutex};

use super::{Written, content::MEGABYTE};
use crate::folder::{Folder, Place};

pub(super) const LARGEST_CONTENT: u64 = 4 * MEGABYTE;

/// Says whether a file may be changed now. It is asked once links are resolved, so no race can mislead it.
pub type Permit<'a> = &'a dyn Fn(&Target) -> Result<bool>;

/// The file that a change would reach.
pub struct Target<'a> {
    pub(super) folder: &'a Folder,
    pub(super) place: &'a Place<'a>,
}

impl Target<'_> {
    /// The real path.
    pub fn path(&self) -> &Path {
        &self.place.real
    }

    pub fn is_protected(&self) -> bool {
        self.folder.protects(self.place)
    }
}

#[derive(Debug)]
#[must_use]
pub enum Outcome {
    Written(Written),
    /// Nothing changed, because the path leads to this one, which the permit does not cover.
    Withheld(PathBuf),
}

/// Creates or replaces a file, and the folders that lead to it. A link's target is what changes.
pub fn write(folder: &Folder, path: &str, content: &str, permit: Permit) -> Result<Outcome> {
    check_size("content", content)?;
    if path.ends_with(is_separator) {
        refuse!(
            InvalidArgument,
            "{path} names a folder. Add the file's name; its folders are made as needed."
        );
    }
    let mut place = folder.locate(path.as_ref())?;
    if !permit(&Target { folder, place: &place })? {
        return Ok(Outcome::Withheld(place.real));
    }
    let _turn = Turn::take(&place);
    let mut replace = || {
        place.create_parents()?;
        let draft = Draft::new(&place, content.as_bytes())?;
        let created = draft.replaces.is_none();
        draft.put_in_place().map(|()| created)
    };
    let created = replace().map_err(|error| place.explain(&error))?;
    Ok(Outcome::Written(Written { bytes: content.len(), created, line: None }))
}

pub(super) fn check_size(argument: &str, text: &str) -> Result<()> {
    if text.len() as u64 > LARGEST_CONTENT {
        refuse!(TooLarge, "{argument} is over the limit of {} MB. Split it up.", LARGEST_CONTENT / MEGABYTE);
    }
    Ok(())
}

/// The files that are being changed, in lower case since some systems ignore it.
static BUSY: Mutex<Vec<String>> = Mutex::new(Vec::new());
static FREED: Condvar = Condvar::new();

/// The sole right, in this process, to change one file.
pub(super) struct Turn(String);

impl Turn {
    pub(super) fn take(place: &Place) -> Self {
        let name = place.real.to_string_lossy().to_lowercase();
        let mut busy = BUSY.lock();
        FREED.wait_while(&mut busy, |busy| busy.contains(&name));
        busy.push(name.clone());
        Self(name)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        BUSY.lock().retain(|name| *name != self.0);
        FREED.notify_all();
    }
}

pub fn draft_name() -> String {
    format!(".longarm-{:016x}.tmp", RandomState::new().hash_one(()))
}

pub fn is_draft_name(name: &OsStr) -> bool {
    name.to_str()
        .is_some_and(|name| name.len() == 29 && name.starts_with(".longarm-") && name.ends_with(".tmp"))
}

/// A file's next content, on disk beside it. Removed unless it is put in place.
pub(super) struct Draft<'a> {
    place: &'a Place<'a>,
    dir: &'a Dir,
    target: &'a OsStr,
    name: Option<String>,
    replaces: Option<Metadata>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(place: &'a Place<'a>, bytes: &[u8]) -> io::Result<Self> {
        let (dir, target) = place.entry()?;
        let replaces = match dir.symlink_metadata(target) {
            Ok(old) if old.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(old) if old.is_file() && old.permissions().readonly() => {
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is marked read-only"));
            }
            Ok(old) => Some(old).filter(Metadata::is_file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let name = draft_name();
        let mut options = OpenOptions::new();
        options.write(true).create_new(true);
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, if replaces.is_some() { 0o600 } else { 0o666 });
        let mut file = dir.open_with(&name, &options)?;
        let draft = Self { place, dir, target, name: Some(name), replaces };
        file.write_all(bytes)?;
        #[cfg(unix)]
        if let Some(old) = &draft.replaces {
            use cap_std::fs::MetadataExt;
            // Only the superuser may give a file away, so this is allowed to fail.
            let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()?;
        Ok(draft)
    }

    pub(super) fn put_in_place(mut self) -> io::Result<()> {
        if let Some(name) = &self.name {
            self.dir.rename(name, self.dir, self.target)?;
        }
        self.name = None;
        self.place.sync_parent()
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = self.dir.remove_file(name);
        }
    }
}
