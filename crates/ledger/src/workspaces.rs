//! Workspaces: the folders that devices have told us of.

use std::sync::Arc;

use longarm_protocol::{AccountId, Code, DeviceId, Result, WorkspaceId};
use longarm_store::Cache;
use sqlx::PgPool;

pub struct Workspace {
    pub id: WorkspaceId,
    pub account_id: AccountId,
    pub device_id: DeviceId,
    pub path: String,
    pub root: String,
    /// Only a worktree that Longarm made, or a folder in one, has it.
    pub branch: Option<String>,
    pub closed: bool,
}

pub struct Workspaces {
    db: PgPool,
    pub(crate) cache: Cache<WorkspaceId, Workspace>,
}

impl Workspaces {
    pub(crate) fn new(db: &PgPool) -> Self {
        Self { db: db.clone(), cache: Cache::default() }
    }

    pub async fn get(&self, account: AccountId, id: WorkspaceId) -> Result<Arc<Workspace>> {
        let workspace = self.find(id).await?.filter(|workspace| workspace.account_id == account);
        workspace.ok_or_else(|| {
            Code::NotFound.because(format!("There is no workspace {id}. Take one from list_devices."))
        })
    }

    async fn find(&self, id: WorkspaceId) -> Result<Option<Arc<Workspace>>> {
        let load = || {
            sqlx::query_as!(Workspace, "SELECT * FROM workspaces WHERE id = $1", id.0)
                .fetch_optional(&self.db)
        };
        self.cache.get(id, load).await
    }

    pub async fn open_on(&self, devices: &[DeviceId]) -> Result<Vec<Workspace>> {
        let list = sqlx::query_as!(
            Workspace,
            "SELECT * FROM workspaces WHERE device_id = ANY ($1) AND NOT closed ORDER BY path <> root, path",
            devices as _
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    /// Those in which the account's tasks ran last come first.
    pub async fn by_last_use(&self, account: AccountId) -> Result<Vec<Workspace>> {
        let list = sqlx::query_as!(
            Workspace,
            "SELECT w.* FROM devices d JOIN workspaces w ON w.device_id = d.id
             WHERE d.account_id = $1 AND removed_at IS NULL AND NOT closed
             ORDER BY (SELECT id FROM tasks WHERE workspace_id = w.id ORDER BY workspace_id DESC, id DESC LIMIT 1) DESC NULLS LAST, path",
            account.0
        );
        Ok(list.fetch_all(&self.db).await?)
    }

    pub(crate) async fn record(
        &self,
        device: DeviceId,
        path: &str,
        root: &str,
        branch: Option<&str>,
    ) -> Result<()> {
        let id = WorkspaceId::of(device, path);
        // A list of projects names them all, each time.
        let is_recorded =
            |known: Arc<Workspace>| !known.closed && known.root == root && known.branch.as_deref() == branch;
        if self.find(id).await?.is_some_and(is_recorded) {
            return Ok(());
        }
        sqlx::query!(
            "INSERT INTO workspaces (id, account_id, device_id, path, root, branch)
             SELECT $1, account_id, id, $3, $4, $5 FROM devices WHERE id = $2
             ON CONFLICT (id) DO UPDATE SET root = $4, branch = coalesce($5, workspaces.branch), closed = false
             WHERE workspaces.device_id = $2",
            id.0,
            device.0,
            path,
            root,
            branch
        )
        .execute(&self.db)
        .await?;
        self.cache.forget(&id);
        Ok(())
    }

    pub(crate) async fn close(&self, device: DeviceId, id: WorkspaceId) -> Result<()> {
        sqlx::query!("UPDATE workspaces SET closed = true WHERE id = $1 AND device_id = $2", id.0, device.0)
            .execute(&self.db)
            .await?;
        self.cache.forget(&id);
        Ok(())
    }
}
