//! The steps in git that several tools take: opening a repository, landing a commit and pushing it.

use longarm_machine::git::{self, ChangeKind, Commit, Git, Repository};
use longarm_protocol::{
    Access, Question, Result, budget,
    tools::{Committed, Pushed},
};

use crate::{blocking::blocking, device::Device, home::Home, job::Job, policy::Workspace};

/// What a list of paths may weigh, in a result or in a question.
const LIST_WEIGHT: usize = 4_000;

const SCRATCH: &str = "scratch";

/// Removes the temporary files of a daemon that was killed.
pub fn tidy(home: &Home) {
    // There are none if the folder is missing, and they do no harm if they stay.
    let _ = std::fs::remove_dir_all(home.device(SCRATCH));
}

/// The repository of a workspace. Its top needs the access too, where another allowed folder holds that.
pub async fn open(device: &Device, workspace: &Workspace, needed: Access) -> Result<Repository> {
    let (rules, mut workspace) = (device.policy.rules(), workspace.clone());
    let (workspace, folder) = blocking(move || {
        let top = git::top_of(&workspace.path).filter(|top| !top.starts_with(&workspace.root));
        if let Some(outer) = top.and_then(|top| rules.workspace(top, needed).ok()) {
            workspace = Workspace { path: workspace.path, ..outer };
        }
        workspace.open().map(|folder| (workspace, folder))
    })
    .await?;
    let is_trusted = workspace.access == Access::Full;
    let sandbox = device.sandbox.clone().filter(|_| !is_trusted);
    Git { allowed: workspace.allowed, is_trusted, sandbox, scratch: device.home.device(SCRATCH) }
        .open(folder)
        .await
}

/// Puts the commit on its branch.
pub async fn land(repository: &Repository, commit: &Commit) -> Result<Committed> {
    repository.land(commit).await?;
    let (left_out, files): (Vec<_>, Vec<_>) =
        commit.changes.iter().partition(|change| change.change == ChangeKind::NestedRepository);
    let left_out: Vec<_> = left_out.iter().map(|change| change.path.as_str()).collect();
    Ok(Committed {
        commit: Some(commit.id.clone()),
        committed: Some(commit.is_new()),
        files_committed: Some(if commit.is_new() { files.len() } else { 0 }),
        nested_repositories_left_out: (!left_out.is_empty())
            .then(|| budget::brief(&left_out.join(", "), LIST_WEIGHT)),
    })
}

/// Pushes the commit, once a person allows it where that is needed.
pub async fn push(
    job: &Job,
    workspace: &Workspace,
    repository: &Repository,
    commit: &Commit,
) -> Result<Pushed> {
    let remote = repository.remote_for(&commit.branch)?;
    let top_is_full = job.device.policy.rules().workspace(repository.top(), Access::Full).is_ok();
    if workspace.access != Access::Full || !top_is_full {
        let question = Question::Push {
            branch: commit.branch.clone(),
            remote: remote.name.clone(),
            address: remote.address(),
            repository: repository.top().to_owned(),
            outgoing: repository.outgoing(commit, &remote).await?,
        };
        job.approve(question).await?;
    }
    let said = job.unless_stopped(repository.push(commit, &remote)).await?;
    job.cannot_undo(format!("the push to {}", remote.name));
    Ok(Pushed {
        pushed: Some(true),
        remote: Some(remote.name),
        remote_said: (!said.is_empty()).then_some(said),
    })
}
