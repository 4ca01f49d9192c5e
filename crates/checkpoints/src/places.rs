//! Reaches a path without following any link.
//!
//! A path is relative to the workspace. Only the files of a repository that lies outside it have absolute ones.

use std::{
    ffi::OsStr,
    io,
    path::{Component, Path, PathBuf},
};

use bstr::{ByteSlice, ByteVec};
use cap_fs_ext::DirExt;
use cap_std::{ambient_authority, fs::Dir};
use longarm_machine::{folder::Folder, git::Layout};

pub struct Location {
    pub folder: Folder,
    /// The real path of the allowed folder that gives it its level. A worktree's repository lies there.
    pub allowed: PathBuf,
}

impl Location {
    pub(crate) fn real(&self, path: &Path) -> PathBuf {
        self.folder.path().join(path)
    }

    /// The open folder that holds `path`, and its name there.
    pub(crate) fn open_parent<'a>(&self, path: &'a Path) -> io::Result<(Dir, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let start = match parent.ancestors().last().filter(|_| parent.is_absolute()) {
            Some(top) => Dir::open_ambient_dir(top, ambient_authority())?,
            None => self.folder.handle().try_clone()?,
        };
        let mut names = parent.components().filter(|name| matches!(name, Component::Normal(_)));
        Ok((names.try_fold(start, |dir, name| dir.open_dir_nofollow(name))?, name))
    }

    /// The folders of the repository whose top is the real path `top`, if Longarm may use them.
    pub(crate) fn layout_at(&self, top: &Path) -> Option<Layout> {
        let is_allowed =
            |path: &Path| path.starts_with(self.folder.root()) || path.starts_with(&self.allowed);
        Layout::at(top, is_allowed).filter(|_| top.starts_with(self.folder.root()))
    }
}

/// Whether the error says that a path, or a folder on the way to it, is no longer there.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub fn to_bytes(path: &Path) -> Vec<u8> {
    Vec::from_path_lossy(path).into_owned()
}

pub fn from_bytes(bytes: &[u8]) -> PathBuf {
    bytes.to_path_lossy().into_owned()
}
