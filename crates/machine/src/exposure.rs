//! The folders that sandboxes and file tools write, or once wrote, with nobody asked. Longarm takes no program from
//! them, and believes no link in them.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use parking_lot::RwLock;

use crate::{environment, protected};

static FOLDERS: RwLock<BTreeSet<PathBuf>> = RwLock::new(BTreeSet::new());

/// Takes real paths.
pub fn add(folders: impl IntoIterator<Item = PathBuf>) {
    let mut known = FOLDERS.write();
    let before = known.len();
    known.extend(folders);
    if known.len() > before {
        drop(known);
        environment::sort_search_paths();
    }
}

/// The outermost exposed folder that holds `path`, by its names alone.
pub(crate) fn folder_of(path: &Path) -> Option<PathBuf> {
    let is_open = |folder: &&PathBuf| {
        path.starts_with(folder) && !path.ancestors().any(|inner| is_kept_from(folder, inner))
    };
    FOLDERS.read().iter().find(is_open).cloned()
}

/// The same for the first step on the way to `path` that is exposed, with links followed.
pub(crate) fn folder_on_the_way_to(path: &Path) -> Option<PathBuf> {
    let way = protected::way_to(path);
    way.iter().find_map(|step| folder_of(step))
}

/// Whether `inner` is a folder that stays read-only although `outer`, around it, is written: one of the system's, or
/// one of those in the home folder that hold programs and their settings.
pub(crate) fn is_kept_from(outer: &Path, inner: &Path) -> bool {
    let is_in_home = || inner.parent() == protected::home() && is_meant_to_be_kept(inner) && inner.is_dir();
    let is_systems = || protected::SYSTEM_FOLDERS.iter().any(|folder| inner == Path::new(folder));
    inner != outer && inner.starts_with(outer) && (is_in_home() || is_systems())
}

/// Whether it lies in one of those folders of the home folder, present or not.
pub(crate) fn is_meant_to_be_kept(path: &Path) -> bool {
    let first = protected::home().and_then(|home| path.strip_prefix(home).ok()?.iter().next());
    first.is_some_and(|name| name == "bin" || name.as_encoded_bytes().starts_with(b".") && name != ".git")
}
