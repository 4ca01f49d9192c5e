//! The file that is about to be replaced.

use std::{fs::File, io};

use cap_fs_ext::MetadataExt;
use cap_std::fs::{Metadata, OpenOptions};

use crate::folder::Place;

pub(super) struct Original {
    /// Open for reading.
    pub file: File,
    metadata: Metadata,
}

impl Original {
    /// Fails unless this user could write to it. A rename would ask only for the right to change its folder.
    pub fn open(place: &Place) -> io::Result<Option<Self>> {
        match Self::open_present(place) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn open_present(place: &Place) -> io::Result<Self> {
        let (dir, name) = place.entry()?;
        match dir.symlink_metadata(name)? {
            found if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            // Any link but a sandbox's stand-in has been followed.
            found if found.is_symlink() => return Err(io::ErrorKind::NotFound.into()),
            _ => {}
        }
        let file = place.open_file(OpenOptions::new().read(true))?;
        let metadata = Metadata::from_file(&file)?;
        if metadata.permissions().readonly() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is marked read-only"));
        }
        // Opening it for writing would wake the programs that watch it. Windows is asked when it is written.
        #[cfg(unix)]
        rustix::fs::accessat(dir, name, rustix::fs::Access::WRITE_OK, rustix::fs::AtFlags::EACCESS)?;
        Ok(Self { file, metadata })
    }

    /// How many hard links it has.
    pub fn names(&self) -> u64 {
        self.metadata.nlink()
    }

    pub fn is(&self, other: &Metadata) -> bool {
        (self.metadata.dev(), self.metadata.ino()) == (other.dev(), other.ino())
    }

    /// Whether `place` still names it, and it has the permissions and as many names as when it was opened.
    pub fn is_at(&self, place: &Place) -> bool {
        place.entry().and_then(|(dir, name)| dir.symlink_metadata(name)).is_ok_and(|now| {
            self.is(&now) && now.nlink() == self.names() && now.permissions() == self.metadata.permissions()
        })
    }
}
