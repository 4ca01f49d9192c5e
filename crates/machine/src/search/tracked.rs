//! What git tracks, which no rule of git's can ignore.

use std::{
    collections::HashSet,
    io::Read,
    panic::catch_unwind,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use cap_std::{ambient_authority, fs::Dir};
use gix_index::State;

use crate::{
    folder::open_regular,
    git::{LARGEST_INDEX, Layout, name_in_index, parse_index},
};

pub(super) struct Tracked {
    top: PathBuf,
    /// The index, and its shared part if it is split. They are read only once something is ignored.
    parts: OnceLock<Vec<State>>,
}

impl Tracked {
    /// In the working tree whose top is `top`.
    pub fn at(top: &Path) -> Self {
        Self { top: top.to_owned(), parts: OnceLock::new() }
    }

    /// Whether this is a tracked file, a submodule, or a folder that holds either.
    pub fn has(&self, real: &Path) -> bool {
        let Some(path) = name_in_index(&self.top, real) else { return false };
        let path = path.as_slice().into();
        // An index that cannot be read, or that its reader trips over, tracks nothing.
        let top = &self.top;
        let parts =
            self.parts.get_or_init(|| catch_unwind(|| read_index(top)).ok().flatten().unwrap_or_default());
        parts.iter().any(|part| part.entry_index_by_path(path).is_ok() || part.path_is_directory(path))
    }
}

fn read_index(top: &Path) -> Option<Vec<State>> {
    // Nothing from the index is shown, so it may lie outside the allowed folder.
    let layout = Layout::at(top, |_| true)?;
    let decode = |name: &str| parse_index(&read(&layout.own, name)?);
    let index = decode("index")?;
    let shared = index.link().and_then(|link| {
        let mut shared = decode(&format!("sharedindex.{}", link.shared_index_checksum))?;
        let mut deleted = HashSet::new();
        if let Some(bitmaps) = &link.bitmaps {
            let count = shared.entries().len();
            let _ =
                bitmaps.delete.for_each_set_bit(|entry| (entry < count).then(|| _ = deleted.insert(entry)));
        }
        shared.remove_entries(|entry, _, _| deleted.contains(&entry));
        Some(shared)
    });
    Some(shared.into_iter().chain([index]).collect())
}

/// Not through `gix_index::File`, which would wait for ever on a pipe, and maps a file that may be cut meanwhile.
fn read(folder: &Path, name: &str) -> Option<Vec<u8>> {
    let (file, _) =
        open_regular(&Dir::open_ambient_dir(folder, ambient_authority()).ok()?, name.as_ref()).ok()?;
    let mut bytes = Vec::new();
    file.take(LARGEST_INDEX).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
