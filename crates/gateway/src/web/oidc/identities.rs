//! Which account a person at the provider is. No account is ever made here.

use longarm_protocol::{AccountId, Result, refuse};
use sqlx::PgPool;

use super::provider::Identity;
use crate::{accounts, db::Json};

/// The linked account. A verified e-mail address links an account of that name the first time, and after that only
/// the provider's own id counts, since addresses change hands.
pub async fn account_of(db: &PgPool, identity: &Identity) -> Result<AccountId> {
    let find =
        sqlx::query_scalar("SELECT account_id FROM provider_identities WHERE issuer = $1 AND subject = $2");
    if let Some(account) = find.bind(&identity.iss).bind(Json(&identity.sub)).fetch_optional(db).await? {
        return Ok(account);
    }
    if let Some(email) = identity.verified_email().filter(|email| email.contains('@'))
        && let Ok(account) = accounts::named(db, email).await
        // Names also match across Unicode forms, and such addresses may be different people's.
        && account.name.eq_ignore_ascii_case(email)
    {
        return link(db, identity, account.id).await.map(|()| account.id);
    }
    refuse!(
        NotAllowed,
        "No account here is linked to that sign-in. Sign in with your password, then link it at {}.",
        super::LINK_PATH
    )
}

pub async fn link(db: &PgPool, identity: &Identity, account: AccountId) -> Result<()> {
    let link = sqlx::query("INSERT INTO provider_identities VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
    if link.bind(&identity.iss).bind(Json(&identity.sub)).bind(account).execute(db).await?.rows_affected()
        == 0
    {
        refuse!(
            Conflict,
            "That sign-in or that account is linked already. Unlink it first, at {}.",
            super::LINK_PATH
        );
    }
    Ok(())
}

pub async fn is_linked(db: &PgPool, account: AccountId) -> Result<bool> {
    let find = sqlx::query("SELECT FROM provider_identities WHERE account_id = $1");
    Ok(find.bind(account).fetch_optional(db).await?.is_some())
}

pub async fn unlink(db: &PgPool, account: AccountId) -> Result<()> {
    sqlx::query("DELETE FROM provider_identities WHERE account_id = $1").bind(account).execute(db).await?;
    Ok(())
}
