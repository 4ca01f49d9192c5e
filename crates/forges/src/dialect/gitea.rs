//! Gitea and Forgejo.

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use longarm_protocol::{
    Result,
    tools::{CheckState, PullRequest},
};
use reqwest::Method;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use url::Url;

use super::{
    Dialect, Proposal, Request, Source, conflict_with,
    pulls::{Pull, Pulls, Remark, Workflows},
};
use crate::{
    address::Address,
    api::{Api, empty_if_absent},
    checks::Run,
    comments::Comment,
};

const AT_ONCE: usize = 4;

pub struct Gitea {
    pulls: Pulls,
    site: Url,
}

impl Gitea {
    pub fn new(api: Api, site: &Url, address: &Address) -> Self {
        Self { pulls: Pulls::new(api, address), site: site.clone() }
    }

    /// Gitea shows the branch's present commit even for a request that was merged before it.
    async fn with_own_head(&self, mut request: PullRequest) -> Result<PullRequest> {
        if !request.state.is_open() {
            let path = format!("{}/git/refs/pull/{}/head", self.pulls.root, request.number);
            let references: Vec<Reference> = empty_if_absent(self.api().get(&path).await)?;
            request.commit = references.into_iter().next().map_or(request.commit, |it| it.object.sha);
        }
        Ok(request)
    }

    /// A status tells only the page of its job.
    async fn log_of(&self, commit: &str, page: &str) -> Option<String> {
        let (root, (workflow_page, _)) = (&self.pulls.root, page.rsplit_once("/jobs/")?);
        let path = format!("{root}/actions/runs?head_sha={commit}");
        let workflows = self.api().list_in(&path, |page: Workflows| page.workflow_runs).await.ok()?;
        let workflow = workflows.iter().find(|it| it.html_url.as_deref() == Some(workflow_page))?;
        let path = format!("{root}/actions/runs/{}/jobs", workflow.id);
        let jobs = self.api().list_in(&path, |page: Jobs| page.jobs).await.ok()?;
        Some(format!("{root}/actions/jobs/{}/logs", jobs.iter().find(|job| job.html_url == page)?.id))
    }
}

#[async_trait]
impl Dialect for Gitea {
    fn api(&self) -> &Api {
        &self.pulls.api
    }

    async fn default_branch(&self) -> Result<Option<String>> {
        self.pulls.default_branch().await
    }

    /// The list cannot be filtered by head, so of the closed requests only the latest page is searched.
    async fn requests_of(&self, source: &Source<'_>) -> Result<Vec<PullRequest>> {
        let open = format!("{}/pulls?state=open", self.pulls.root);
        let (repository, open) = tokio::try_join!(self.pulls.repository_of(source), self.api().list(&open))?;
        let own = |mut pulls: Vec<Pull>| {
            // Unlike `ref`, the label keeps the name of a deleted branch.
            pulls.retain(|it| it.comes_from(&repository) && it.head.label.as_deref() == Some(source.branch));
            Vec::from_iter(pulls.into_iter().map(|pull| pull.into_request().shown))
        };
        let mut requests = own(open);
        if requests.is_empty() {
            let closed = format!("{}/pulls?state=closed&sort=recentupdate&limit=50", self.pulls.root);
            for request in own(self.api().get(&closed).await?) {
                requests.push(self.with_own_head(request).await?);
            }
        }
        Ok(requests)
    }

    async fn request(&self, number: u64) -> Result<Request> {
        let pull = self.pulls.pull(number).await?;
        // Gitea does not tell a conflict from a check for conflicts that is still running.
        let may_be_unsettled = pull.mergeable != Some(true);
        let obstacle = may_be_unsettled
            .then(|| format!("Unless the service is still checking: {}", conflict_with(&pull.base.branch)));
        let request = pull.into_request();
        Ok(Request { shown: self.with_own_head(request.shown).await?, may_be_unsettled, obstacle, ..request })
    }

    async fn create(&self, source: &Source<'_>, proposal: &Proposal<'_>) -> Result<PullRequest> {
        self.pulls.create(source, proposal).await
    }

    async fn runs(&self, commit: &str) -> Result<Vec<Run>> {
        let (mut runs, mut has_log) = (self.pulls.statuses(commit).await?, false);
        for Run { shown, log } in &mut runs {
            // The addresses of its own Actions have no host.
            let Some(url) = shown.url.as_mut() else { continue };
            if let Some(whole) = self.site.join(url).ok().filter(|_| url.starts_with('/')) {
                *url = whole.into();
            }
            if shown.state == CheckState::Failed && !has_log && url.contains("/actions/runs/") {
                (*log, has_log) = (self.log_of(commit, url).await, true);
            }
        }
        Ok(runs)
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let (reviews, plain) = self.pulls.reviews_and_comments(number).await?;
        let with_lines = reviews.iter().filter(|review| review.comments_count > 0);
        let paths: Vec<_> = with_lines
            .map(|it| format!("{}/pulls/{number}/reviews/{}/comments", self.pulls.root, it.id))
            .collect();
        let on_lines =
            stream::iter(paths).map(|path| async move { self.api().get::<Vec<Remark>>(&path).await });
        let all = [on_lines.buffered(AT_ONCE).try_concat().await?, reviews, plain].into_iter().flatten();
        Ok(all.map(|remark| remark.into_comment(|it| [it.position, it.original_position])).collect())
    }

    async fn merge(&self, request: &Request) -> Result<Option<String>> {
        let styles: MergeStyles = self.api().get(&self.pulls.root).await?;
        let merge = Merge {
            style: styles.chosen(),
            head_commit_id: &request.shown.commit,
            delete_branch_after_merge: false,
        };
        let path = format!("{}/pulls/{}/merge", self.pulls.root, request.shown.number);
        self.api().send::<IgnoredAny>(Method::POST, &path, merge).await.map(|_| None)
    }
}

#[derive(Deserialize)]
struct Reference {
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    sha: String,
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    html_url: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MergeStyles {
    default_merge_style: String,
    allow_merge_commits: bool,
    allow_squash_merge: bool,
    allow_rebase: bool,
    allow_rebase_explicit: bool,
    allow_fast_forward_only_merge: bool,
}

impl MergeStyles {
    /// The default can be one that is not allowed.
    fn chosen(&self) -> &'static str {
        let styles = [
            ("merge", self.allow_merge_commits),
            ("squash", self.allow_squash_merge),
            ("rebase", self.allow_rebase),
            ("rebase-merge", self.allow_rebase_explicit),
            ("fast-forward-only", self.allow_fast_forward_only_merge),
        ];
        let allowed = styles.into_iter().filter_map(|(style, is_allowed)| is_allowed.then_some(style));
        allowed.min_by_key(|&style| style != self.default_merge_style).unwrap_or("merge")
    }
}

#[derive(Serialize)]
struct Merge<'a> {
    #[serde(rename = "Do")]
    style: &'a str,
    head_commit_id: &'a str,
    delete_branch_after_merge: bool,
}
