//! A short name for the state of a file, by which a write can tell that it has changed since a read.

use std::fs::{File, Metadata};

use longarm_protocol::Result;
use twox_hash::XxHash3_64;

use super::content::{self, MEGABYTE};
use crate::folder::explain;

/// A larger file is known by its metadata, so that a page of it does not cost a pass over all of it.
pub(super) const LARGEST_HASHED: u64 = MEGABYTE;

pub(super) fn of_file(path: &str, file: &File) -> Result<String> {
    let metadata = file.metadata().map_err(|error| explain(path.as_ref(), &error))?;
    if metadata.len() > LARGEST_HASHED {
        return Ok(of_metadata(&metadata));
    }
    content::read_start(path, file, metadata.len()).map(|bytes| of_bytes(&bytes))
}

/// The letter keeps hosts from taking it for a number.
pub(super) fn of_bytes(bytes: &[u8]) -> String {
    format!("v{:016x}", XxHash3_64::oneshot(bytes))
}

pub(crate) fn of_metadata(metadata: &Metadata) -> String {
    // Unlike the time of modification, no program can set these back.
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let changed = metadata.created().ok();
    of_bytes(format!("{:?}", (metadata.len(), metadata.modified().ok(), changed)).as_bytes())
}
