//! GitHub and GitHub Enterprise.

use std::{cmp::Reverse, collections::HashSet};

use async_trait::async_trait;
use longarm_protocol::{Code, Result, tools::PullRequest};
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::{
    Dialect, Proposal, Request, Source, conflict_with,
    pulls::{Pull, Pulls, Workflows, state_of},
};
use crate::{
    address::{Address, escaped},
    api::{Api, empty_if_absent},
    checks::{Run, with_whole},
    comments::Comment,
};

pub struct GitHub(Pulls);

impl GitHub {
    pub fn new(api: Api, address: &Address) -> Self {
        Self(Pulls::new(api, address))
    }

    fn run_of(&self, job: Job) -> Run {
        let state = state_of(job.conclusion.as_deref().unwrap_or_default());
        let description = job.output.and_then(|output| output.title).or(job.conclusion.filter(is_telling));
        let has_log = job.app.is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
        Run {
            log: has_log.then(|| format!("{}/actions/jobs/{}/logs", self.0.root, job.id)),
            ..Run::new(&job.name, state, job.html_url, description.as_deref())
        }
    }
}

#[async_trait]
impl Dialect for GitHub {
    fn api(&self) -> &Api {
        &self.0.api
    }

    async fn default_branch(&self) -> Result<Option<String>> {
        self.0.default_branch().await
    }

    async fn requests_of(&self, source: &Source<'_>) -> Result<Vec<PullRequest>> {
        let repository = self.0.repository_of(source).await?;
        let head = escaped(&format!("{}:{}", repository.owner.login, source.branch));
        let mut pulls: Vec<Pull> =
            self.api().list(&format!("{}/pulls?state=all&head={head}", self.0.root)).await?;
        pulls.retain(|pull| pull.comes_from(&repository) && pull.head.branch == source.branch);
        Ok(pulls.into_iter().map(|pull| pull.into_request().shown).collect())
    }

    async fn request(&self, number: u64) -> Result<Request> {
        let pull = self.0.pull(number).await?;
        let obstacle = (pull.mergeable == Some(false)).then(|| conflict_with(&pull.base.branch));
        Ok(Request { may_be_unsettled: pull.mergeable.is_none(), obstacle, ..pull.into_request() })
    }

    async fn create(&self, source: &Source<'_>, proposal: &Proposal<'_>) -> Result<PullRequest> {
        self.0.create(source, proposal).await
    }

    async fn runs(&self, commit: &str) -> Result<Vec<Run>> {
        let workflows = format!("{}/actions/runs?head_sha={commit}", self.0.root);
        let jobs = format!("{}/commits/{commit}/check-runs", self.0.root);
        let (workflows, jobs, statuses) = tokio::join!(
            self.api().list_in(&workflows, |page: Workflows| page.workflow_runs),
            self.api().list_in(&jobs, |page: Jobs| page.check_runs),
            self.0.statuses(commit),
        );
        let (mut workflows, mut jobs) = (empty_if_absent(workflows)?, jobs?);
        let (mut runs, mut seen) = (Vec::new(), HashSet::new());
        workflows.sort_by_key(|workflow| Reverse(workflow.id));
        for workflow in workflows {
            let own = jobs
                .extract_if(.., |job| job.check_suite.as_ref().map(|it| it.id) == workflow.check_suite_id);
            let own = own.map(|job| self.run_of(job)).collect();
            // A later run replaces an earlier one, which it has often cancelled.
            if seen.insert((workflow.workflow_id, workflow.event, workflow.head_branch)) {
                let name = workflow.name.as_deref().unwrap_or("workflow");
                let state = state_of(workflow.conclusion.as_deref().unwrap_or_default());
                let description = workflow.conclusion.filter(is_telling);
                runs.extend(with_whole(
                    own,
                    Run::new(name, state, workflow.html_url, description.as_deref()),
                ));
            }
        }
        runs.extend(jobs.into_iter().map(|job| self.run_of(job)).chain(statuses?));
        Ok(runs)
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let on_lines = format!("{}/pulls/{number}/comments", self.0.root);
        let ((reviews, plain), on_lines) =
            tokio::try_join!(self.0.reviews_and_comments(number), self.api().list(&on_lines))?;
        let all = [on_lines, reviews, plain].into_iter().flatten();
        Ok(all.map(|remark| remark.into_comment(|it| [it.line, it.original_line])).collect())
    }

    async fn merge(&self, request: &Request) -> Result<Option<String>> {
        let allowed: MergeMethods = self.api().get(&self.0.root).await?;
        let path = format!("{}/pulls/{}/merge", self.0.root, request.shown.number);
        let methods = [
            ("merge", allowed.allow_merge_commit),
            ("squash", allowed.allow_squash_merge),
            ("rebase", allowed.allow_rebase_merge),
        ];
        let mut refusal = Code::Conflict.because("The repository allows no method of merging.");
        for (merge_method, _) in methods.into_iter().filter(|(_, is_allowed)| *is_allowed != Some(false)) {
            let merge = Merge { sha: &request.shown.commit, merge_method };
            refusal = match self.api().send::<Merged>(Method::PUT, &path, merge).await {
                Ok(merged) => return Ok(merged.sha),
                Err(error) => error,
            };
            // A branch's rules can forbid a method that the repository allows.
            let is_about_method =
                ["not allowed", "merge commits"].iter().any(|it| refusal.message.contains(it));
            if refusal.code != Code::Conflict || !is_about_method {
                break;
            }
        }
        Err(refusal)
    }
}

/// Whether a conclusion says more than the state that it is folded into.
fn is_telling(conclusion: &impl AsRef<str>) -> bool {
    !matches!(conclusion.as_ref(), "success" | "failure" | "skipped")
}

#[derive(Deserialize)]
struct Jobs {
    check_runs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Option<Output>,
    app: Option<App>,
    check_suite: Option<Suite>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

/// GitHub tells these only to some logins.
#[derive(Deserialize)]
struct MergeMethods {
    allow_merge_commit: Option<bool>,
    allow_squash_merge: Option<bool>,
    allow_rebase_merge: Option<bool>,
}

#[derive(Serialize)]
struct Merge<'a> {
    sha: &'a str,
    merge_method: &'a str,
}

#[derive(Deserialize)]
struct Merged {
    sha: Option<String>,
}
