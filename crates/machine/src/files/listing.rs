//! What a folder holds.

use std::{ffi::OsString, io};

use cap_std::fs::Dir;
use longarm_protocol::{budget, tools::FolderEntry};

use super::{Kind, Listing, Range};

/// What the keys and punctuation of an entry weigh.
const ENTRY_WEIGHT: usize = 120;

pub(super) fn list(dir: &Dir, range: Range) -> io::Result<Listing> {
    let all = sorted_entries(dir)?;
    let total_entries = all.len();
    let mut spent = 0;
    let entries: Vec<_> = (all.into_iter())
        .skip(usize::try_from(range.first - 1).unwrap_or(usize::MAX))
        .take(usize::try_from(range.count).unwrap_or(usize::MAX))
        .map(|(name, kind)| FolderEntry {
            size: (kind == Kind::File)
                .then(|| dir.symlink_metadata(&name).ok())
                .flatten()
                .map(|file| file.len()),
            name: name.to_string_lossy().into_owned(),
            kind,
        })
        .take_while(|entry| {
            spent += budget::weight(&entry.name) + ENTRY_WEIGHT;
            spent <= range.room
        })
        .collect();
    let next = range.first + entries.len() as u64;
    Ok(Listing {
        entries,
        total_entries,
        cursor: (next <= total_entries as u64).then(|| Range::cursor(next, 0)),
    })
}

/// Leaves out sockets, pipes and devices, which no tool can use.
pub(crate) fn sorted_entries(dir: &Dir) -> io::Result<Vec<(OsString, Kind)>> {
    let mut entries = Vec::new();
    for entry in dir.entries()? {
        let entry = entry?;
        let kind_of = |kind: cap_std::fs::FileType| {
            let kinds = [
                (kind.is_file(), Kind::File),
                (kind.is_dir(), Kind::Folder),
                (kind.is_symlink(), Kind::Link),
            ];
            kinds.into_iter().find_map(|(is, kind)| is.then_some(kind))
        };
        // Some file systems list names without their kinds.
        let kind = kind_of(entry.file_type()?).or_else(|| kind_of(entry.metadata().ok()?.file_type()));
        entries.extend(kind.map(|kind| (entry.file_name(), kind)));
    }
    entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}
