//! Secrets that work once: pairing codes, and links that set a password.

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

pub async fn issue(db: &PgPool, purpose: Purpose, account: AccountId) -> Result<String> {
    let code = secret::generate(purpose.prefix);
    sqlx::query(
        "INSERT INTO one_use_codes (code_hash, purpose, account_id, expires_at) VALUES ($1, $2, $3, $4)",
    )
    .bind(secret::hash(&code))
    .bind(purpose.prefix)
    .bind(account)
    .bind(Utc::now() + purpose.lifetime)
    .execute(db)
    .await?;
    Ok(code)
}

pub async fn password_link(db: &PgPool, public_url: &str, account: AccountId) -> Result<String> {
    Ok(format!("{public_url}/set-password?code={}", issue(db, SET_PASSWORD, account).await?))
}

/// The name of the account that a code is for, leaving the code unused.
pub(crate) async fn account_name(db: &PgPool, purpose: Purpose, code: &str) -> Result<Option<String>> {
    let find = sqlx::query_scalar(
        "SELECT name FROM one_use_codes JOIN accounts ON id = account_id
         WHERE code_hash = $1 AND purpose = $2 AND expires_at > now()",
    );
    Ok(find.bind(secret::hash(code.trim())).bind(purpose.prefix).fetch_optional(db).await?)
}

/// Uses the code up. Run it in the transaction that acts on it, so that a failure leaves it unused.
pub(crate) async fn redeem(
    db: impl PgExecutor<'_>,
    purpose: Purpose,
    code: &str,
) -> Result<Option<AccountId>> {
    let redeem = "DELETE FROM one_use_codes WHERE code_hash = $1 AND purpose = $2 AND expires_at > now() RETURNING account_id";
    Ok(sqlx::query_scalar(redeem)
        .bind(secret::hash(code.trim()))
        .bind(purpose.prefix)
        .fetch_optional(db)
        .await?)
}

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM one_use_codes WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
