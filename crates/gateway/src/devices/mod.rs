//! Paired computers: their records, their links, and which one a call means.

pub(crate) mod choice;
mod connection;
mod facts;
mod link;
mod lobby;
pub mod pairing;
mod routing;
mod sync;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get as on_get, post},
};
use chrono::{DateTime, Utc};
pub(crate) use link::{Link, Links, QUERY_TIMEOUT};
use longarm_protocol::{
    AccountId, Code, DeviceId, Inventory, Result,
    frames::Goodbye,
    pairing::{LINK_PATH, PAIR_PATH},
    refuse,
};
pub(crate) use routing::{ask, is_online, request_sync};
use sqlx::PgPool;
use uuid::Uuid;

use crate::{Gateway, db::Json, secret, signals, workspaces};

#[derive(sqlx::FromRow)]
pub(crate) struct Device {
    pub id: DeviceId,
    pub account_id: AccountId,
    pub name: String,
    pub remark: Option<String>,
    pub inventory: Json<Inventory>,
    /// Its newest link, on whichever replica, until that closes.
    pub link_id: Option<Uuid>,
    pub last_seen: Option<DateTime<Utc>>,
    pub removed_at: Option<DateTime<Utc>>,
}

pub(crate) fn routes() -> Router<Gateway> {
    Router::new()
        .route(PAIR_PATH, post(pairing::pair).delete(pairing::unpair))
        .route(longarm_protocol::pairing::OFFER_PATH, post(pairing::offers::make))
        .route(LINK_PATH, on_get(connection::open))
}

/// The account's device, even if it was removed: old tasks still name it.
pub(crate) async fn get(gateway: &Gateway, account: AccountId, id: DeviceId) -> Result<Arc<Device>> {
    let load = || sqlx::query_as("SELECT * FROM devices WHERE id = $1").bind(id).fetch_optional(&gateway.db);
    let device = gateway.caches.devices.get(id, load).await?.filter(|device| device.account_id == account);
    device.ok_or_else(|| {
        Code::NotFound.because(format!("There is no device {id}. Take one from list_devices."))
    })
}

/// The account's paired devices, oldest first.
pub(crate) async fn list(
    db: &PgPool,
    account: AccountId,
    after: Option<DeviceId>,
    limit: i64,
) -> Result<Vec<Device>> {
    let list = "SELECT * FROM devices WHERE account_id = $1 AND removed_at IS NULL AND ($2 IS NULL OR id > $2) ORDER BY id LIMIT $3";
    Ok(sqlx::query_as(list).bind(account).bind(after).bind(limit).fetch_all(db).await?)
}

/// The paired device that a credential belongs to.
pub async fn authenticate(db: &PgPool, credential: &str) -> Result<Option<(DeviceId, AccountId)>> {
    let find = sqlx::query_as(
        "SELECT id, account_id FROM devices WHERE credential_hash = $1 AND removed_at IS NULL",
    );
    Ok(find.bind(secret::hash(credential)).fetch_optional(db).await?)
}

async fn store_inventory(gateway: &Gateway, id: DeviceId, inventory: &Inventory) -> Result<()> {
    let changed = sqlx::query("SELECT FROM devices WHERE id = $1 AND inventory <> $2");
    if changed.bind(id).bind(Json(inventory)).fetch_optional(&gateway.db).await?.is_none() {
        return Ok(());
    }
    // Workspaces first: the stored inventory is what says that they are recorded.
    for folder in &inventory.folders {
        workspaces::record(gateway, id, &folder.path, &folder.path, None).await?;
    }
    sqlx::query("UPDATE devices SET inventory = $2 WHERE id = $1")
        .bind(id)
        .bind(Json(inventory))
        .execute(&gateway.db)
        .await?;
    gateway.caches.devices.forget(&id);
    Ok(())
}

/// Unpairs a device. It is cut off and stops its work, and its unfinished tasks end.
pub(crate) async fn remove(gateway: &Gateway, account: AccountId, id: DeviceId) -> Result<()> {
    let mut transaction = gateway.db.begin().await?;
    let remove = sqlx::query(
        "UPDATE devices SET removed_at = now() WHERE id = $1 AND account_id = $2 AND removed_at IS NULL",
    );
    if remove.bind(id).bind(account).execute(&mut *transaction).await?.rows_affected() == 0 {
        refuse!(NotFound, "There is no device {id}.");
    }
    signals::announce(&mut *transaction, account).await?;
    transaction.commit().await?;
    signals::apply(gateway, Some(account)).await
}

/// Closes the links of devices that are no longer paired, for one account or for all.
pub(crate) async fn cut_off_removed(gateway: &Gateway, account: Option<AccountId>) -> Result<()> {
    let linked = gateway
        .links
        .all()
        .into_iter()
        .filter(|link| account.is_none_or(|account| link.account_id == account));
    let removed: Vec<DeviceId> = sqlx::query_scalar(
        "SELECT linked FROM unnest($1) linked WHERE NOT EXISTS (SELECT FROM devices WHERE id = linked AND removed_at IS NULL)",
    )
    .bind(linked.map(|link| link.device_id).collect::<Vec<_>>())
    .fetch_all(&gateway.db)
    .await?;
    removed.into_iter().filter_map(|id| gateway.links.get(id)).for_each(|link| link.close(Goodbye::Removed));
    Ok(())
}
