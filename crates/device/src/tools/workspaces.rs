//! `workspace_open` and `workspace_close`.

use std::{path::PathBuf, sync::Arc};

use longarm_machine::folder::{real_path, with_home};
use longarm_protocol::{
    Access, Fact, Result, WorkspaceId, refuse,
    tools::{ClosedWorkspace, OpenedWorkspace, WorkspaceClose, WorkspaceOpen},
};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::{
    blocking::blocking,
    job::Job,
    lines::Line,
    policy::{Rules, Workspace},
    services::Services,
    worktrees,
};

/// Without `branch` nothing changes on this computer, so the call is a query.
impl AnswerQuery for WorkspaceOpen {
    async fn answer(self, query: &mut Query<'_>) -> Result<OpenedWorkspace> {
        let device = &query.services.device;
        let rules = device.policy.rules();
        let workspace = blocking(move || find(&rules, &self.path)).await?;
        query.facts.push(workspace.opened());
        Ok(workspace.describe(device.id))
    }
}

impl RunTask for WorkspaceOpen {
    const IS_CHECKPOINTED: bool = false;

    fn line(&self) -> Option<Line> {
        // Symbolic links are not followed, since the daemon's one thread must not wait for a disk.
        Some(Line::Workspace(with_home(self.path.as_ref()).into_owned()))
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let rules = task.job.device.policy.rules();
        let Self { path, branch, setup_command } = self;
        let source = blocking(move || find(&rules, &path)).await?;
        let source = task.job.workspace_at(&source.path, Access::Ask)?;
        let wanted = worktrees::Wanted {
            branch: branch.as_deref().unwrap_or_default(),
            may_be_on_remote: true,
            setup_command: setup_command.as_deref(),
        };
        Box::pin(worktrees::open(task.job, &task.output, &source, wanted)).await.map(drop)
    }
}

impl RunTask for WorkspaceClose {
    const IS_CHECKPOINTED: bool = false;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, workspace) = (task.job, task.workspace()?);
        if workspace.path == workspace.allowed {
            refuse!(
                InvalidArgument,
                "{0} is an allowed folder, which needs no closing. Only the user can remove it: `longarm device deny {0}`.",
                workspace.path.display()
            );
        }
        match &workspace.worktree {
            Some(record) if [&workspace.root, &record.opened].contains(&&workspace.path) => {
                let kept = close_worktree(job, task.services, workspace, self.discard).await?;
                task.output.set(ClosedWorkspace {
                    worktree_removed: Some(true),
                    kept_at: kept.map(|path| path.display().to_string()),
                    branch: Some(record.branch.clone()),
                });
            }
            _ => job.fact(Fact::WorkspaceClosed { id: workspace.id(job.device.id) }),
        }
        Ok(())
    }
}

/// Closes the worktree that `workspace` is in. Gives where its files are kept, if any were worth that.
pub(super) async fn close_worktree(
    job: &Arc<Job>,
    services: &Services,
    workspace: &Workspace,
    discard: bool,
) -> Result<Option<PathBuf>> {
    let kept = worktrees::remove(job, &services.running, &services.agents, &workspace.root, discard).await?;
    services.checkpoints.remove_within(&workspace.root).await;
    for path in workspace.worktree.iter().flat_map(|record| [&workspace.root, &record.opened]) {
        job.fact(Fact::WorkspaceClosed { id: WorkspaceId::of(job.device.id, &path.to_string_lossy()) });
    }
    Ok(kept)
}

fn find(rules: &Rules, stated: &str) -> Result<Workspace> {
    let stated = &*with_home(stated.as_ref());
    if !stated.is_absolute() {
        refuse!(
            InvalidArgument,
            "path must be absolute. Start it with a workspace's path from list_devices."
        );
    }
    // Whether a folder outside exists is not the caller's to learn, so both get the same refusal.
    let real = real_path(stated).ok().filter(|real| rules.workspace(real, Access::Read).is_ok());
    let folder = rules.workspace(real.as_deref().unwrap_or(stated), Access::Read)?.open()?;
    let workspace = rules.workspace(folder.path(), Access::Read)?;
    if folder.path().to_str().is_none() {
        refuse!(InvalidArgument, "{} has a name that is not Unicode. Rename it.", folder.path().display());
    }
    // A sandbox may write to all of its workspace.
    if workspace.access == Access::Ask && workspace.path != workspace.root && folder.is_protected(".")? {
        refuse!(
            NotAllowed,
            "{} holds git's or an agent's settings, so it cannot be a workspace. Open the project around it.",
            workspace.path.display()
        );
    }
    Ok(workspace)
}
