//! Browser sessions, and the browsers that have signed in before. Only the hashes of their cookies are stored.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{AccountId, Code, Result};
use sqlx::{PgPool, PgTransaction};
use uuid::Uuid;

use crate::secret::Hash;

pub const LIFETIME: TimeDelta = TimeDelta::days(30);

/// How long a browser is known after it signs in.
pub const REMEMBERED: TimeDelta = TimeDelta::days(365);

/// A person who is signed in.
#[derive(Clone)]
pub struct Session {
    pub account_id: AccountId,
    /// The account's name.
    pub name: String,
    pub session_id: Uuid,
}

pub struct Browser {
    pub id: Uuid,
    pub is_this: bool,
    pub user_agent: String,
    pub last_used_at: DateTime<Utc>,
}

/// A browser's two cookies.
pub struct Cookies<T> {
    pub session: T,
    pub browser: T,
}

pub async fn find(db: &PgPool, cookie: Hash) -> Result<Option<Session>> {
    // The last use is written once a minute, so that most pages cost no commit.
    let find = sqlx::query_as!(
        Session,
        "WITH touched AS (
             UPDATE browser_sessions SET last_used_at = now()
             WHERE token_hash = $1 AND last_used_at < now() - interval '1 minute')
         SELECT account_id, name, s.id AS session_id FROM browser_sessions s JOIN accounts a ON a.id = account_id
         WHERE token_hash = $1 AND s.created_at > now() - $2::interval",
        &cookie[..],
        LIFETIME as _
    );
    Ok(find.fetch_optional(db).await?)
}

/// Signs a browser in, in place of any session that it had.
pub async fn begin(
    db: &PgPool,
    account: AccountId,
    user_agent: &str,
    old: Cookies<Option<Hash>>,
    new: Cookies<Hash>,
) -> Result<()> {
    sqlx::query!(
        "WITH replaced AS (DELETE FROM browser_sessions WHERE token_hash = $5),
              renamed AS (UPDATE known_browsers SET token_hash = $7 WHERE token_hash = $6 AND account_id <> $3),
              outdated AS (DELETE FROM known_browsers WHERE token_hash = $6 AND account_id = $3),
              known AS (INSERT INTO known_browsers VALUES ($7, $3, now() + $8))
         INSERT INTO browser_sessions (id, token_hash, account_id, user_agent) VALUES ($1, $2, $3, $4)",
        Uuid::now_v7(),
        &new.session[..],
        account.0,
        user_agent,
        old.session as _,
        old.browser as _,
        &new.browser[..],
        REMEMBERED as _
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn end(db: &PgPool, cookie: Hash) -> Result<()> {
    sqlx::query!("DELETE FROM browser_sessions WHERE token_hash = $1", &cookie[..]).execute(db).await?;
    Ok(())
}

/// Whether the browser with this lasting cookie has signed in to the account before.
pub(crate) async fn is_known(db: &PgPool, cookie: Hash, account: Option<AccountId>) -> Result<bool> {
    let find = sqlx::query!(
        "SELECT FROM known_browsers WHERE token_hash = $1 AND account_id = $2",
        &cookie[..],
        account as _
    );
    Ok(find.fetch_optional(db).await?.is_some())
}

impl Session {
    /// The account's signed-in browsers, this one first.
    pub async fn browsers(&self, db: &PgPool) -> Result<Vec<Browser>> {
        let list = sqlx::query_as!(
            Browser,
            r#"SELECT id, id = $2 AS "is_this!", user_agent, last_used_at FROM browser_sessions WHERE account_id = $1
               ORDER BY 2 DESC, last_used_at DESC"#,
            self.account_id.0,
            self.session_id
        );
        Ok(list.fetch_all(db).await?)
    }

    pub async fn sign_out_browser(&self, db: &PgPool, id: Uuid) -> Result<()> {
        let end = sqlx::query!(
            "DELETE FROM browser_sessions WHERE id = $1 AND account_id = $2",
            id,
            self.account_id.0
        );
        end.execute(db).await?;
        Ok(())
    }

    /// A transaction in which to make a credential or a channel. A reset of the account comes wholly before it, and
    /// this refuses, or wholly after it, and undoes it.
    pub async fn while_signed_in(&self, db: &PgPool) -> Result<PgTransaction<'static>> {
        let mut transaction = db.begin().await?;
        sqlx::query!("SELECT FROM accounts WHERE id = $1 FOR NO KEY UPDATE", self.account_id.0)
            .execute(&mut *transaction)
            .await?;
        let session = sqlx::query!("SELECT FROM browser_sessions WHERE id = $1", self.session_id);
        match session.fetch_optional(&mut *transaction).await? {
            Some(_) => Ok(transaction),
            None => Err(Code::NotAllowed.because("This browser has just been signed out. Sign in again.")),
        }
    }
}

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!(
        "WITH forgotten AS (DELETE FROM known_browsers WHERE expires_at < now())
         DELETE FROM browser_sessions WHERE created_at < now() - $1::interval",
        LIFETIME as _
    )
    .execute(db)
    .await?;
    Ok(())
}
