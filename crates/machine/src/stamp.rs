//! Tells that a file has changed, without reading it.

use std::{
    fs::Metadata,
    path::{Path, PathBuf},
    time::SystemTime,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    /// The inode, and when it last changed. No program can set that time.
    inode: (u64, i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = {
            use std::os::unix::fs::MetadataExt;
            (file.ino(), file.ctime(), file.ctime_nsec())
        };
        #[cfg(not(unix))]
        let inode = (0, 0, 0);
        Self { size: file.len(), modified: file.modified().ok(), inode }
    }

    #[cfg(target_os = "linux")]
    pub fn changed_at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + std::time::Duration::new(self.inode.1.max(0) as u64, self.inode.2 as u32)
    }

    /// Whether the next change could get the same stamp, since the clock of files moves in steps.
    #[cfg(target_os = "linux")]
    pub fn is_fresh(&self) -> bool {
        self.changed_at().elapsed().is_ok_and(|age| age.as_millis() < 20)
    }

    fn at(path: &Path) -> Option<Self> {
        let entry = path.symlink_metadata().ok()?;
        Some(Self::of(&entry.is_symlink().then(|| path.metadata().ok()).flatten().unwrap_or(entry)))
    }
}

/// The files, present or not, from which something was worked out.
#[derive(Clone, Default)]
pub(crate) struct Inputs(Vec<(PathBuf, Option<Stamp>)>);

impl Inputs {
    /// Call it before reading the file.
    pub fn note(&mut self, path: &Path) {
        if !self.0.iter().any(|(known, _)| known == path) {
            self.0.push((path.to_owned(), Stamp::at(path)));
        }
    }

    pub fn include(&mut self, other: &Self) {
        let new = other.0.iter().filter(|input| !self.0.contains(input)).cloned().collect::<Vec<_>>();
        self.0.extend(new);
    }

    pub fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::at(path) == *stamp)
    }
}
