//! Finds the other names of a file. No system keeps a list of them, so this takes a walk.

use std::{collections::VecDeque, path::PathBuf};

use super::original::Original;
use crate::{
    files::{Kind, listing::sorted_entries},
    folder::Place,
};

/// The real paths of those in the folder. One that is refused or cannot be seen counts as outside.
pub(super) fn other_names(place: &Place, file: &Original) -> Vec<PathBuf> {
    let folder = place.folder;
    let (mut found, mut ahead) = (Vec::new(), VecDeque::from([folder.path().to_owned()]));
    while found.len() as u64 + 1 < file.names()
        && let Some(parent) = ahead.pop_front()
    {
        let Ok(dir) = folder.locate(&parent).and_then(|parent| parent.open_folder()) else { continue };
        for (name, kind) in sorted_entries(&dir).unwrap_or_default() {
            let real = parent.join(&name);
            let is_same_file = || dir.symlink_metadata(&name).is_ok_and(|other| file.is(&other));
            match kind {
                Kind::Folder => ahead.push_back(real),
                Kind::File if is_same_file() && real != place.real && !folder.refuses(&real) => {
                    found.push(real)
                }
                _ => {}
            }
        }
    }
    found
}
