//! Who is calling: accounts, browser sessions, grants and the records of OAuth. Nothing here speaks HTTP.

pub mod accounts;
pub mod attempts;
pub mod browser_sessions;
mod callers;
pub mod codes;
pub mod grants;
pub mod names;
pub mod oauth;
mod password;
pub mod provider_links;
pub mod second_factor;
pub mod secret;
pub mod sign_in;

pub use callers::{Caller, Callers};
use longarm_protocol::Result;
use sqlx::PgPool;

/// Deletes whatever can no longer be used.
pub async fn delete_expired(db: &PgPool) -> Result<()> {
    attempts::delete_expired(db).await?;
    codes::delete_expired(db).await?;
    browser_sessions::delete_expired(db).await?;
    oauth::delete_expired(db).await
}
