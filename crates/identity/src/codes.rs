//! Secrets that work once: pairing codes, links that set a password, and tickets for a second factor.

use chrono::{TimeDelta, Utc};
use longarm_protocol::{AccountId, Result};
use sqlx::{PgExecutor, PgPool};

use crate::secret;

#[derive(Clone, Copy)]
pub struct Purpose {
    pub(crate) prefix: &'static str,
    pub lifetime: TimeDelta,
}

pub const PAIRING: Purpose = Purpose { prefix: "lap", lifetime: TimeDelta::minutes(15) };
pub const SET_PASSWORD: Purpose = Purpose { prefix: "law", lifetime: TimeDelta::hours(24) };

/// Stands for a proven password while the second factor's code is awaited.
pub const SIGN_IN_TICKET: Purpose = Purpose { prefix: "lac", lifetime: TimeDelta::minutes(10) };

pub async fn issue(db: &PgPool, purpose: Purpose, account: AccountId) -> Result<String> {
    let code = secret::generate(purpose.prefix);
    sqlx::query!(
        "INSERT INTO one_use_codes (code_hash, purpose, account_id, expires_at) VALUES ($1, $2, $3, $4)",
        secret::hash(&code) as _,
        purpose.prefix,
        account.0,
        Utc::now() + purpose.lifetime
    )
    .execute(db)
    .await?;
    Ok(code)
}

pub async fn password_link(db: &PgPool, public_url: &str, account: AccountId) -> Result<String> {
    Ok(format!("{public_url}/set-password?code={}", issue(db, SET_PASSWORD, account).await?))
}

/// The account that a code is for, and its name. The code stays unused.
pub async fn account_of(db: &PgPool, purpose: Purpose, code: &str) -> Result<Option<(AccountId, String)>> {
    let find = sqlx::query!(
        "SELECT id, name FROM one_use_codes JOIN accounts ON id = account_id
         WHERE code_hash = $1 AND purpose = $2 AND expires_at > now()",
        secret::hash(code.trim()) as _,
        purpose.prefix
    );
    Ok(find.fetch_optional(db).await?.map(|account| (account.id, account.name)))
}

/// Uses the code up. Run it in the transaction that acts on it, so that a failure leaves it unused.
pub async fn redeem(db: impl PgExecutor<'_>, purpose: Purpose, code: &str) -> Result<Option<AccountId>> {
    let redeem = sqlx::query_scalar!(
        "DELETE FROM one_use_codes WHERE code_hash = $1 AND purpose = $2 AND expires_at > now() RETURNING account_id",
        secret::hash(code.trim()) as _,
        purpose.prefix
    );
    Ok(redeem.fetch_optional(db).await?)
}

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!("DELETE FROM one_use_codes WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
