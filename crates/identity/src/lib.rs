//! Who is calling: accounts, browser sessions, grants and the records of OAuth. Nothing here speaks HTTP.
//!
//! The modules are layers, from the bottom up. Each imports only from the groups before its own.

pub mod names;
mod password;
pub mod secret;

pub mod attempts;
pub mod browser_sessions;
pub mod codes;
pub mod grants;
pub mod push_key;
pub mod recovery_codes;
pub mod sent_forms;

pub mod oauth;
pub mod preview_passes;
pub mod second_factor;
pub mod sign_in;

pub mod accounts;

mod callers;
pub mod provider_links;

pub use callers::{Caller, Callers};
use longarm_protocol::Result;
use sqlx::PgPool;

/// Deletes whatever can no longer be used.
pub async fn delete_expired(db: &PgPool) -> Result<()> {
    attempts::delete_expired(db).await?;
    codes::delete_expired(db).await?;
    sent_forms::delete_expired(db).await?;
    browser_sessions::delete_expired(db).await?;
    oauth::delete_expired(db).await
}
