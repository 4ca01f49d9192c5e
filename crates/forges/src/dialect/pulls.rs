//! What Gitea's API has in common with GitHub's, on which it is modelled.

use chrono::{DateTime, Utc};
use longarm_protocol::{
    Result,
    tools::{CheckState, PullRequest, RequestState, ReviewComment},
};
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::{Proposal, Request, Source, short_title};
use crate::{
    address::Address,
    api::Api,
    checks::Run,
    comments::{APPROVED, CHANGES_REQUESTED, Comment},
};

pub struct Pulls {
    pub api: Api,
    /// The repository's path in the API.
    pub root: String,
}

impl Pulls {
    pub fn new(api: Api, address: &Address) -> Self {
        Self { api, root: root_of(address) }
    }

    pub async fn default_branch(&self) -> Result<Option<String>> {
        Ok(self.api.get::<Repository>(&self.root).await?.default_branch)
    }

    /// Asked of the service, since an address still works after its repository was renamed or moved.
    pub async fn repository_of(&self, source: &Source<'_>) -> Result<Repository> {
        self.api.get(&source.fork.as_ref().map_or_else(|| self.root.clone(), root_of)).await
    }

    pub async fn pull(&self, number: u64) -> Result<Pull> {
        self.api.get(&format!("{}/pulls/{number}", self.root)).await
    }

    pub async fn create(&self, source: &Source<'_>, proposal: &Proposal<'_>) -> Result<PullRequest> {
        let &Proposal { base, title, body } = proposal;
        let mut new = NewPull { head: source.branch.into(), head_repo: None, base, title, body };
        if source.fork.is_some() {
            let fork = self.repository_of(source).await?;
            (new.head, new.head_repo) =
                (format!("{}:{}", fork.owner.login, source.branch), Some(fork.full_name));
        }
        let pull: Pull = self.api.send(Method::POST, &format!("{}/pulls", self.root), new).await?;
        Ok(pull.into_request().shown)
    }

    /// The latest status of each context.
    pub async fn statuses(&self, commit: &str) -> Result<Vec<Run>> {
        let path = format!("{}/commits/{commit}/status", self.root);
        let statuses = self.api.list_in(&path, |page: Statuses| page.statuses.unwrap_or_default()).await?;
        let run =
            |it: Status| Run::new(&it.context, state_of(&it.state), it.target_url, it.description.as_deref());
        Ok(statuses.into_iter().map(run).collect())
    }

    /// The reviews, and the comments that are on no line.
    pub async fn reviews_and_comments(&self, number: u64) -> Result<(Vec<Remark>, Vec<Remark>)> {
        let reviews = format!("{}/pulls/{number}/reviews", self.root);
        let comments = format!("{}/issues/{number}/comments", self.root);
        let (mut reviews, comments) =
            tokio::try_join!(self.api.list::<Remark>(&reviews), self.api.list(&comments))?;
        reviews.retain(|review| review.state.as_deref() != Some("PENDING"));
        Ok((reviews, comments))
    }
}

fn root_of(address: &Address) -> String {
    format!("repos/{}", address.owner_and_name())
}

/// Reads a status's state or a run's conclusion. A word that is new to us never counts as passed.
pub fn state_of(word: &str) -> CheckState {
    match word {
        "success" => CheckState::Passed,
        "skipped" | "neutral" | "warning" => CheckState::Skipped,
        "failure" | "error" | "cancelled" | "timed_out" | "startup_failure" | "stale" => CheckState::Failed,
        _ => CheckState::Pending,
    }
}

#[derive(Deserialize)]
pub struct Repository {
    pub id: i64,
    pub owner: User,
    full_name: String,
    default_branch: Option<String>,
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Serialize)]
struct NewPull<'a> {
    head: String,
    /// GitHub needs it where one organisation owns both repositories.
    #[serde(skip_serializing_if = "Option::is_none")]
    head_repo: Option<String>,
    base: &'a str,
    title: &'a str,
    body: &'a str,
}

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    html_url: String,
    state: String,
    title: String,
    #[serde(default)]
    draft: bool,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    pub mergeable: Option<bool>,
    pub head: Side,
    pub base: Side,
}

#[derive(Deserialize)]
pub struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    pub label: Option<String>,
    sha: String,
    repo: Option<Identified>,
}

#[derive(Deserialize)]
struct Identified {
    id: i64,
}

impl Pull {
    pub fn comes_from(&self, repository: &Repository) -> bool {
        self.head.repo.as_ref().is_some_and(|it| it.id == repository.id)
    }

    pub fn into_request(self) -> Request {
        let state = match &*self.state {
            _ if self.merged_at.is_some() => RequestState::Merged,
            "open" if self.draft => RequestState::Draft,
            "open" => RequestState::Open,
            _ => RequestState::Closed,
        };
        let shown = PullRequest {
            number: self.number,
            url: self.html_url,
            state,
            title: short_title(&self.title),
            base: self.base.branch,
            commit: self.head.sha,
            ..PullRequest::default()
        };
        Request { shown, merged_as: self.merge_commit_sha, ..Request::default() }
    }
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    #[serde(alias = "status")]
    state: String,
    target_url: Option<String>,
    description: Option<String>,
}

#[derive(Deserialize)]
pub struct Workflows {
    pub workflow_runs: Vec<Workflow>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workflow {
    pub id: u64,
    pub name: Option<String>,
    pub workflow_id: u64,
    pub event: String,
    pub head_branch: Option<String>,
    pub check_suite_id: Option<u64>,
    pub conclusion: Option<String>,
    pub html_url: Option<String>,
}

/// A review, a comment on a line, or a plain comment.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Remark {
    pub id: u64,
    pub comments_count: u64,
    pub line: Option<u64>,
    pub original_line: Option<u64>,
    pub position: Option<u64>,
    pub original_position: Option<u64>,
    user: Option<User>,
    body: Option<String>,
    path: Option<String>,
    state: Option<String>,
    dismissed: bool,
    created_at: Option<DateTime<Utc>>,
    submitted_at: Option<DateTime<Utc>>,
}

impl Remark {
    /// `line_of` gives the line in the present file, and the one in the file as it was.
    pub fn into_comment(self, line_of: fn(&Self) -> [Option<u64>; 2]) -> Comment {
        let verdict = match self.state.as_deref().filter(|_| !self.dismissed) {
            Some("APPROVED") => Some(APPROVED.into()),
            Some("CHANGES_REQUESTED" | "REQUEST_CHANGES") => Some(CHANGES_REQUESTED.into()),
            _ => None,
        };
        let shown = ReviewComment {
            line: line_of(&self).into_iter().flatten().find(|&line| line > 0),
            author: self.user.map_or_else(|| "ghost".into(), |user| user.login),
            text: self.body.unwrap_or_default(),
            path: self.path,
            verdict,
        };
        Comment { written: self.submitted_at.or(self.created_at), shown }
    }
}
