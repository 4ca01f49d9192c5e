//! `workspace_open` and `workspace_close`.

pub mod record;
pub mod worktrees;

use std::{path::Path, sync::Arc};

use longarm_machine::folder::real_path;
use longarm_protocol::{
    Access, Fact, Fields, Result, WorkspaceId, fields,
    frames::Reply,
    refuse,
    tools::{WorkspaceClose, WorkspaceOpen},
};

use crate::{
    blocking::blocking,
    daemon::Daemon,
    policy::{Rules, Workspace},
    query::Query,
    tasks::Job,
};

/// Without `branch` nothing changes on this computer, so the call is a query.
pub async fn open(query: Query, arguments: WorkspaceOpen) -> Result<Reply> {
    let rules = query.daemon.policy.rules();
    let workspace = blocking(move || find(&rules, arguments.path.as_ref())).await?;
    let (fields, fact) = announce(&query.daemon, &workspace, None);
    Ok(Reply { fields, facts: vec![fact] })
}

pub async fn open_worktree(job: Arc<Job>, arguments: WorkspaceOpen) -> Result<()> {
    let rules = job.daemon.policy.rules();
    let source = blocking(move || find(&rules, arguments.path.as_ref())).await?;
    let source = job.workspace_at(&source.path, Access::Ask)?;
    worktrees::open(&job, &source, &arguments.branch.unwrap_or_default()).await.map(drop)
}

pub async fn close(job: Arc<Job>, _: WorkspaceClose) -> Result<()> {
    let workspace = job.workspace(Access::Read)?;
    if workspace.path == workspace.allowed {
        refuse!(
            InvalidArgument,
            "{0} is an allowed folder, which needs no closing. Only the user can remove it: `longarm device deny {0}`.",
            workspace.path.display()
        );
    }
    let mut closed = vec![workspace.path.clone()];
    if let Some(record) = &workspace.worktree {
        let whole = [workspace.root.clone(), record.opened.clone()];
        if whole.contains(&workspace.path) {
            worktrees::remove(&job, &workspace.root).await?;
            job.set(fields! { "worktree_removed": true, "branch": record.branch });
            closed = whole.into();
        }
    }
    closed.iter().for_each(|path| job.fact(Fact::WorkspaceClosed { id: id_of(&job.daemon, path) }));
    Ok(())
}

pub fn id_of(daemon: &Daemon, path: &Path) -> WorkspaceId {
    WorkspaceId::of(daemon.id, &path.to_string_lossy())
}

fn find(rules: &Rules, stated: &Path) -> Result<Workspace> {
    let in_home = stated.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let stated = in_home.as_deref().unwrap_or(stated);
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

/// What the caller and the gateway are told of a workspace.
fn announce(daemon: &Daemon, workspace: &Workspace, branch: Option<&str>) -> (Fields, Fact) {
    let (path, root) = (workspace.path.display().to_string(), workspace.allowed.display().to_string());
    let id = id_of(daemon, &workspace.path);
    // Only a worktree of ours stays on its branch.
    let lasting_branch = workspace.worktree.as_ref().map(|record| record.branch.clone());
    let branch = branch.or(lasting_branch.as_deref());
    let fields = fields! { "workspace_id": id, "path": path, "access": workspace.access, "branch": branch };
    (fields, Fact::WorkspaceOpened { path, root, branch: lasting_branch })
}
