//! A commit, its size and its push, for each tool that makes one.

use std::{fmt, ops::AddAssign};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Committed {
    /// With nothing to commit, the one that is checked out.
    pub commit: Option<String>,
    pub committed: Option<bool>,
    pub files_committed: Option<usize>,
    pub files: Option<Vec<String>>,
    /// New files that look like secrets, and files that git was told not to watch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<String>,
    pub nested_repositories_left_out: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pushed {
    pub pushed: Option<bool>,
    pub remote: Option<String>,
    pub remote_said: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffSize {
    pub files_changed: u64,
    pub insertions: u64,
    pub deletions: u64,
}

impl fmt::Display for DiffSize {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { files_changed, insertions, deletions } = self;
        let files = if *files_changed == 1 { "file" } else { "files" };
        write!(formatter, "{files_changed} {files} changed, +{insertions} -{deletions}")
    }
}

impl AddAssign for DiffSize {
    fn add_assign(&mut self, more: Self) {
        self.files_changed += more.files_changed;
        self.insertions += more.insertions;
        self.deletions += more.deletions;
    }
}
