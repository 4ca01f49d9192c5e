//! The changes that an undo makes on disk. None replaces what has not been seen.

use std::{
    io::{self, ErrorKind},
    path::Path,
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata, OpenOptions, Permissions};
use longarm_machine::files::draft_name;

use crate::{
    entry::{Entry, Stamp, State, mode_of},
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

/// `now` is what the path holds, which is of the same kind as `wanted`. A folder gets its mode later.
pub fn put(
    location: &Location,
    store: &Store,
    path: &Path,
    wanted: &Entry,
    now: Option<&Entry>,
) -> io::Result<()> {
    let (dir, name) = location.open_parent(path)?;
    match &wanted.state {
        State::Folder { .. } if now.is_none() => dir.create_dir(name),
        State::Folder { .. } | State::IgnoredFolder => Ok(()),
        State::Link { target } => link(&dir, &from_bytes(target), name.as_ref()),
        State::File { mode, .. } => {
            let (draft, mut options) = (draft_name(), OpenOptions::new());
            options.write(true).create_new(true);
            #[cfg(unix)]
            cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut file = dir.open_with(&draft, &options)?;
            let mut finish = || {
                io::copy(&mut store.reader(wanted.chunks().unwrap_or_default()), &mut file)?;
                file.set_permissions(with_mode(&file.metadata()?, *mode))?;
                let found = dir.symlink_metadata(name).ok().map(|found| Stamp::of(&found));
                if found == now.map(|now| now.stamp) {
                    dir.rename(&draft, &dir, name)
                } else {
                    Err(conflict())
                }
            };
            finish().inspect_err(|_| drop(dir.remove_file(&draft)))
        }
    }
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

fn with_mode(metadata: &Metadata, mode: u32) -> Permissions {
    let mut permissions = metadata.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    #[cfg(unix)]
    cap_std::fs::PermissionsExt::set_mode(&mut permissions, mode);
    permissions
}

#[cfg(unix)]
fn link(dir: &Dir, target: &Path, name: &Path) -> io::Result<()> {
    dir.symlink_contents(target, name)
}

#[cfg(not(unix))]
fn link(dir: &Dir, target: &Path, name: &Path) -> io::Result<()> {
    DirExt::symlink(dir, target, name)
}
