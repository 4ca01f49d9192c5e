//! Refresh tokens, which rotate.
//!
//! Hosts refresh in parallel, and their processes hold tokens of different ages. If each such refresh made a token of
//! its own, either all would have to stay valid, and theft would never show, or the one that the host kept might
//! not. So each token is derived from the one before, and a recently superseded one is answered with the current
//! one. Deriving takes a token and the grant's salt: the database alone yields none, and nor does a token alone.

use aws_lc_rs::hmac;
use base64::prelude::*;
use chrono::TimeDelta;
use longarm_protocol::{AccountId, GrantId, Result, Scopes};
use sqlx::{PgConnection, PgPool};

use super::authorization_codes::Exchange;
use crate::secret;

const PREFIX: &str = "lar";

/// How long a superseded token still works.
const GRACE: TimeDelta = TimeDelta::hours(1);

/// How long its use is still recognised as theft. After that it is merely unknown.
const REMEMBERED: TimeDelta = TimeDelta::days(90);

/// A refresh token of a grant in force.
pub struct Presented {
    pub grant_id: GrantId,
    pub account_id: AccountId,
    pub client_id: String,
    pub scopes: Scopes,
    pub is_past_grace: bool,
    salt: Vec<u8>,
    rotation: i64,
    rotations: i64,
}

/// Makes a new grant an app's, and gives its first token.
pub async fn first(
    transaction: &mut PgConnection,
    grant: GrantId,
    exchange: &Exchange<'_>,
) -> Result<String> {
    let token = secret::generate(PREFIX);
    sqlx::query!(
        "WITH app AS (INSERT INTO app_grants (grant_id, client_id, salt, exchange_hash) VALUES ($1, $2, $3, $5))
         INSERT INTO refresh_tokens (token_hash, grant_id, rotation) VALUES ($4, $1, 0)",
        grant.0,
        exchange.client_id,
        rand::random::<[u8; 32]>() as _,
        secret::hash(&token) as _,
        exchange.hash() as _
    )
    .execute(transaction)
    .await?;
    Ok(token)
}

pub async fn find(db: &PgPool, token: &str) -> Result<Option<Presented>> {
    let find = sqlx::query_as!(
        Presented,
        r#"SELECT r.grant_id, account_id, client_id, scopes, salt, rotation, rotations,
                  coalesce(superseded_at < now() - $2::interval, false) AS "is_past_grace!"
           FROM refresh_tokens r JOIN app_grants USING (grant_id) JOIN grants ON id = grant_id
           WHERE r.token_hash = $1 AND revoked_at IS NULL"#,
        secret::hash(token) as _,
        GRACE as _
    );
    Ok(find.fetch_optional(db).await?)
}

/// The token to use next. Parallel calls derive the same one, and one of them stores it.
pub async fn rotate(db: &PgPool, presented: &Presented, token: &str) -> Result<String> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, &presented.salt);
    let after = |token: &str| {
        format!("{PREFIX}_{}", BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&key, token.as_bytes())))
    };
    if presented.rotation < presented.rotations {
        return Ok((presented.rotation..presented.rotations).fold(token.to_owned(), |token, _| after(&token)));
    }
    let next = after(token);
    sqlx::query!(
        "WITH rotated AS (UPDATE app_grants SET rotations = rotations + 1 WHERE grant_id = $1 AND rotations = $2 RETURNING rotations),
              superseded AS (UPDATE refresh_tokens SET superseded_at = now() FROM rotated WHERE token_hash = $3)
         INSERT INTO refresh_tokens (token_hash, grant_id, rotation) SELECT $4, $1, rotations FROM rotated",
        presented.grant_id.0,
        presented.rotation,
        secret::hash(token) as _,
        secret::hash(&next) as _
    )
    .execute(db)
    .await?;
    Ok(next)
}

pub(super) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!(
        "DELETE FROM refresh_tokens
         WHERE superseded_at < now() - $1::interval OR grant_id IN (SELECT id FROM grants WHERE revoked_at IS NOT NULL)",
        REMEMBERED as _
    )
    .execute(db)
    .await?;
    Ok(())
}
