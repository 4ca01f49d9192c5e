//! Grants: an account's permission for one token or app to call some of the tools.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, GrantId, Result, Scopes, refuse};
use sqlx::{PgExecutor, PgPool};

use crate::{Gateway, names, oauth::access_tokens, secret, signals};

/// Who is calling.
#[derive(Clone, sqlx::FromRow)]
pub(crate) struct Caller {
    pub account_id: AccountId,
    /// Absent for the person in the console.
    pub grant_id: Option<GrantId>,
    #[sqlx(try_from = "String")]
    pub scopes: Scopes,
}

#[derive(sqlx::FromRow)]
pub struct Grant {
    pub id: GrantId,
    pub account: String,
    pub name: String,
    #[sqlx(try_from = "String")]
    pub scopes: Scopes,
    /// A long-lived token, and not an app that signed in.
    pub is_token: bool,
    pub created_at: DateTime<Utc>,
    pub last_used_at: Option<DateTime<Utc>>,
}

/// The caller that a bearer token stands for. Either kind is checked in full only when it is not cached.
pub(crate) async fn authenticate(gateway: &Gateway, bearer: &str) -> Result<Option<Arc<Caller>>> {
    let hash = secret::hash(bearer);
    let load = || async {
        let find = match access_tokens::verify(gateway, bearer).await? {
            Some(claims) => sqlx::query_as(
                "UPDATE grants SET last_used_at = now()
                 WHERE id = $1 AND account_id = $2 AND token_hash IS NULL AND revoked_at IS NULL
                   AND string_to_array($3, ' ') <@ string_to_array(scopes, ' ')
                 RETURNING account_id, id AS grant_id, $3 AS scopes",
            )
            .bind(claims.grant_id)
            .bind(claims.sub)
            .bind(claims.scope),
            None => sqlx::query_as(
                "UPDATE grants SET last_used_at = now() WHERE token_hash = $1 AND revoked_at IS NULL
                 RETURNING account_id, id AS grant_id, scopes",
            )
            .bind(hash),
        };
        find.fetch_optional(&gateway.db).await
    };
    gateway.caches.callers.get(hash, load).await
}

/// Makes a long-lived token. It is shown this once.
pub async fn create_token(
    db: impl PgExecutor<'_>,
    account: AccountId,
    name: &str,
    scopes: Scopes,
) -> Result<(GrantId, String)> {
    let (name, token) = (names::checked("token's name", name)?, secret::generate("lat"));
    Ok((insert(db, account, name, scopes, Some(secret::hash(&token))).await?, token))
}

pub(crate) async fn insert(
    db: impl PgExecutor<'_>,
    account: AccountId,
    name: &str,
    scopes: Scopes,
    token_hash: Option<secret::Hash>,
) -> sqlx::Result<GrantId> {
    let id = GrantId::generate();
    sqlx::query("INSERT INTO grants (id, account_id, name, scopes, token_hash) VALUES ($1, $2, $3, $4, $5)")
        .bind(id)
        .bind(account)
        .bind(name)
        .bind(scopes.to_string())
        .bind(token_hash)
        .execute(db)
        .await?;
    Ok(id)
}

/// The grants in force, of one account or of all.
pub async fn list(db: &PgPool, account: Option<AccountId>) -> Result<Vec<Grant>> {
    Ok(sqlx::query_as(
        "SELECT g.id, a.name AS account, g.name, scopes, token_hash IS NOT NULL AS is_token, g.created_at, last_used_at
         FROM grants g JOIN accounts a ON a.id = g.account_id
         WHERE revoked_at IS NULL AND ($1 IS NULL OR a.id = $1) ORDER BY g.id",
    )
    .bind(account)
    .fetch_all(db)
    .await?)
}

/// The grant that a long-lived token belongs to.
pub async fn of_token(db: &PgPool, token: &str) -> Result<Option<GrantId>> {
    let find = sqlx::query_scalar("SELECT id FROM grants WHERE token_hash = $1");
    Ok(find.bind(secret::hash(token)).fetch_optional(db).await?)
}

/// Revokes a grant, if `account` is absent or owns it. Gateways then cancel its unfinished tasks.
pub async fn revoke(db: &PgPool, id: GrantId, account: Option<AccountId>) -> Result<()> {
    let mut transaction = db.begin().await?;
    let owner = sqlx::query_scalar(
        "UPDATE grants SET revoked_at = coalesce(revoked_at, now())
         WHERE id = $1 AND ($2 IS NULL OR account_id = $2) RETURNING account_id",
    );
    let Some(owner) = owner.bind(id).bind(account).fetch_optional(&mut *transaction).await? else {
        refuse!(NotFound, "There is no token {id}. See `longarm token list`.");
    };
    signals::announce(&mut *transaction, owner).await?;
    Ok(transaction.commit().await?)
}

/// Revokes the account's grant, so that it holds on this gateway before the caller is answered.
pub(crate) async fn revoke_now(gateway: &Gateway, id: GrantId, account: AccountId) -> Result<()> {
    revoke(&gateway.db, id, Some(account)).await?;
    signals::apply(gateway, Some(account)).await
}
