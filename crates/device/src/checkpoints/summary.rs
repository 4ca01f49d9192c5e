//! A task's changes, in few enough words for its result.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use longarm_checkpoints::Summary;
use longarm_protocol::{budget, tools::Changes};

const CHANGED_WEIGHT: usize = 2_400;
const NOT_KEPT_WEIGHT: usize = 1_000;

/// Where a task may have changed something. That decides which ignored folders its result must name.
pub enum Reach {
    Anywhere,
    /// Relative to the workspace.
    File(PathBuf),
    KeptFiles,
    /// Only what lies outside this subfolder counts.
    Beside(PathBuf),
}

pub(super) fn of(mut summary: Summary, ignored: &BTreeSet<PathBuf>, reach: &Reach) -> Changes {
    if let Reach::Beside(subfolder) = reach {
        summary.changed.retain(|path| !path.starts_with(subfolder));
    }
    let is_reached = |folder: &&PathBuf| match reach {
        // There is one in each package, and Python makes them again.
        Reach::Anywhere => !folder.ends_with("__pycache__"),
        Reach::File(path) => path.starts_with(folder),
        Reach::KeptFiles | Reach::Beside(_) => false,
    };
    let is_named = |folder: &PathBuf| summary.not_kept.iter().any(|(path, _)| path == folder);
    let mut unseen: Vec<_> = ignored.iter().filter(is_reached).filter(|folder| !is_named(folder)).collect();
    unseen.sort_by_key(|folder| folder.iter().count());
    let unseen = unseen.into_iter().map(|folder| with_reason(&folder.join(""), "ignored folder"));
    let not_kept = summary.not_kept.iter().map(|(path, why)| with_reason(path, why));

    let mut changed: Vec<_> = summary.changed.iter().map(|path| path.display().to_string()).collect();
    let fitting = budget::count_within(&changed, CHANGED_WEIGHT);
    let more_changed_files = (fitting < changed.len()).then_some(true);
    changed.truncate(fitting);
    Changes {
        changed_files: Some(changed),
        more_changed_files,
        not_undoable: budget::fitted(not_kept.chain(unseen), NOT_KEPT_WEIGHT),
        overlapped: None,
    }
}

pub fn with_reason(path: &Path, why: &str) -> String {
    format!("{} ({why})", path.display())
}
