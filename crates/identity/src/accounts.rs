//! Accounts: one person each, owning everything else.

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, Code, Result};
use longarm_store::signals;
use sqlx::{PgConnection, PgPool};

use crate::{browser_sessions::Session, codes, names, password, recovery_codes, second_factor};

#[derive(Clone)]
pub struct Account {
    pub id: AccountId,
    pub name: String,
    pub has_password: bool,
    pub created_at: DateTime<Utc>,
}

macro_rules! query_accounts {
    ($before:literal, $after:literal $(, $argument:expr)*) => {
        sqlx::query_as!(
            Account,
            $before + r#" id, name, password IS NOT NULL AS "has_password!", created_at "# + $after
            $(, $argument)*
        )
    };
}

pub async fn add(db: &PgPool, name: &str, password: Option<&str>) -> Result<Account> {
    let name = names::checked("account's name", name)?;
    let (id, key, password) =
        (AccountId::generate(), names::key(name), password::hash_if_given(password).await?);
    let add = query_accounts!(
        "INSERT INTO accounts (id, name, name_key, password) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING",
        "",
        id.0,
        name,
        key,
        password
    );
    let taken =
        || Code::Conflict.because(format!("The account {name:?} exists already. Choose another name."));
    add.fetch_optional(db).await?.ok_or_else(taken)
}

pub async fn named(db: &PgPool, name: &str) -> Result<Account> {
    let key = names::key(names::checked("account's name", name)?);
    let missing =
        || Code::NotFound.because(format!("There is no account {name:?}. See `longarm account list`."));
    query_accounts!("SELECT", "FROM accounts WHERE name_key = $1", key)
        .fetch_optional(db)
        .await?
        .ok_or_else(missing)
}

pub async fn list(db: &PgPool) -> Result<Vec<Account>> {
    Ok(query_accounts!("SELECT", "FROM accounts ORDER BY id").fetch_all(db).await?)
}

/// Sets the password of the link's account, voids its other links and signs its browsers out. A refused password leaves
/// the link unused.
pub async fn set_password_by_link(db: &PgPool, code: &str, password: &str) -> Result<Option<AccountId>> {
    let password = password::hash(password).await?;
    let mut transaction = db.begin().await?;
    let Some(account) = codes::redeem(&mut *transaction, codes::SET_PASSWORD, code).await? else {
        return Ok(None);
    };
    sqlx::query!(
        "WITH voided AS (DELETE FROM one_use_codes WHERE account_id = $1 AND purpose = $3),
              signed_out AS (DELETE FROM browser_sessions WHERE account_id = $1)
         UPDATE accounts SET password = $2 WHERE id = $1",
        account.0,
        password,
        codes::SET_PASSWORD.prefix
    )
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await?;
    Ok(Some(account))
}

/// Sets the password of a person who is signed in, and signs their other browsers out. Whoever had the old one may have
/// made recovery codes, so any are replaced by the ones that this gives.
pub async fn change_password(db: &PgPool, session: &Session, password: &str) -> Result<Vec<String>> {
    let password = password::hash(password).await?;
    let mut transaction = session.while_signed_in(db).await?;
    sqlx::query!(
        "WITH signed_out AS (DELETE FROM browser_sessions WHERE account_id = $1 AND id <> $2),
              voided AS (DELETE FROM one_use_codes WHERE account_id = $1)
         UPDATE accounts SET password = $3 WHERE id = $1",
        session.account_id.0,
        session.session_id,
        password
    )
    .execute(&mut *transaction)
    .await?;
    let codes = match recovery_codes::count(&mut *transaction, session.account_id).await? {
        0 => Vec::new(),
        _ => recovery_codes::renew(&mut transaction, session.account_id).await?,
    };
    transaction.commit().await?;
    Ok(codes)
}

/// For a person who is locked out: removes their second factor and recovery codes, and revokes nothing.
pub async fn recover(db: &PgPool, account: AccountId) -> Result<()> {
    let mut transaction = db.begin().await?;
    remove_codes(&mut transaction, account).await?;
    Ok(transaction.commit().await?)
}

async fn remove_codes(transaction: &mut PgConnection, account: AccountId) -> Result<()> {
    sqlx::query!("DELETE FROM recovery_codes WHERE account_id = $1", account.0)
        .execute(&mut *transaction)
        .await?;
    second_factor::remove(transaction, account).await
}

/// Replaces or clears the password, and revokes everything that the old one could have granted.
pub async fn reset(db: &PgPool, account: AccountId, password: Option<&str>) -> Result<()> {
    let (id, password) = (account.0, password::hash_if_given(password).await?);
    let mut transaction = db.begin().await?;
    // A password gives a session, a session a code, and a code a grant. Each statement waits for such a step that is
    // under way, so the next one sees what it made.
    for statement in [
        sqlx::query!("UPDATE accounts SET password = $2 WHERE id = $1", id, password),
        sqlx::query!("DELETE FROM browser_sessions WHERE account_id = $1", id),
        sqlx::query!("DELETE FROM authorization_codes WHERE account_id = $1", id),
        sqlx::query!("UPDATE grants SET revoked_at = now() WHERE account_id = $1 AND revoked_at IS NULL", id),
        sqlx::query!("DELETE FROM channels WHERE account_id = $1", id),
        sqlx::query!("DELETE FROM known_browsers WHERE account_id = $1", id),
        sqlx::query!("DELETE FROM provider_identities WHERE account_id = $1", id),
        sqlx::query!("DELETE FROM pairing_offers WHERE answered_by = $1", id),
        sqlx::query!("DELETE FROM one_use_codes WHERE account_id = $1", id),
    ] {
        statement.execute(&mut *transaction).await?;
    }
    remove_codes(&mut transaction, account).await?;
    signals::announce(&mut *transaction, account).await?;
    Ok(transaction.commit().await?)
}

/// Deletes the account and all that it owns. Its devices are cut off.
pub async fn remove(db: &PgPool, account: AccountId) -> Result<()> {
    let mut transaction = db.begin().await?;
    sqlx::query!(
        "WITH gone AS (DELETE FROM tasks WHERE account_id = $1 RETURNING id),
              events AS (DELETE FROM task_events WHERE task_id IN (SELECT id FROM gone)),
              records AS (DELETE FROM audit WHERE account_id = $1)
         DELETE FROM accounts WHERE id = $1",
        account.0
    )
    .execute(&mut *transaction)
    .await?;
    signals::announce(&mut *transaction, account).await?;
    Ok(transaction.commit().await?)
}
