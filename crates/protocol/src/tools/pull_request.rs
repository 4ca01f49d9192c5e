//! A pull request, its checks and its reviews, alike on every service.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequestLink {
    /// Without one, `url` is the page that creates the request.
    pub number: Option<u64>,
    pub url: String,
    pub created: Option<bool>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    pub state: RequestState,
    pub title: String,
    pub base: String,
    /// Its head on the service.
    pub commit: String,
    pub checks: Option<Checks>,
    pub comments: Option<Vec<ReviewComment>>,
    pub comments_left_out: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestState {
    #[default]
    Open,
    Draft,
    Merged,
    Closed,
}

impl RequestState {
    /// A draft is open too.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Open | Self::Draft)
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// Of all runs, including those left out. Never `skipped`.
    pub state: CheckState,
    pub runs: Vec<CheckRun>,
    pub runs_left_out: Option<usize>,
    /// The end of the log of the first failed run that has one.
    pub failed_log: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckRun {
    pub name: String,
    pub state: CheckState,
    pub url: Option<String>,
    pub description: Option<String>,
}

/// Ordered by how much each matters to the reader, most first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Failed,
    Pending,
    Passed,
    /// Did not run, or counts neither way.
    Skipped,
    #[default]
    None,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewComment {
    pub author: String,
    pub text: String,
    pub path: Option<String>,
    pub line: Option<u64>,
    /// `approved` or `changes_requested`.
    pub verdict: Option<String>,
}
