//! Makes and removes the git worktrees in Longarm's state folder.

use std::path::Path;

use longarm_protocol::{Access, Code, Result, refuse, tools::OpenedWorkspace};
use tokio::sync::Mutex;

use crate::{
    agents::Agents,
    blocking::blocking,
    git,
    job::{Job, Output, Running},
    policy::Workspace,
    worktree_record::{self, Closing, Record},
};

/// Git takes several steps for each change, which two jobs must not interleave.
static TURN: Mutex<()> = Mutex::const_new(());

/// The counterpart of `source` on `branch`, which becomes the workspace of the job's result.
pub async fn open(
    job: &Job,
    output: &Output<OpenedWorkspace>,
    source: &Workspace,
    branch: &str,
) -> Result<Workspace> {
    let home = &job.device.home;
    let repository = git::open(&job.device, source, Access::Ask).await?;
    let origin = source.worktree.as_ref().map_or(repository.top(), |record| &record.repository).to_owned();
    let subfolder = source.path.strip_prefix(repository.top()).unwrap_or(Path::new(""));
    let within = |top: &Path| top.iter().chain(subfolder).collect::<std::path::PathBuf>();
    let top = worktree_record::top_for(home, &origin, branch);

    let _turn = job.unless_stopped(async { Ok(TURN.lock().await) }).await?;
    if Record::around(home, &top).is_none() {
        let record = Record { repository: origin, branch: branch.to_owned(), opened: within(&top) };
        let (home, top) = (home.clone(), top.clone());
        blocking(move || record.store(&home, &top)).await?;
    }
    let worktree = repository.worktree(branch, &top).await;
    if !top.exists() {
        Record::delete(home, &top);
    }
    let worktree = worktree?;
    let workspace = job.workspace_at(&within(&worktree.path), Access::Ask).map_err(|refusal| {
        let path = worktree.path.display();
        Code::Conflict
            .because(format!("{branch} is checked out at {path} already. Choose another branch. {refusal}"))
    })?;
    if !workspace.path.is_dir() {
        refuse!(
            NotFound,
            "{branch} has no folder {}, which is not committed there. Open the repository's top instead.",
            subfolder.display()
        );
    }
    job.fact(workspace.opened());
    let described = workspace.describe(job.device.id);
    output.set(OpenedWorkspace { branch: Some(branch.into()), created: Some(worktree.created), ..described });
    Ok(workspace)
}

pub async fn remove(job: &Job, running: &Running, agents: &Agents, top: &Path) -> Result<()> {
    let _turn = job.unless_stopped(async { Ok(TURN.lock().await) }).await?;
    let worktree = job.workspace_at(top, Access::Ask)?;
    if top.exists() {
        let repository = git::open(&job.device, &worktree, Access::Ask).await?;
        check_idle(job, running, top)?;
        let _closing = Closing::begin(top);
        repository.remove_worktree().await?;
    }
    Record::delete(&job.device.home, top);
    agents.sleep_within(top).await;
    Ok(())
}

pub fn check_idle(job: &Job, running: &Running, top: &Path) -> Result<()> {
    match running.other_user_of(top, job.id) {
        Some(task) => {
            refuse!(Conflict, "Task {task} is still at work in this worktree. Wait for it, or cancel it.")
        }
        None => Ok(()),
    }
}
