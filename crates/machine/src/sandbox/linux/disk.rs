//! Reaches files that a sandbox may be changing at this moment. No link is ever followed.

use std::{
    ffi::OsStr,
    fs::{File, Metadata, Permissions},
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::{ffi::OsStrExt, fs::PermissionsExt},
    },
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use sha2::{Digest, Sha256};

use crate::folder::open_regular;

/// A handle on whatever is at a real path, which gives no access by itself.
pub(super) fn locate(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

pub(super) fn open_folder(path: &Path) -> io::Result<Dir> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

/// The folder that holds a real path, and its name there.
pub(super) fn open_parent(path: &Path) -> io::Result<(Dir, &OsStr)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((open_folder(parent)?, name))
}

/// A path that leads to what is open, wherever that moves. It works in our child processes too.
pub(super) fn path_to(handle: impl AsFd) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), handle.as_fd().as_raw_fd()).into()
}

/// Reads a plain file of at most `limit` bytes.
pub(super) fn read(dir: &Dir, path: &Path, limit: u64) -> io::Result<(Vec<u8>, Metadata)> {
    let ((file, metadata), mut bytes) = (open_regular(dir, path.as_ref())?, Vec::new());
    if metadata.len() > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    bytes.reserve(metadata.len() as usize + 1);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok((bytes, metadata))
}

/// Lets us list and change a folder of our own whose mode forbids that, until dropped. A sandbox can set any mode.
pub(super) struct Unlocked(File, Permissions);

impl Unlocked {
    /// `None` if it has the `needed` bits already, or is not ours.
    pub fn new(folder: &Dir, needed: u32) -> Option<Self> {
        let mode = Some(rustix::fs::fstat(folder).ok()?.st_mode).filter(|mode| mode & needed != needed)?;
        let handle = folder.try_clone().ok()?.into_std_file();
        std::fs::set_permissions(path_to(&handle), Permissions::from_mode(mode | needed)).ok()?;
        Some(Self(handle, Permissions::from_mode(mode)))
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        let _ = std::fs::set_permissions(path_to(&self.0), self.1.clone());
    }
}

/// Deletes what a folder holds, whatever the modes in it.
pub(super) fn empty(folder: &Dir) -> io::Result<()> {
    std::fs::set_permissions(path_to(folder), Permissions::from_mode(0o755))?;
    for entry in folder.entries()?.collect::<io::Result<Vec<_>>>()? {
        let name = entry.file_name();
        if entry.file_type()?.is_dir() {
            let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            empty(&rustix::fs::openat(folder, &name, flags, Mode::empty())?.into())?;
            folder.remove_dir(name)?;
        } else {
            folder.remove_file(name)?;
        }
    }
    Ok(())
}

/// For folders of ours that do no harm if they stay.
pub(super) fn discard(path: &Path) {
    let _ = open_folder(path).and_then(|folder| empty(&folder)).and_then(|()| std::fs::remove_dir(path));
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A name on disk that stands for a text, such as a path.
pub(super) fn name_for(text: impl AsRef<OsStr>) -> String {
    hex(&Sha256::digest(text.as_ref().as_bytes())[..12])
}

/// Replaces a file of ours in one step.
pub(super) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    io::Write::write_all(&mut draft, content)?;
    Ok(draft.persist(path).map(drop)?)
}
