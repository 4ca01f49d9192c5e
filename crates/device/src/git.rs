//! `git_review` and `git_publish`.

use std::sync::Arc;

use longarm_machine::git::{self, ChangeKind, Commit, Git, Repository, ReviewQuery};
use longarm_protocol::{
    Access, Result, budget, fields, fields_of,
    frames::Reply,
    tools::{GitPublish, GitReview},
};

use crate::{
    blocking::blocking,
    daemon::Daemon,
    files::page,
    policy::Workspace,
    query::Query,
    tasks::{Ask, Job},
};

/// What a list of paths may weigh, in a result or in a question.
const LIST_WEIGHT: usize = 4_000;

const SCRATCH: &str = "scratch";

/// Removes the temporary files of a daemon that was killed.
pub fn tidy(daemon: &Daemon) {
    // There are none if the folder is missing, and they do no harm if they stay.
    let _ = std::fs::remove_dir_all(daemon.home.device(SCRATCH));
}

pub async fn review(query: Query, arguments: GitReview) -> Result<Reply> {
    let repository = open(&query.daemon, &query.workspace(Access::Read)?, Access::Read).await?;
    let GitReview { base, path, cursor, .. } = &arguments;
    let wanted =
        ReviewQuery { base: base.as_deref(), path: path.as_deref(), cursor: cursor.as_deref(), weight: None };
    Ok(page(fields_of(repository.review(wanted).await?)))
}

pub async fn publish(job: Arc<Job>, arguments: GitPublish) -> Result<()> {
    let GitPublish { message, branch, paths, push: pushes, .. } = &arguments;
    let workspace = job.workspace(Access::Ask)?;
    let repository = open(&job.daemon, &workspace, Access::Ask).await?;
    let commit = job.unless_stopped(repository.prepare_commit(message, branch.as_deref(), paths)).await?;
    if !pushes {
        return land(&job, &repository, &commit).await;
    }
    let pushed = push(&job, &workspace, &repository, &commit).await;
    pushed.map_err(|error| error.code.because(format!("Nothing was committed. {error}")))?;
    land(&job, &repository, &commit).await.map_err(|error| {
        error.code.because(format!("{} was pushed, but the local branch is not on it. {error}", commit.id))
    })
}

/// The repository of a workspace. Its top needs the access too, where another allowed folder holds that.
pub async fn open(daemon: &Daemon, workspace: &Workspace, needed: Access) -> Result<Repository> {
    let (rules, mut workspace) = (daemon.policy.rules(), workspace.clone());
    let (workspace, folder) = blocking(move || {
        let top = git::top_of(&workspace.path).filter(|top| !top.starts_with(&workspace.root));
        if let Some(outer) = top.and_then(|top| rules.workspace(top, needed).ok()) {
            workspace = Workspace { path: workspace.path, ..outer };
        }
        workspace.open().map(|folder| (workspace, folder))
    })
    .await?;
    let is_trusted = workspace.access == Access::Full;
    let sandbox = daemon.sandbox.clone().filter(|_| !is_trusted);
    Git { allowed: workspace.allowed, is_trusted, sandbox, scratch: daemon.home.device(SCRATCH) }
        .open(folder)
        .await
}

/// Puts the commit on its branch, and says so in the job's result.
pub async fn land(job: &Job, repository: &Repository, commit: &Commit) -> Result<()> {
    repository.land(commit).await?;
    let (left_out, files): (Vec<_>, Vec<_>) =
        commit.changes.iter().partition(|change| change.change == ChangeKind::NestedRepository);
    let left_out: Vec<_> = left_out.iter().map(|change| change.path.as_str()).collect();
    job.set(fields! {
        "branch": commit.branch,
        "commit": commit.id,
        "committed": commit.is_new(),
        "files_committed": if commit.is_new() { files.len() } else { 0 },
        "nested_repositories_left_out": (!left_out.is_empty()).then(|| budget::brief(&left_out.join(", "), LIST_WEIGHT)),
    });
    Ok(())
}

/// Pushes the commit, once a person allows it where that is needed.
pub async fn push(job: &Job, workspace: &Workspace, repository: &Repository, commit: &Commit) -> Result<()> {
    let remote = repository.remote_for(&commit.branch)?;
    let top_is_full = job.daemon.policy.rules().workspace(repository.top(), Access::Full).is_ok();
    if workspace.access != Access::Full || !top_is_full {
        let what = format!("the branch {} to {}", commit.branch, remote.address());
        let outgoing = repository.outgoing(commit, &remote).await?;
        let detail =
            format!("Push {what} ({}), from {}.\n\n{outgoing}", remote.name, repository.top().display());
        job.approve(Ask { summary: format!("Push {what}"), detail, always: Some(format!("pushing {what}")) })
            .await?;
    }
    let said = job.unless_stopped(repository.push(commit, &remote)).await?;
    job.set(
        fields! { "pushed": true, "remote": remote.name, "remote_said": (!said.is_empty()).then_some(said) },
    );
    Ok(())
}
