//! Reads the bytes of git's index, which a task may have damaged.

use std::{ffi::OsStr, panic::catch_unwind, path::Path, time::UNIX_EPOCH};

use gix_index::{State, decode::Options, hash::Kind};

pub const LARGEST_INDEX: u64 = 512 << 20;

pub fn parse_index(bytes: &[u8]) -> Option<State> {
    let options = Options {
        thread_limit: Some(1),
        alloc_limit_bytes: Some(LARGEST_INDEX as usize),
        ..Options::default()
    };
    let parse =
        |hash| catch_unwind(|| State::from_bytes(bytes, UNIX_EPOCH.into(), hash, options).ok()).ok()?;
    // The file does not say which hash it uses.
    [Kind::Sha1, Kind::Sha256].into_iter().find_map(parse).map(|(index, _)| index)
}

/// How the index of the working tree at `top` spells a path inside it.
pub fn name_in_index(top: &Path, real: &Path) -> Option<Vec<u8>> {
    Some(Vec::from_iter(real.strip_prefix(top).ok()?.iter().map(OsStr::as_encoded_bytes)).join(&b'/'))
}
