//! What is known of one path. These types are stored: add variants at the end, and change no field.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cap_std::fs::{Metadata, Permissions};
use serde::{Deserialize, Serialize};

/// In bytes. A larger file is not kept.
pub const LARGEST_FILE: u64 = 100 << 20;

pub type ChunkId = [u8; 32];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub state: State,
    pub stamp: Stamp,
    /// It was read so long after its last change that any further change must alter its stamp.
    pub is_settled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    File {
        mode: u32,
        content: Content,
    },
    Link {
        target: Vec<u8>,
    },
    Folder {
        mode: u32,
    },
    /// Nothing inside it is looked at.
    IgnoredFolder,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    Chunks(Vec<ChunkId>),
    /// It will be copied in the background. Until then git may have it, as this blob.
    Deferred {
        blob: Option<Vec<u8>>,
    },
    NotKept(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    TooLarge,
    NoRoom,
    Unreadable,
    NotYetCopied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    /// Each in nanoseconds from 1970. No program can set `changed`.
    pub modified: i128,
    pub changed: i128,
}

/// A path at the start and at the end of a stretch of the log.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Entry {
    pub fn new(state: State, metadata: &Metadata) -> Self {
        let stamp = Stamp::of(metadata);
        // Some file systems count in steps of two seconds, and the others in the kernel's ticks.
        let tick = Duration::from_millis(if stamp.changed % SECOND == 0 { 2_100 } else { 20 });
        Self { state, stamp, is_settled: stamp.changed < nanoseconds(SystemTime::now() - tick) }
    }

    pub fn content(&self) -> Option<&Content> {
        if let State::File { content, .. } = &self.state { Some(content) } else { None }
    }

    pub fn chunks(&self) -> Option<&[ChunkId]> {
        if let Content::Chunks(chunks) = self.content()? { Some(chunks) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.state, State::Folder { .. })
    }

    /// Why it could not be made again, if so.
    pub fn why_not_kept(&self) -> Option<&'static str> {
        Some(match (&self.state, self.content()) {
            (State::IgnoredFolder, _) => "ignored folder",
            (_, Some(Content::NotKept(Reason::TooLarge))) => "over 100 MB",
            (_, Some(Content::NotKept(Reason::NoRoom))) => "no room for a copy",
            (_, Some(Content::NotKept(Reason::Unreadable))) => "unreadable",
            (_, Some(Content::NotKept(Reason::NotYetCopied) | Content::Deferred { .. })) => "not yet copied",
            _ => return None,
        })
    }
}

/// Whether a path holds the same in both. Where a content is not kept, only the stamps can tell.
pub fn is_same(one: Option<&Entry>, other: Option<&Entry>) -> bool {
    let (Some(one), Some(other)) = (one, other) else { return one.is_none() && other.is_none() };
    let lacks_content = |entry: &Entry| entry.content().is_some() && entry.chunks().is_none();
    if lacks_content(one) || lacks_content(other) {
        one.stamp == other.stamp
    } else {
        one.state == other.state
    }
}

impl Change {
    pub fn is_real(&self) -> bool {
        !is_same(self.before.as_ref(), self.after.as_ref())
    }

    pub fn sides(&self) -> impl Iterator<Item = &Entry> {
        self.before.iter().chain(&self.after)
    }
}

pub const SECOND: i128 = 1_000_000_000;

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, |time| nanoseconds(time.into_std()));
        #[cfg(unix)]
        let changed = {
            use cap_std::fs::MetadataExt;
            i128::from(metadata.ctime()) * SECOND + i128::from(metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let changed = modified;
        Self { inode: cap_fs_ext::MetadataExt::ino(metadata), size: metadata.len(), modified, changed }
    }
}

pub fn nanoseconds(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

#[cfg(unix)]
pub fn mode_of(metadata: &Metadata) -> u32 {
    cap_std::fs::MetadataExt::mode(metadata) & 0o7777
}

#[cfg(not(unix))]
pub fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() { 0o555 } else { 0o755 }
}

pub fn with_mode(metadata: &Metadata, mode: u32) -> Permissions {
    let mut permissions = metadata.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    #[cfg(unix)]
    cap_std::fs::PermissionsExt::set_mode(&mut permissions, mode);
    permissions
}
