//! Which account a person at the OpenID Connect provider is. No account is ever made here.

use longarm_protocol::{AccountId, Result, refuse};
use longarm_store::Json;
use sqlx::PgPool;

use crate::accounts;

/// The page on which a person links their account.
pub const PAGE: &str = "/sign-in/oidc/link";

/// Someone whom the provider vouches for.
pub struct Person {
    pub issuer: String,
    pub subject: String,
    pub verified_email: Option<String>,
}

/// The linked account. A verified e-mail address links an account of that name the first time, and after that only
/// the provider's own id counts, since addresses change hands.
pub async fn account_of(db: &PgPool, person: &Person) -> Result<AccountId> {
    let find = sqlx::query_scalar!(
        "SELECT account_id FROM provider_identities WHERE issuer = $1 AND subject = $2",
        person.issuer,
        Json(&person.subject) as _
    );
    if let Some(account) = find.fetch_optional(db).await? {
        return Ok(account);
    }
    if let Some(email) = person.verified_email.as_deref().filter(|email| email.contains('@'))
        && let Ok(account) = accounts::named(db, email).await
        // Names also match across Unicode forms, and such addresses may be different people's.
        && account.name.eq_ignore_ascii_case(email)
    {
        return link(db, person, account.id).await.map(|()| account.id);
    }
    refuse!(
        NotAllowed,
        "No account here is linked to that sign-in. Sign in with your password, then link it at {PAGE}."
    )
}

pub async fn link(db: &PgPool, person: &Person, account: AccountId) -> Result<()> {
    let link = sqlx::query!(
        "INSERT INTO provider_identities VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        person.issuer,
        Json(&person.subject) as _,
        account.0
    );
    if link.execute(db).await?.rows_affected() == 0 {
        refuse!(Conflict, "That sign-in or that account is linked already. Unlink it first, at {PAGE}.");
    }
    Ok(())
}

pub async fn is_linked(db: &PgPool, account: AccountId) -> Result<bool> {
    let find = sqlx::query!("SELECT FROM provider_identities WHERE account_id = $1", account.0);
    Ok(find.fetch_optional(db).await?.is_some())
}

pub async fn unlink(db: &PgPool, account: AccountId) -> Result<()> {
    sqlx::query!("DELETE FROM provider_identities WHERE account_id = $1", account.0).execute(db).await?;
    Ok(())
}
