//! Follows the changes that a device reports beside its results.

use longarm_protocol::{DeviceId, Fact, Result, TaskId};

use crate::{Gateway, peers, workspaces};

/// Each change is confined to `device`'s own rows.
pub async fn apply(gateway: &Gateway, device: DeviceId, task: Option<TaskId>, facts: &[Fact]) -> Result<()> {
    for fact in facts {
        Box::pin(apply_one(gateway, device, task, fact)).await?;
    }
    Ok(())
}

async fn apply_one(gateway: &Gateway, device: DeviceId, task: Option<TaskId>, fact: &Fact) -> Result<()> {
    match (fact, task) {
        (Fact::WorkspaceOpened { path, root, branch }, _) => {
            workspaces::record(gateway, device, path, root, branch.as_deref()).await
        }
        (Fact::WorkspaceClosed { id }, _) => workspaces::close(gateway, device, *id).await,
        (Fact::PeerOpened { id, agent, workspace_id }, Some(task)) => {
            peers::record_opened(gateway, device, task, *id, agent, *workspace_id).await
        }
        (Fact::PeerOpened { .. }, None) => Ok(()),
        (Fact::PeerClosed { id }, _) => peers::close(gateway, device, *id).await,
    }
}
