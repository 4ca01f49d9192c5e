//! Grants: an account's permission for one token or app to call some of the tools.

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, GrantId, Result, Scopes, refuse};
use longarm_store::signals;
use sqlx::{PgConnection, PgExecutor, PgPool};

use crate::{names, secret};

pub struct Grant {
    pub id: GrantId,
    pub account: String,
    pub name: String,
    pub scopes: Scopes,
    /// A long-lived token, and not an app that signed in.
    pub is_token: bool,
    pub created_at: DateTime<Utc>,
    pub last_used_at: Option<DateTime<Utc>>,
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

pub async fn insert(
    db: impl PgExecutor<'_>,
    account: AccountId,
    name: &str,
    scopes: Scopes,
    token_hash: Option<secret::Hash>,
) -> Result<GrantId> {
    let id = GrantId::generate();
    sqlx::query!(
        "INSERT INTO grants (id, account_id, name, scopes, token_hash) VALUES ($1, $2, $3, $4, $5)",
        id.0,
        account.0,
        name,
        scopes.to_string(),
        token_hash as _
    )
    .execute(db)
    .await?;
    Ok(id)
}

/// The grants in force, of one account or of all.
pub async fn list(db: &PgPool, account: Option<AccountId>) -> Result<Vec<Grant>> {
    Ok(sqlx::query_as!(
        Grant,
        r#"SELECT g.id, a.name AS account, g.name, scopes, token_hash IS NOT NULL AS "is_token!", g.created_at, last_used_at
           FROM grants g JOIN accounts a ON a.id = g.account_id
           WHERE revoked_at IS NULL AND ($1::uuid IS NULL OR a.id = $1) ORDER BY g.id"#,
        account as _
    )
    .fetch_all(db)
    .await?)
}

/// The grants in force of the app with this id or this name, since an app may register anew each time.
pub async fn of_app(db: &PgPool, account: AccountId, client_id: &str, name: &str) -> Result<Vec<Grant>> {
    let same_id = sqlx::query_scalar!(
        "SELECT id FROM grants JOIN app_grants ON grant_id = id WHERE account_id = $1 AND client_id = $2",
        account.0,
        client_id
    );
    let (same_id, mut all) = (same_id.fetch_all(db).await?, list(db, Some(account)).await?);
    all.retain(|grant| !grant.is_token && (grant.name == name || same_id.contains(&grant.id)));
    Ok(all)
}

/// The id and name of each grant that the account ever had, newest first, and whether it is revoked.
pub async fn ever_made(db: &PgPool, account: AccountId) -> Result<Vec<(GrantId, String, bool)>> {
    let all = sqlx::query!(
        "SELECT id, name, revoked_at FROM grants WHERE account_id = $1 ORDER BY id DESC",
        account.0
    );
    Ok(all.map(|grant| (grant.id, grant.name, grant.revoked_at.is_some())).fetch_all(db).await?)
}

/// The grant that a long-lived token belongs to.
pub async fn of_token(db: &PgPool, token: &str) -> Result<Option<GrantId>> {
    let find = sqlx::query_scalar!("SELECT id FROM grants WHERE token_hash = $1", secret::hash(token) as _);
    Ok(find.fetch_optional(db).await?)
}

/// Revokes a grant, if `account` is absent or owns it. Gateways then cancel its unfinished tasks.
pub async fn revoke(db: &PgPool, id: GrantId, account: Option<AccountId>) -> Result<()> {
    let mut transaction = db.begin().await?;
    revoke_in(&mut transaction, id, account).await?;
    Ok(transaction.commit().await?)
}

pub async fn revoke_in(
    transaction: &mut PgConnection,
    id: GrantId,
    account: Option<AccountId>,
) -> Result<()> {
    let revoke = sqlx::query_scalar!(
        "UPDATE grants SET revoked_at = coalesce(revoked_at, now())
         WHERE id = $1 AND ($2::uuid IS NULL OR account_id = $2) RETURNING account_id",
        id.0,
        account as _
    );
    let Some(owner) = revoke.fetch_optional(&mut *transaction).await? else {
        refuse!(NotFound, "There is no token {id}. See `longarm token list`.");
    };
    signals::announce(transaction, owner).await?;
    Ok(())
}
