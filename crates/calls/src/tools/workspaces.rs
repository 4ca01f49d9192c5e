//! `workspace_open` and `workspace_close`.

use longarm_protocol::{
    Result, Scope, refuse,
    tools::{WorkspaceClose, WorkspaceOpen},
};

use crate::{call::Call, catalogue::lacking_scopes, handlers::Route, plan::Plan};

impl Route for WorkspaceOpen {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        if self.setup_command.is_some() && self.branch.is_none() {
            refuse!(
                InvalidArgument,
                "setup_command is for a worktree. Pass branch too, or run it with shell_run."
            );
        }
        let mut plan = call.plan(&self).await?;
        // Only making a worktree changes anything on the device.
        plan.changes_nothing = self.branch.is_none();
        Ok(plan)
    }
}

impl Route for WorkspaceClose {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        let workspace = call.ledger.workspaces.get(call.account(), self.workspace_id).await?;
        if workspace.branch.is_some() && !call.caller.scopes.contains(Scope::Write) {
            return Err(lacking_scopes(&[("Closing a worktree deletes it, so it", Scope::Write)]));
        }
        call.plan(&self).await
    }
}
