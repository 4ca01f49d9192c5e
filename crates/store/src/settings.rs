//! What the gateway that last ran on a database has left there for commands that run beside it.

use longarm_protocol::Result;
use sqlx::PgPool;

/// For commands that print links.
pub async fn public_url(db: &PgPool) -> Result<String> {
    let stored = sqlx::query_scalar!("SELECT value FROM settings WHERE name = 'public_url'")
        .fetch_optional(db)
        .await?;
    Ok(stored.unwrap_or_else(|| "http://127.0.0.1:8750".into()))
}

pub async fn set_public_url(db: &PgPool, url: &str) -> Result<()> {
    sqlx::query!(
        "INSERT INTO settings VALUES ('public_url', $1) ON CONFLICT (name) DO UPDATE SET value = $1",
        url
    )
    .execute(db)
    .await?;
    Ok(())
}
