//! What each file in a repository's own folder is for, and how much of it is harmless.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_validate::path::component;

use crate::{environment::listed, git::parse_index};

/// Git reads these only as ids, names and messages.
const RECORDS: &str = "
    ORIG_HEAD FETCH_HEAD AUTO_MERGE MERGE_* CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD SQUASH_MSG COMMIT_EDITMSG
    TAG_EDITMSG NOTES_EDITMSG EDIT_DESCRIPTION BISECT_* description locked rr-cache rebase-merge rebase-apply sequencer";

/// Large, or of use only to a running git.
const PASSED_OVER: &str = "objects lfs annex modules gc.pid gc.log fsmonitor--daemon* tmp_*";

const STRATEGIES: &str = "ort recursive resolve octopus ours subtree";

/// The log of this name keeps what a sandbox took off a branch, for as long as git keeps any lost commit.
pub(crate) const DROPPED: &str = "DROPPED_HEAD";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    PassedOver,
    Ref,
    PackedRefs,
    Head,
    Log,
    Index,
    Config,
    Shallow,
    /// It leads from a worktree's own folder to its files, or to its repository.
    Pointer,
    Record,
    /// It runs, or sends git to other files.
    Launcher,
    Unknown,
}

/// Takes a path below `worktrees/NAME` to that folder, and the rest.
pub(crate) fn split_worktree(path: &Path) -> (PathBuf, &Path) {
    let mut names = path.iter();
    match (names.next(), names.next()) {
        (Some(first), Some(name)) if first == "worktrees" && names.as_path() != "" => {
            (Path::new(first).join(name), names.as_path())
        }
        _ => (PathBuf::new(), path),
    }
}

/// Takes a path below the repository's folder.
pub(crate) fn part_of(path: &Path) -> Part {
    let (worktree, path) = split_worktree(path);
    let text = path.to_string_lossy();
    let first = text.split('/').next().unwrap_or_default();
    match &*text {
        "objects/info/alternates" => Part::Launcher,
        _ if text.ends_with(".lock") || listed(PASSED_OVER, first) => Part::PassedOver,
        "HEAD" => Part::Head,
        "packed-refs" => Part::PackedRefs,
        "config" | "config.worktree" => Part::Config,
        "shallow" => Part::Shallow,
        "commondir" | "gitdir" if worktree != Path::new("") => Part::Pointer,
        "commondir" | "info/grafts" => Part::Launcher,
        "info/sparse-checkout" => Part::Record,
        _ if text == "index" || text.starts_with("sharedindex.") => Part::Index,
        _ if first == "refs" => Part::Ref,
        _ if first == "logs" && !path.ends_with(DROPPED) => Part::Log,
        _ if first == "hooks" && !text.ends_with(".sample") || ["remotes", "branches"].contains(&first) => {
            Part::Launcher
        }
        _ if listed(RECORDS, first) => Part::Record,
        _ => Part::Unknown,
    }
}

/// Whether [`harmless_record`] could ever take something out of this file.
pub(crate) fn can_instruct(path: &Path) -> bool {
    ["git-rebase-todo", "strategy", "opts", "apply-opt"].iter().any(|name| path.ends_with(name))
}

/// A [`Part::Record`] without the lines that would run something, unless the owner's version has them too.
pub(crate) fn harmless_record(path: &Path, content: &[u8], owners: &[u8]) -> Vec<u8> {
    let is_strategy = |name: &[u8]| listed(STRATEGIES, &name.trim_ascii().to_str_lossy());
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_harmless = |line: &[u8]| match name {
        _ if line.trim_ascii().is_empty() => true,
        "git-rebase-todo" => !line.trim_ascii().starts_with(b"exec") && !line.trim_ascii().starts_with(b"x"),
        "strategy" => is_strategy(line),
        "opts" => {
            !line.to_ascii_lowercase().contains_str("strategy")
                || line.trim_ascii().strip_prefix(b"strategy =").is_some_and(is_strategy)
                || line.trim_ascii().starts_with(b"strategy-option =")
        }
        "apply-opt" => false,
        _ => true,
    };
    let is_kept =
        |line: &&[u8]| is_harmless(line) || owners.lines_with_terminator().any(|known| known == *line);
    content.lines_with_terminator().filter(is_kept).flatten().copied().collect()
}

/// Git checks a path when it is staged, and believes it from then on.
pub(crate) fn is_harmless_index(content: &[u8]) -> bool {
    let options = component::Options { protect_windows: false, protect_hfs: true, protect_ntfs: true };
    let is_plain =
        |name: &[u8]| !matches!(name, b"." | b"..") && component(name.as_bstr(), None, options).is_ok();
    // A split index has entries with no name, and a sparse one has folders.
    let is_inside =
        |path: &[u8]| path.is_empty() || path.strip_suffix(b"/").unwrap_or(path).split_str("/").all(is_plain);
    parse_index(content)
        .is_some_and(|index| index.entries().iter().all(|entry| is_inside(entry.path(&index))))
}
