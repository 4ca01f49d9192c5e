//! Makes and removes the git worktrees in Longarm's state folder.

mod closing;
mod kept;
mod mending;
mod setup;

use futures_util::FutureExt;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use longarm_machine::{folder::real_path, git::Repository};
use longarm_protocol::{Access, Code, Result, budget, refuse, tools::OpenedWorkspace};
use tokio::sync::{Mutex, OwnedMutexGuard};

pub use self::{
    closing::{check_idle, remove},
    kept::tidy,
};
use crate::{
    blocking::blocking,
    git::{self, Checkout, LIST_WEIGHT},
    job::{Job, Output},
    policy::Workspace,
    worktree_record::{self, Record},
};

/// What a caller wants of one.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub branch: &'a str,
    /// The name is the caller's, and not one that we made up.
    pub may_be_on_remote: bool,
    pub setup_command: Option<&'a str>,
}

/// The counterpart of `source` on the branch, which becomes the workspace of the job's result.
pub async fn open(
    job: &Arc<Job>,
    output: &Output<OpenedWorkspace>,
    source: &Workspace,
    wanted: Wanted<'_>,
) -> Result<Workspace> {
    let (home, branch) = (&job.device.home, wanted.branch);
    let opened = git::open(&job.device, source, Access::Ask, job.has_shell).await?;
    opened.repository.check_branch_name(branch).await?;
    if wanted.may_be_on_remote && opened.repository.resolve_branch(branch).await?.is_none() {
        job.unless_stopped(Box::pin(opened.look_for_branch(branch)).map(Ok)).await?;
    }
    let repository = opened.repository;
    let origin = source.worktree.as_ref().map_or(repository.top(), |record| &record.repository).to_owned();
    let subfolder = source.path.strip_prefix(repository.top()).unwrap_or(Path::new(""));
    let within = |top: &Path| top.iter().chain(subfolder).collect::<PathBuf>();
    let usual = worktree_record::top_for(home, &origin, branch);

    let _turn = turn_at(job, &usual).await?;
    let holder = mending::holder_of(job, &repository, &origin, branch, &usual).await?;
    let (created, mut is_new_branch) = (holder.is_none(), false);
    let top = holder.map_or(usual, |holder| real_path(&holder).unwrap_or(holder));
    if created {
        let record =
            Record { repository: origin, branch: branch.into(), opened: within(&top), set_up_with: None };
        let (stored_in, at) = (home.clone(), top.clone());
        blocking(move || record.store(&stored_in, &at)).await?;
        is_new_branch =
            repository.add_worktree(branch, &top).await.inspect_err(|_| Record::delete(home, &top))?;
    }
    let workspace = job.workspace_at(&within(&top), Access::Ask).map_err(|refusal| {
        Code::Conflict.because(format!(
            "{branch} is checked out at {} already. Choose another branch. {refusal}",
            top.display()
        ))
    })?;
    let mut copied = Vec::new();
    if workspace.worktree.is_some() {
        let filled = Box::pin(fill(job, &repository, &top, branch)).await;
        if filled.is_err() && created {
            // It holds nothing yet, and would keep the owner from switching to its branch.
            closing::abandon(job, &repository, &top, is_new_branch.then_some(branch)).await;
        }
        copied = budget::fitted(filled?, LIST_WEIGHT);
    }
    if !workspace.path.is_dir() {
        refuse!(
            NotFound,
            "{branch} has no folder {}, which is not committed there. Open the repository's top instead.",
            subfolder.display()
        );
    }
    job.fact(workspace.opened());
    output.set(OpenedWorkspace {
        branch: Some(branch.into()),
        created: Some(created),
        copied,
        ..workspace.describe(job.device.id)
    });
    let setup_command = Box::pin(setup::run_once(job, &workspace, wanted.setup_command)).await?;
    output.edit(|output| output.setup_command = setup_command);
    Ok(workspace)
}

/// Gives a worktree its files, unless it has them. Gives the paths of those that were copied from `source`.
async fn fill(job: &Arc<Job>, source: &Repository, top: &Path, branch: &str) -> Result<Vec<String>> {
    if !Repository::lacks_files(top) {
        return Ok(Vec::new());
    }
    let checkout = Checkout::open(job, &job.workspace_at(top, Access::Ask)?, &["post-checkout"]).await?;
    let (repository, (_, commit)) = (checkout.repository(), checkout.position().await?);
    checkout.fetch_files(branch, &[&commit]).await?;
    checkout.run(repository.first_checkout(&commit), "no worktree was made").await?;
    let copied = source.copy_included(top).await?;
    checkout.announce(repository.hook_after_first_checkout(&commit)).await;
    Ok(copied)
}

/// Git takes several steps for each change to a worktree, which two jobs must not interleave.
async fn turn_at(job: &Job, top: &Path) -> Result<OwnedMutexGuard<()>> {
    static TURNS: parking_lot::Mutex<BTreeMap<PathBuf, Weak<Mutex<()>>>> =
        parking_lot::Mutex::new(BTreeMap::new());
    let turn = {
        let mut turns = TURNS.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(top).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(top.to_owned(), Arc::downgrade(&turn));
        turn
    };
    job.unless_stopped(async { Ok(turn.lock_owned().await) }).await
}
