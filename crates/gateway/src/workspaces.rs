//! Workspaces: the folders that devices have told us of.

use std::sync::Arc;

use longarm_protocol::{AccountId, Code, DeviceId, Result, WorkspaceId};
use sqlx::PgPool;

use crate::Gateway;

#[derive(sqlx::FromRow)]
pub struct Workspace {
    pub id: WorkspaceId,
    pub account_id: AccountId,
    pub device_id: DeviceId,
    pub path: String,
    pub root: String,
    pub branch: Option<String>,
    pub closed: bool,
}

pub async fn get(gateway: &Gateway, account: AccountId, id: WorkspaceId) -> Result<Arc<Workspace>> {
    let load =
        || sqlx::query_as("SELECT * FROM workspaces WHERE id = $1").bind(id).fetch_optional(&gateway.db);
    let workspace =
        gateway.caches.workspaces.get(id, load).await?.filter(|workspace| workspace.account_id == account);
    workspace.ok_or_else(|| {
        Code::NotFound.because(format!("There is no workspace {id}. Take one from list_devices."))
    })
}

pub async fn open_on(db: &PgPool, devices: &[DeviceId]) -> Result<Vec<Workspace>> {
    let list =
        "SELECT * FROM workspaces WHERE device_id = ANY ($1) AND NOT closed ORDER BY path <> root, path";
    Ok(sqlx::query_as(list).bind(devices).fetch_all(db).await?)
}

pub async fn record(
    gateway: &Gateway,
    device: DeviceId,
    path: &str,
    root: &str,
    branch: Option<&str>,
) -> Result<()> {
    let id = WorkspaceId::of(device, path);
    sqlx::query(
        "INSERT INTO workspaces (id, account_id, device_id, path, root, branch)
         SELECT $1, account_id, id, $3, $4, $5 FROM devices WHERE id = $2
         ON CONFLICT (id) DO UPDATE SET root = $4, branch = coalesce($5, workspaces.branch), closed = false
         WHERE workspaces.device_id = $2",
    )
    .bind(id)
    .bind(device)
    .bind(path)
    .bind(root)
    .bind(branch)
    .execute(&gateway.db)
    .await?;
    gateway.caches.workspaces.forget(&id);
    Ok(())
}

pub async fn close(gateway: &Gateway, device: DeviceId, id: WorkspaceId) -> Result<()> {
    let close = sqlx::query("UPDATE workspaces SET closed = true WHERE id = $1 AND device_id = $2");
    close.bind(id).bind(device).execute(&gateway.db).await?;
    gateway.caches.workspaces.forget(&id);
    Ok(())
}
