//! What the OAuth server stores and signs. Its endpoints are in the gateway crate.

pub mod access_tokens;
pub mod authorization_codes;
pub mod clients;
pub mod keys;
pub mod refresh_tokens;

use longarm_protocol::Result;
use sqlx::PgPool;

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    authorization_codes::delete_expired(db).await?;
    refresh_tokens::delete_expired(db).await?;
    clients::delete_unused(db).await?;
    keys::delete_expired(db).await
}
