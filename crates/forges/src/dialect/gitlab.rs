//! GitLab, whose pull requests are called merge requests.

mod pipelines;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use longarm_protocol::{
    Result,
    tools::{PullRequest, RequestState, ReviewComment},
};
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::{Dialect, Proposal, Request, Source, conflict_with, short_title};
use crate::{
    address::{Address, escaped},
    api::Api,
    checks::Run,
    comments::{APPROVED, CHANGES_REQUESTED, Comment},
    service::Service,
};

pub struct GitLab {
    api: Api,
    service: Service,
    /// The project's path in the API.
    root: String,
}

impl GitLab {
    pub fn new(api: Api, service: &Service, address: &Address) -> Self {
        Self { api, service: service.clone(), root: root_of(service, address) }
    }

    /// Writing needs its id, since the old path of a moved project serves only for reading.
    async fn project(&self, fork: Option<&Address>) -> Result<Project> {
        self.api.get(&fork.map_or_else(|| self.root.clone(), |fork| root_of(&self.service, fork))).await
    }
}

fn root_of(service: &Service, address: &Address) -> String {
    format!("projects/{}", escaped(&service.path_of(address).join("/")))
}

#[async_trait]
impl Dialect for GitLab {
    fn api(&self) -> &Api {
        &self.api
    }

    async fn default_branch(&self) -> Result<Option<String>> {
        Ok(self.project(None).await?.default_branch)
    }

    async fn requests_of(&self, source: &Source<'_>) -> Result<Vec<PullRequest>> {
        let path = format!("{}/merge_requests?state=all&source_branch={}", self.root, escaped(source.branch));
        let (project, mut requests) =
            tokio::try_join!(self.project(source.fork.as_ref()), self.api.list::<MergeRequest>(&path))?;
        requests.retain(|request| request.source_project_id == Some(project.id));
        Ok(requests.into_iter().map(|request| Request::from(request).shown).collect())
    }

    async fn request(&self, number: u64) -> Result<Request> {
        self.api
            .get::<MergeRequest>(&format!("{}/merge_requests/{number}", self.root))
            .await
            .map(Request::from)
    }

    async fn create(&self, source: &Source<'_>, proposal: &Proposal<'_>) -> Result<PullRequest> {
        let new = NewRequest {
            source_branch: source.branch,
            target_branch: proposal.base,
            target_project_id: self.project(None).await?.id,
            title: proposal.title,
            description: without_quick_actions(proposal.body),
        };
        let path = format!("projects/{}/merge_requests", self.project(source.fork.as_ref()).await?.id);
        let created: MergeRequest = self.api.send(Method::POST, &path, new).await?;
        Ok(Request::from(created).shown)
    }

    async fn runs(&self, commit: &str) -> Result<Vec<Run>> {
        pipelines::runs(&self.api, &self.root, commit).await
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let notes = self.api.list(&format!("{}/merge_requests/{number}/notes?sort=asc", self.root)).await?;
        Ok(notes.into_iter().filter_map(Note::into_comment).collect())
    }

    async fn merge(&self, request: &Request) -> Result<Option<String>> {
        let path = format!(
            "projects/{}/merge_requests/{}/merge",
            self.project(None).await?.id,
            request.shown.number
        );
        let merge = Merge {
            sha: &request.shown.commit,
            squash: request.squashes,
            should_remove_source_branch: false,
        };
        let after = Request::from(self.api.send::<MergeRequest>(Method::PUT, &path, merge).await?);
        Ok(after.merged_as.filter(|_| after.shown.state == RequestState::Merged))
    }
}

/// GitLab obeys a line such as `/merge`, unless it is indented.
fn without_quick_actions(text: &str) -> String {
    let indent = |line: &str| if line.trim_start_matches('\r').starts_with('/') { " " } else { "" };
    text.split_inclusive('\n').flat_map(|line| [indent(line), line]).collect()
}

#[derive(Deserialize)]
struct Project {
    id: u64,
    default_branch: Option<String>,
}

#[derive(Serialize)]
struct NewRequest<'a> {
    source_branch: &'a str,
    target_branch: &'a str,
    target_project_id: u64,
    title: &'a str,
    description: String,
}

#[derive(Serialize)]
struct Merge<'a> {
    sha: &'a str,
    squash: bool,
    should_remove_source_branch: bool,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    state: String,
    title: String,
    target_branch: String,
    source_project_id: Option<u64>,
    sha: Option<String>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    draft: Option<bool>,
    squash_on_merge: Option<bool>,
    detailed_merge_status: Option<String>,
}

impl From<MergeRequest> for Request {
    fn from(request: MergeRequest) -> Self {
        let state = match &*request.state {
            "merged" => RequestState::Merged,
            "closed" => RequestState::Closed,
            _ if request.draft == Some(true) => RequestState::Draft,
            _ => RequestState::Open,
        };
        let status = request.detailed_merge_status.as_deref().unwrap_or("mergeable");
        let is_checking = matches!(status, "unchecked" | "checking" | "preparing" | "approvals_syncing");
        let obstacle = match status {
            "mergeable" => None,
            "conflict" => Some(conflict_with(&request.target_branch)),
            _ => Some(format!("Its status is \"{}\": see {}.", status.replace('_', " "), request.web_url)),
        };
        Self {
            // It is locked while a merge is under way.
            may_be_unsettled: is_checking || request.state == "locked",
            obstacle,
            merged_as: request.merge_commit_sha.or(request.squash_commit_sha),
            squashes: request.squash_on_merge.unwrap_or_default(),
            shown: PullRequest {
                number: request.iid,
                url: request.web_url,
                state,
                title: short_title(&request.title),
                base: request.target_branch,
                commit: request.sha.unwrap_or_default(),
                ..PullRequest::default()
            },
        }
    }
}

#[derive(Deserialize)]
struct Note {
    author: Author,
    body: String,
    system: bool,
    created_at: Option<DateTime<Utc>>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Author {
    username: String,
}

#[derive(Default, Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

impl Note {
    /// Of the notes that GitLab writes itself, only verdicts are comments.
    fn into_comment(self) -> Option<Comment> {
        let (text, verdict) = match &*self.body {
            _ if !self.system => (self.body, None),
            "approved this merge request" => (String::new(), Some(APPROVED.into())),
            "requested changes" => (String::new(), Some(CHANGES_REQUESTED.into())),
            "unapproved this merge request" => (self.body, None),
            _ => return None,
        };
        let Position { new_path: path, new_line, old_line } = self.position.unwrap_or_default();
        let shown =
            ReviewComment { author: self.author.username, text, path, line: new_line.or(old_line), verdict };
        Some(Comment { written: self.created_at, shown })
    }
}
