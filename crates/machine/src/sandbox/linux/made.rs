//! Remembers which repositories a sandbox made, also once they have become the owner's.

use std::{fs, path::Path};

use super::mirror::identity;

pub(super) const FOLDER: &str = "made";

/// `ours` is the sandbox's folder in the state.
pub(super) fn note(ours: &Path, git_folder: &Path) {
    let marker = identity(git_folder).map(|identity| ours.join(FOLDER).join(identity));
    if let Some(Err(error)) =
        marker.map(|marker| fs::create_dir_all(ours.join(FOLDER)).and_then(|()| fs::write(marker, "")))
    {
        tracing::warn!(%error, "cannot note that a sandbox made a repository");
    }
}

/// Also for the submodule of such a one.
pub fn has_made(state: &Path, git_folder: &Path) -> bool {
    let markers = state.join("sandbox").join(FOLDER);
    git_folder.ancestors().filter_map(identity).any(|identity| markers.join(identity).exists())
}
