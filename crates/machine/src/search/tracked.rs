//! What git tracks, which no rule of git's can ignore.

use std::{
    collections::HashSet,
    io::Read,
    panic::catch_unwind,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::UNIX_EPOCH,
};

use cap_std::{ambient_authority, fs::Dir};
use gix_index::{State, decode::Options, hash::Kind};

use crate::{files::content::MEGABYTE, folder::open_regular, git::layout::Layout};

const LARGEST_INDEX: u64 = 512 * MEGABYTE;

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
        let Ok(inside) = real.strip_prefix(&self.top) else { return false };
        let path = Vec::from_iter(inside.iter().map(|name| name.as_encoded_bytes())).join(&b'/');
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
    let config = read(&layout.common, "config").unwrap_or_default();
    let is_sha256 = String::from_utf8_lossy(&config)
        .lines()
        .any(|line| line.replace(char::is_whitespace, "").eq_ignore_ascii_case("objectformat=sha256"));
    let decode = |name: &str| {
        let options = Options { alloc_limit_bytes: Some(LARGEST_INDEX as usize), ..Options::default() };
        let hash = if is_sha256 { Kind::Sha256 } else { Kind::Sha1 };
        Some(State::from_bytes(&read(&layout.own, name)?, UNIX_EPOCH.into(), hash, options).ok()?.0)
    };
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
