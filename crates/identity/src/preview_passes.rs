//! What lets a browser into one preview. It ends with the session that it was given to.

use longarm_protocol::{PreviewId, Result};
use sqlx::PgPool;

use crate::{
    browser_sessions::{LIFETIME, Session},
    secret::Hash,
};

/// A ticket travels in an address, so it works once, and for a minute.
pub async fn issue_ticket(db: &PgPool, ticket: Hash, session: &Session, preview: PreviewId) -> Result<()> {
    sqlx::query!(
        "WITH lapsed AS (DELETE FROM preview_passes WHERE session_id = $3 AND is_ticket AND created_at < now() - interval '1 minute')
         INSERT INTO preview_passes (token_hash, preview_id, session_id, is_ticket) VALUES ($1, $2, $3, true)",
        &ticket[..],
        preview.0,
        session.session_id
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Turns a ticket into `pass`, in place of the browser's `old` one. False if it is no good ticket for that preview.
pub async fn exchange(
    db: &PgPool,
    preview: PreviewId,
    ticket: Hash,
    pass: Hash,
    old: Option<Hash>,
) -> Result<bool> {
    let exchange = sqlx::query!(
        "WITH exchanged AS (
             UPDATE preview_passes SET token_hash = $3, is_ticket = false
             WHERE token_hash = $2 AND preview_id = $1 AND is_ticket AND created_at > now() - interval '1 minute' RETURNING 1),
         replaced AS (DELETE FROM preview_passes WHERE token_hash = $4 AND NOT is_ticket AND EXISTS (SELECT FROM exchanged))
         SELECT FROM exchanged",
        preview.0,
        &ticket[..],
        &pass[..],
        old as _
    );
    Ok(exchange.fetch_optional(db).await?.is_some())
}

/// The preview that is served at `origin`, if the pass is for that one.
pub async fn admitted(db: &PgPool, pass: Hash, origin: &str) -> Result<Option<PreviewId>> {
    let find = sqlx::query_scalar!(
        "SELECT preview_id FROM preview_passes JOIN previews p ON p.id = preview_id JOIN browser_sessions s ON s.id = session_id
         WHERE preview_passes.token_hash = $1 AND NOT is_ticket AND origin = $2 AND s.created_at > now() - $3::interval",
        &pass[..],
        origin,
        LIFETIME as _
    );
    Ok(find.fetch_optional(db).await?.map(PreviewId))
}
