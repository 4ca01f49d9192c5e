//! Apps that registered, and the last good copy of each client document.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::Result;
use sqlx::PgPool;

use crate::secret;

const MAX_UNUSED: i64 = 5000;
const KEEP_UNUSED: TimeDelta = TimeDelta::days(7);

pub struct Client {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
    pub secret_hash: Option<secret::Hash>,
    pub stored_at: DateTime<Utc>,
}

pub async fn find(db: &PgPool, id: &str) -> Result<Option<Client>> {
    if id.contains('\0') {
        return Ok(None);
    }
    let find = sqlx::query_as!(
        Client,
        "SELECT id, name, redirect_uris, secret_hash, stored_at FROM oauth_clients WHERE id = $1",
        id
    );
    Ok(find.fetch_optional(db).await?)
}

/// Anyone may register, so the oldest apps that nobody has allowed make room.
pub async fn store(db: &PgPool, client: &Client) -> Result<()> {
    sqlx::query!(
        "WITH evicted AS (
             DELETE FROM oauth_clients WHERE NOT used AND id <> $1
             AND id IN (SELECT id FROM oauth_clients WHERE NOT used ORDER BY stored_at DESC OFFSET $6))
         INSERT INTO oauth_clients (id, name, redirect_uris, secret_hash, stored_at) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (id) DO UPDATE SET name = $2, redirect_uris = $3, stored_at = $5",
        client.id,
        client.name,
        &client.redirect_uris,
        client.secret_hash as _,
        client.stored_at,
        MAX_UNUSED - 1
    )
    .execute(db)
    .await?;
    Ok(())
}

pub(super) async fn delete_unused(db: &PgPool) -> Result<()> {
    sqlx::query!(
        "DELETE FROM oauth_clients WHERE NOT used AND stored_at < now() - $1::interval",
        KEEP_UNUSED as _
    )
    .execute(db)
    .await?;
    Ok(())
}
