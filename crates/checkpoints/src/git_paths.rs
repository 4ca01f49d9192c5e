//! What the files in a repository's own folder mean.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use bstr::ByteSlice;

/// Beside the branch, these say where a working tree stands.
const POSITION: [&str; 15] = [
    "HEAD",
    "index",
    "AUTO_MERGE",
    "CHERRY_PICK_HEAD",
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "REBASE_HEAD",
    "REVERT_HEAD",
    "rebase-apply",
    "rebase-merge",
    "sequencer",
    "refs/stash",
    "logs/refs/stash",
    "reftable",
];

/// The `.git` that a path of the workspace is or lies in.
pub fn git_folder_of(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|outer| outer.file_name().is_some_and(|name| name == ".git")).last()
}

/// Takes a path below `.git`.
pub fn is_position(path: &Path) -> bool {
    POSITION.iter().any(|name| path.starts_with(name))
}

/// Whether it holds history, which is large and only grows.
pub fn is_history(path: &Path) -> bool {
    let below = git_folder_of(path).and_then(|git| path.strip_prefix(git).ok());
    below.is_some_and(|below| below.iter().any(|name| name == "objects"))
}

/// Such a file is some running git's, and must never come back.
pub fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock") && git_folder_of(path).is_some()
}

/// The branch's file that the content of `HEAD` names.
pub fn branch_in(head: &[u8]) -> Option<PathBuf> {
    let branch = head.strip_prefix(b"ref: ")?.trim_ascii_end().to_path().ok()?;
    let is_plain = branch.components().all(|name| matches!(name, Component::Normal(_)));
    (is_plain && branch.starts_with("refs/heads")).then(|| branch.to_owned())
}

/// The branches and tags in the content of `packed-refs`, each with the id that it names.
pub fn packed_refs(content: &[u8]) -> BTreeMap<PathBuf, Vec<u8>> {
    let named = content.lines().filter_map(|line| line.split_once_str(" "));
    named
        .map(|(id, name)| (name.to_path_lossy().into_owned(), id.to_vec()))
        .filter(|(name, _)| is_ref(name))
        .collect()
}

/// Whether a path below `.git` is a branch's or a tag's.
pub fn is_ref(path: &Path) -> bool {
    path.starts_with("refs/heads") || path.starts_with("refs/tags")
}
