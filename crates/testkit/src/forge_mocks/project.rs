//! What a mock holds, whichever service it plays.

use std::path::PathBuf;

use serde_json::Value;

use crate::git::git;

pub(super) const PROJECT_ID: u64 = 1;
const FORK_ID: u64 = 2;

#[derive(Default)]
pub struct Project {
    /// The bare repository.
    pub repository: PathBuf,
    /// Each one's number is its position, from 1.
    pub requests: Vec<Request>,
    pub checks: Vec<Check>,
    /// Commits whose workflow or pipeline has yet to make its jobs.
    pub queued: Vec<String>,
    /// The reason for which every merge is refused.
    pub protection: Option<String>,
    /// Refuses the next merge, though the request looks ready.
    pub is_about_to_check: bool,
    pub is_login_revoked: bool,
    pub(super) url: String,
}

#[derive(Clone, Default)]
pub struct Request {
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub is_from_fork: bool,
    pub comments: Vec<LineComment>,
    pub approved_by: Vec<String>,
    /// For GitLab: the commit that its pipeline runs on, if that is a trial merge.
    pub trial_merge: Option<String>,
    /// The head that was merged, and the resulting commit.
    pub merged: Option<(String, String)>,
    /// The body of the call that merged it.
    pub merged_by: Value,
}

#[derive(Clone)]
pub struct LineComment {
    pub path: String,
    pub line: u64,
    pub text: String,
}

/// A finished job.
pub struct Check {
    pub commit: String,
    pub name: String,
    /// A job that has one has failed.
    pub failed_log: Option<String>,
}

pub(super) enum Unmerged {
    HeadMoved,
    Protected(String),
}

impl Request {
    pub(super) fn source_id(&self) -> u64 {
        if self.is_from_fork { FORK_ID } else { PROJECT_ID }
    }
}

impl Project {
    pub(super) fn new(repository: PathBuf, url: String) -> Self {
        Self { repository, url, ..Self::default() }
    }

    pub fn add_check(&mut self, commit: &str, name: &str, failed_log: Option<&str>) {
        self.checks.push(Check {
            commit: commit.into(),
            name: name.into(),
            failed_log: failed_log.map(Into::into),
        });
    }

    pub(super) fn checks_of(&self, commit: &str) -> impl Iterator<Item = (usize, &Check)> {
        self.checks.iter().enumerate().filter(move |(_, check)| check.commit == commit)
    }

    pub(super) fn log_of(&self, job: &str) -> Option<String> {
        self.checks.get(job.parse::<usize>().ok()?)?.failed_log.clone()
    }

    pub(super) fn index_of(&self, number: &str) -> Option<usize> {
        number.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < self.requests.len())
    }

    pub(super) fn head_of(&self, request: &Request) -> String {
        let of_branch = || git(&self.repository, &format!("rev-parse refs/heads/{}", request.branch));
        request.merged.clone().map_or_else(of_branch, |(head, _)| head)
    }

    /// Gives its index, unless the branch has an open one.
    pub(super) fn open(&mut self, new: Request) -> Option<usize> {
        let is_same = |it: &Request| it.branch == new.branch && !it.is_from_fork && it.merged.is_none();
        if self.requests.iter().any(is_same) {
            return None;
        }
        self.requests.push(new);
        Some(self.requests.len() - 1)
    }

    /// Makes a real merge commit, whichever method the call names.
    pub(super) fn merge(&mut self, index: usize, call: &Value) -> Result<String, Unmerged> {
        let (head, base) = (self.head_of(&self.requests[index]), &self.requests[index].base);
        if call["sha"] != head {
            return Err(Unmerged::HeadMoved);
        }
        if std::mem::take(&mut self.is_about_to_check) {
            return Err(Unmerged::Protected("Try again later".into()));
        }
        if let Some(reason) = &self.protection {
            return Err(Unmerged::Protected(reason.clone()));
        }
        let tree = git(&self.repository, &format!("merge-tree --write-tree {base} {head}"));
        let result = git(&self.repository, &format!("commit-tree -m Merge -p {base} -p {head} {tree}"));
        git(&self.repository, &format!("update-ref refs/heads/{base} {result}"));
        self.requests[index].merged = Some((head, result.clone()));
        self.requests[index].merged_by = call.clone();
        Ok(result)
    }
}
