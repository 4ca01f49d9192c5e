//! Accounts: one person each, owning everything else.

pub(crate) mod attempts;
pub mod codes;
pub mod password;

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, Code, Result};
use sqlx::PgPool;

use crate::{names, signals};

#[derive(Clone, sqlx::FromRow)]
pub struct Account {
    pub id: AccountId,
    pub name: String,
    pub has_password: bool,
    pub created_at: DateTime<Utc>,
}

macro_rules! columns {
    () => {
        "id, name, password IS NOT NULL AS has_password, created_at"
    };
}

pub async fn add(db: &PgPool, name: &str, password: Option<&str>) -> Result<Account> {
    let name = names::checked("account's name", name)?;
    let password = password::hash_if_given(password).await?;
    sqlx::query_as(concat!(
        "INSERT INTO accounts (id, name, name_key, password) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING ",
        columns!()
    ))
    .bind(AccountId::generate())
    .bind(name)
    .bind(names::key(name))
    .bind(password)
    .fetch_optional(db)
    .await?
    .ok_or_else(|| Code::Conflict.because(format!("The account {name:?} exists already. Choose another name.")))
}

pub async fn named(db: &PgPool, name: &str) -> Result<Account> {
    sqlx::query_as(concat!("SELECT ", columns!(), " FROM accounts WHERE name_key = $1"))
        .bind(names::key(names::checked("account's name", name)?))
        .fetch_optional(db)
        .await?
        .ok_or_else(|| {
            Code::NotFound.because(format!("There is no account {name:?}. See `longarm account list`."))
        })
}

pub async fn list(db: &PgPool) -> Result<Vec<Account>> {
    Ok(sqlx::query_as(concat!("SELECT ", columns!(), " FROM accounts ORDER BY id")).fetch_all(db).await?)
}

/// The account of that name and its password's hash, if it has a password.
pub(crate) async fn with_password(db: &PgPool, name: &str) -> Result<Option<(AccountId, String)>> {
    let find =
        sqlx::query_as("SELECT id, password FROM accounts WHERE name_key = $1 AND password IS NOT NULL");
    Ok(find.bind(names::key(names::checked("account's name", name)?)).fetch_optional(db).await?)
}

/// Refuses if `stored` is no longer the account's password hash. It waits for a reset that is under way.
pub(crate) async fn check_not_reset(db: &PgPool, account: AccountId, stored: &str) -> Result<()> {
    let find = sqlx::query("SELECT FROM accounts WHERE id = $1 AND password = $2 FOR SHARE");
    let found = find.bind(account).bind(stored).fetch_optional(db).await?;
    found
        .map(drop)
        .ok_or_else(|| Code::NotAllowed.because("The password has just been changed. Sign in again."))
}

/// Sets the password of the link's account, and voids its other links. A refused password leaves the link unused.
pub(crate) async fn set_password_by_link(
    db: &PgPool,
    code: &str,
    password: &str,
) -> Result<Option<AccountId>> {
    let password = password::hash(password).await?;
    let mut transaction = db.begin().await?;
    let Some(account) = codes::redeem(&mut *transaction, codes::SET_PASSWORD, code).await? else {
        return Ok(None);
    };
    sqlx::query(
        "WITH voided AS (DELETE FROM one_use_codes WHERE account_id = $1 AND purpose = $3)
         UPDATE accounts SET password = $2 WHERE id = $1",
    )
    .bind(account)
    .bind(password)
    .bind(codes::SET_PASSWORD.prefix)
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await?;
    Ok(Some(account))
}

/// Replaces or clears the password, and revokes everything that the old one could have granted.
pub async fn reset(db: &PgPool, account: AccountId, password: Option<&str>) -> Result<()> {
    let password = password::hash_if_given(password).await?;
    let mut transaction = db.begin().await?;
    let set = sqlx::query("UPDATE accounts SET password = $2 WHERE id = $1");
    set.bind(account).bind(password).execute(&mut *transaction).await?;
    // A password gives a session, a session a code, and a code a grant. Each statement waits for such a step that is
    // under way, so the next one sees what it made.
    for statement in [
        "DELETE FROM browser_sessions WHERE account_id = $1",
        "DELETE FROM authorization_codes WHERE account_id = $1",
        "UPDATE grants SET revoked_at = now() WHERE account_id = $1 AND revoked_at IS NULL",
        "DELETE FROM second_factors WHERE account_id = $1",
        "DELETE FROM channels WHERE account_id = $1",
        "DELETE FROM known_browsers WHERE account_id = $1",
        "DELETE FROM provider_identities WHERE account_id = $1",
        "DELETE FROM pairing_offers WHERE answered_by = $1",
        "DELETE FROM one_use_codes WHERE account_id = $1",
    ] {
        sqlx::query(statement).bind(account).execute(&mut *transaction).await?;
    }
    signals::announce(&mut *transaction, account).await?;
    Ok(transaction.commit().await?)
}

/// Deletes the account and all that it owns. Its devices are cut off.
pub async fn remove(db: &PgPool, account: AccountId) -> Result<()> {
    let mut transaction = db.begin().await?;
    sqlx::query(
        "WITH gone AS (DELETE FROM tasks WHERE account_id = $1 RETURNING id),
              events AS (DELETE FROM task_events WHERE task_id IN (SELECT id FROM gone)),
              records AS (DELETE FROM audit WHERE account_id = $1)
         DELETE FROM accounts WHERE id = $1",
    )
    .bind(account)
    .execute(&mut *transaction)
    .await?;
    signals::announce(&mut *transaction, account).await?;
    Ok(transaction.commit().await?)
}
