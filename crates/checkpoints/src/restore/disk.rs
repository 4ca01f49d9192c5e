//! The changes that an undo makes on disk. None replaces what has not been seen.

use std::{
    ffi::OsStr,
    io::{self, ErrorKind, Read},
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cap_fs_ext::{DirExt, MetadataExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};
use longarm_machine::{
    files::{Outcome, Target, draft_name, replace},
    folder::open_regular,
};
use longarm_protocol::Code;

use crate::{
    entry::{Entry, Stamp, State, mode_of, with_mode},
    git_paths::git_folder_of,
    places::{Location, from_bytes, is_gone},
    store::Store,
};

pub fn conflict() -> io::Error {
    ErrorKind::AlreadyExists.into()
}

/// Whether the error comes from a later change by someone else.
pub fn is_conflict(error: &io::Error) -> bool {
    is_gone(error) || matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty)
}

pub fn is_as_seen(location: &Location, path: &Path, seen: &Entry) -> bool {
    let found = location.open_parent(path).and_then(|(dir, name)| dir.symlink_metadata(name));
    found.is_ok_and(|found| Stamp::of(&found) == seen.stamp)
}

pub fn remove(location: &Location, path: &Path, now: &Entry) -> io::Result<()> {
    let (dir, name) = location.open_parent(path)?;
    if now.is_folder() { dir.remove_dir(name) } else { dir.remove_file_or_symlink(name) }
}

/// `now` is what the path holds, which is of the same kind as `wanted`. A folder gets its mode later. `names` are the
/// paths that were one file with this one.
pub fn put(
    location: &Location,
    store: &Store,
    path: &Path,
    wanted: &Entry,
    now: Option<&Entry>,
    names: &[&Path],
) -> io::Result<()> {
    let (dir, name) = location.open_parent(path)?;
    let mode = match &wanted.state {
        State::Folder { .. } if now.is_none() => return dir.create_dir(name),
        State::Folder { .. } | State::IgnoredFolder => return Ok(()),
        State::Link { target } => return link(&dir, &from_bytes(target), name.as_ref()),
        State::File { mode, .. } => *mode,
    };
    let content = || store.reader(wanted.chunks().unwrap_or_default());
    let is_writable = |now: &&Entry| matches!(now.state, State::File { mode, .. } if mode & 0o600 == 0o600);
    let is_project_file = path.is_relative() && git_folder_of(path).is_none();
    if let Some(now) = now.filter(is_writable).filter(|_| is_project_file)
        && (now.chunks() == wanted.chunks()
            && (now.state == wanted.state || dir.symlink_metadata(name)?.nlink() == 1)
            || rewrite(location, path, &mut content(), now, names)?)
    {
        let file = cap_std::fs::File::from_std(open_regular(&dir, name)?.0);
        let found = file.metadata()?;
        return if mode_of(&found) == mode { Ok(()) } else { file.set_permissions(with_mode(&found, mode)) };
    }
    // By an index's own time, git knows which files may have changed within the tick in which it looked at them.
    let modified = u64::try_from(wanted.stamp.modified).ok().filter(|_| name == "index" && !is_project_file);
    make_anew(
        &dir,
        name,
        &mut content(),
        mode,
        modified.map(|time| UNIX_EPOCH + Duration::from_nanos(time)),
        now,
    )
}

/// Keeps all else about the file, such as its ACL and its other names. False if it has a name that must not change.
fn rewrite(
    location: &Location,
    path: &Path,
    content: &mut dyn Read,
    now: &Entry,
    names: &[&Path],
) -> io::Result<bool> {
    let permit = |target: &Target| Ok(names.iter().any(|name| location.real(name) == target.path()));
    let check = |found: Option<&std::fs::Metadata>| {
        let found = found.map(|found| Stamp::of(&Metadata::from_just_metadata(found.clone())));
        // The time of its last change is left out, since the replacing itself can move that.
        let is_as_seen =
            found.is_some_and(|found| Stamp { changed: now.stamp.changed, ..found } == now.stamp);
        if is_as_seen { Ok(()) } else { Err(Code::Conflict.because("It has changed.")) }
    };
    match replace(&location.folder, path, content, &permit, &check) {
        Ok(outcome) => Ok(matches!(outcome, Outcome::Written(_))),
        Err(error) if error.code == Code::Conflict => Err(conflict()),
        Err(error) => Err(io::Error::other(error.message)),
    }
}

/// Nobody else can read the file before it has its mode.
fn make_anew(
    dir: &Dir,
    name: &OsStr,
    content: &mut dyn Read,
    mode: u32,
    modified: Option<SystemTime>,
    now: Option<&Entry>,
) -> io::Result<()> {
    let (draft, mut options) = (draft_name(), OpenOptions::new());
    options.write(true).create_new(true);
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = dir.open_with(&draft, &options)?;
    let mut finish = || {
        io::copy(content, &mut file)?;
        file.set_permissions(with_mode(&file.metadata()?, mode))?;
        modified.map_or(Ok(()), |time| file.try_clone()?.into_std().set_modified(time))?;
        let found = dir.symlink_metadata(name).ok().map(|found| Stamp::of(&found));
        if found == now.map(|now| now.stamp) { dir.rename(&draft, dir, name) } else { Err(conflict()) }
    };
    finish().inspect_err(|_| drop(dir.remove_file(&draft)))
}

pub fn set_folder_mode(location: &Location, path: &Path, mode: u32) -> io::Result<()> {
    let (dir, name) = location.open_parent(path)?;
    let found = dir.symlink_metadata(name)?;
    match found.is_dir() {
        true if mode_of(&found) == mode => Ok(()),
        true => dir.set_permissions(name, with_mode(&found, mode)),
        false => Err(conflict()),
    }
}

#[cfg(unix)]
fn link(dir: &Dir, target: &Path, name: &Path) -> io::Result<()> {
    dir.symlink_contents(target, name)
}

#[cfg(not(unix))]
fn link(dir: &Dir, target: &Path, name: &Path) -> io::Result<()> {
    DirExt::symlink(dir, target, name)
}
