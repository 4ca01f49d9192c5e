//! Gives a file a copy of its own if it also has a name outside, as each one from pnpm's or uv's store has.
//! A write would go through to all of its names.

use std::{
    collections::{BTreeMap, HashSet},
    fs::FileTimes,
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::tree::Tree;
use crate::{
    folder::open_regular,
    sandbox::linux::disk::{self, Unlocked},
};

/// Returns the files that a sandbox could change and that could not be copied, each with the cause.
pub(super) fn break_outward(tree: &mut Tree) -> Vec<(PathBuf, io::Error)> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for path in std::mem::take(&mut tree.linked) {
        if let Some(file) = path.symlink_metadata().ok().filter(|file| file.is_file() && file.nlink() > 1) {
            files.entry((file.dev(), file.ino())).or_default().push(path);
        }
    }
    if files.is_empty() {
        return Vec::new();
    }
    let names_inside = tree.count_names(&HashSet::from_iter(files.keys().copied()));
    let me = rustix::process::geteuid().as_raw();
    let is_shared = |path: &Path, inside: u64| {
        path.symlink_metadata()
            .is_ok_and(|file| file.nlink() > inside && (file.uid() == me || file.mode() & 0o022 != 0))
    };
    let shared = files
        .into_iter()
        .filter(|(file, paths)| is_shared(&paths[0], names_inside.get(file).copied().unwrap_or(1)));
    let failed =
        shared.flat_map(|(_, paths)| paths).filter_map(|path| Some((replace_with_copy(&path).err()?, path)));
    failed
        .filter(|(error, _)| error.kind() != io::ErrorKind::NotFound)
        .map(|(error, path)| (path, error))
        .collect()
}

/// Where the file system can, the copy shares its blocks.
fn replace_with_copy(path: &Path) -> io::Result<()> {
    let (dir, name) = disk::open_parent(path)?;
    let _unlocked = Unlocked::new(&dir, 0o700);
    let (mut file, found) = open_regular(&dir, name)?;
    let mut copy = tempfile::NamedTempFile::new_in(disk::path_to(&dir))?;
    io::copy(&mut file, copy.as_file_mut())?;
    copy.as_file().set_permissions(found.permissions())?;
    copy.as_file().set_times(FileTimes::new().set_modified(found.modified()?))?;
    Ok(copy.persist(disk::path_to(&dir).join(name)).map(drop)?)
}
