//! What a guarded path holds.

use std::{
    ffi::OsString,
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    folder::open_regular,
    sandbox::linux::disk::{self, Unlocked},
    stamp::Stamp,
};

/// An index can be this large. Settings never are.
const LARGEST: u64 = 32 << 20;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::sandbox) enum Version {
    File {
        content: Arc<[u8]>,
        mode: u32,
    },
    Link(OsString),
    /// Too large, or closed to us. It is known by its inode and the time of its last change.
    Unread(u64, i64, i64),
}

impl Version {
    /// `None` unless it is a file or a link.
    pub fn read(path: &Path) -> Option<(Self, Stamp)> {
        let found = std::fs::File::from(disk::locate(path).ok()?).metadata().ok()?;
        let (dir, name) = disk::open_parent(path).ok()?;
        let version = if found.is_symlink() {
            Self::Link(dir.read_link_contents(name).ok()?.into())
        } else if let Ok((content, file)) =
            disk::read(&dir, Some(name).filter(|_| found.is_file())?.as_ref(), LARGEST)
        {
            Self::File { content: content.into(), mode: file.mode() & 0o777 }
        } else {
            Self::Unread(found.ino(), found.ctime(), found.ctime_nsec())
        };
        Some((version, Stamp::of(&found)))
    }

    pub fn content(&self) -> Option<&[u8]> {
        match self {
            Self::File { content, .. } => Some(content),
            _ => None,
        }
    }

    /// The mode counts only as far as it decides whether the file runs.
    pub fn acts_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File { content, mode }, Self::File { content: others, mode: other_mode }) => {
                content == others && mode & 0o100 == other_mode & 0o100
            }
            _ => self == other,
        }
    }

    /// Puts it at a real path in one step. `unread` is where such a file's bytes are.
    pub fn write(&self, path: &Path, unread: Option<&Path>) -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let (present, dir) = folder
            .ancestors()
            .find_map(|it| Some((it, disk::open_folder(it).ok()?)))
            .ok_or(io::ErrorKind::NotFound)?;
        let _unlocked = Unlocked::new(&dir, 0o700);
        dir.create_dir_all(folder.strip_prefix(present).unwrap_or(folder))?;
        let (dir, name) = disk::open_parent(path)?;
        let (place, drafts) = (disk::path_to(&dir), tempfile::Builder::new());
        let draft = match (self, unread) {
            (Self::Link(target), _) => {
                drafts.make_in(&place, |at| std::os::unix::fs::symlink(target, at))?.into_temp_path()
            }
            (Self::File { content, mode }, _) => {
                let mut draft = drafts.tempfile_in(&place)?;
                draft.write_all(content)?;
                draft.as_file().set_permissions(Permissions::from_mode(*mode))?;
                draft.into_temp_path()
            }
            (Self::Unread(..), Some(source)) => {
                let (mut draft, (dir, name)) = (drafts.tempfile_in(&place)?, disk::open_parent(source)?);
                let (mut file, found) = open_regular(&dir, name)?;
                io::copy(&mut file, draft.as_file_mut())?;
                draft.as_file().set_permissions(found.permissions())?;
                draft.into_temp_path()
            }
            (Self::Unread(..), None) => return Ok(()),
        };
        Ok(draft.persist(place.join(name))?)
    }
}
