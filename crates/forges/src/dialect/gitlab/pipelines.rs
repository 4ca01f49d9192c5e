//! GitLab's pipelines and their jobs, as checks.

use std::{cmp::Reverse, collections::HashSet};

use futures_util::future::try_join_all;
use longarm_protocol::{Result, tools::CheckState};
use serde::Deserialize;

use crate::{
    api::{Api, empty_if_absent},
    checks::{Run, with_whole},
};

/// A commit can be on any number of branches and tags, and each pipeline takes one more run of `glab`.
const AT_ONCE: usize = 4;

pub async fn runs(api: &Api, project: &str, commit: &str) -> Result<Vec<Run>> {
    let own = format!("{project}/pipelines?sha={commit}");
    let (mut pipelines, of_requests) =
        tokio::try_join!(api.list::<Pipeline>(&own), of_requests(api, project, commit))?;
    pipelines.extend(of_requests);
    // A later pipeline replaces an earlier one.
    let mut seen = HashSet::new();
    pipelines.sort_by_key(|pipeline| Reverse(pipeline.id));
    pipelines.retain(|pipeline| seen.insert((pipeline.reference.clone(), pipeline.is_external())));
    let mut runs = Vec::new();
    for some in pipelines.chunks(AT_ONCE) {
        runs.extend(try_join_all(some.iter().map(|it| it.runs(api))).await?.into_iter().flatten());
    }
    Ok(runs)
}

/// A request's pipeline can run in a fork, or on a trial merge of the commit, and is then not listed under it.
async fn of_requests(api: &Api, project: &str, commit: &str) -> Result<Vec<Pipeline>> {
    let listed = api.list::<Request>(&format!("{project}/repository/commits/{commit}/merge_requests")).await;
    let mut pipelines = Vec::new();
    for Request { iid, .. } in empty_if_absent(listed)?.iter().filter(|it| it.sha.as_deref() == Some(commit))
    {
        let request: Request = api.get(&format!("{project}/merge_requests/{iid}")).await?;
        let Some(pipeline) = request.head_pipeline else { continue };
        if pipeline.sha == commit || pipeline.tries_merging(api, commit).await? {
            pipelines.push(pipeline);
        }
    }
    Ok(pipelines)
}

#[derive(Deserialize)]
struct Request {
    iid: u64,
    sha: Option<String>,
    /// Only in the answer for one request. Just after a push, it is still that of the earlier commit.
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<String>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    project_id: u64,
    sha: String,
    status: String,
    #[serde(rename = "ref")]
    reference: Option<String>,
    source: Option<String>,
    web_url: Option<String>,
}

/// A job, or a status that another service has set.
#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: String,
    allow_failure: Option<bool>,
    #[serde(alias = "target_url")]
    web_url: Option<String>,
    #[serde(alias = "description")]
    failure_reason: Option<String>,
}

impl Pipeline {
    fn is_external(&self) -> bool {
        self.source.as_deref() == Some("external")
    }

    async fn tries_merging(&self, api: &Api, commit: &str) -> Result<bool> {
        if !self
            .reference
            .as_ref()
            .is_some_and(|it| it.starts_with("refs/merge-requests/") && it.ends_with("/merge"))
        {
            return Ok(false);
        }
        let trial: Commit =
            api.get(&format!("projects/{}/repository/commits/{}", self.project_id, self.sha)).await?;
        Ok(trial.parent_ids.iter().any(|parent| parent == commit))
    }

    async fn runs(&self, api: &Api) -> Result<Vec<Run>> {
        let (project, commit) = (format!("projects/{}", self.project_id), &self.sha);
        let path = match self.is_external() {
            true => format!("{project}/repository/commits/{commit}/statuses?pipeline_id={}", self.id),
            false => format!("{project}/pipelines/{}/jobs", self.id),
        };
        let run = |job: Job| {
            let (state, description) = match (&*job.status, job.allow_failure == Some(true)) {
                ("failed" | "canceled", true) => (CheckState::Skipped, Some("failed, which is allowed")),
                ("manual", true) => (CheckState::Skipped, Some("optional, and started by hand")),
                ("manual", false) => (CheckState::Pending, Some("waits to be started by hand")),
                (status, _) => (state_of(status), job.failure_reason.as_deref()),
            };
            let log = (!self.is_external()).then(|| format!("{project}/jobs/{}/trace", job.id));
            Run { log, ..Run::new(&job.name, state, job.web_url, description) }
        };
        let jobs = api.list(&path).await?.into_iter().map(run).collect();
        let whole =
            Run::new(&format!("pipeline {}", self.id), state_of(&self.status), self.web_url.clone(), None);
        Ok(with_whole(jobs, whole))
    }
}

fn state_of(status: &str) -> CheckState {
    match status {
        "success" => CheckState::Passed,
        "failed" | "canceled" => CheckState::Failed,
        "skipped" => CheckState::Skipped,
        _ => CheckState::Pending,
    }
}
