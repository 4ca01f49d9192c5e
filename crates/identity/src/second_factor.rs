//! Time-based codes from an authenticator app (RFC 6238), asked for after the password.

use chrono::Utc;
use longarm_protocol::{AccountId, Code, Result, refuse};
use sqlx::{PgConnection, PgPool};
use totp_rs::{Builder, Secret};

use crate::{attempts::Limit, browser_sessions::Session, recovery_codes};

/// On the account alone, which is safe here: only someone with the password can use it up.
const GUESSES: Limit = Limit { what: "wrong codes for this account", most: 10, minutes: 60 };

const KEY_BYTES: usize = 20;

/// What the gateway and the authenticator share.
pub struct Key(Secret);

impl Key {
    /// The one that this browser is setting up. It stays the same until it is turned on.
    pub async fn offered_to(db: &PgPool, session: &Session) -> Result<Self> {
        let offer = sqlx::query_scalar!(
            r#"UPDATE browser_sessions SET offered_key = coalesce(offered_key, $2) WHERE id = $1 RETURNING offered_key AS "key!""#,
            session.session_id,
            &rand::random::<[u8; KEY_BYTES]>()[..]
        );
        Ok(Self(offer.fetch_one(db).await?.into()))
    }

    pub fn from_base32(text: &str) -> Option<Self> {
        Secret::try_from_base32(text).ok().filter(|secret| secret.len() == KEY_BYTES).map(Self)
    }

    pub fn to_base32(&self) -> String {
        self.0.to_base32()
    }
}

pub async fn is_on(db: &PgPool, account: AccountId) -> Result<bool> {
    Ok(key_of(db, account).await?.is_some())
}

/// `code` proves that the authenticator has the key. Gives new recovery codes.
pub async fn turn_on(db: &PgPool, session: &Session, key: &Key, code: &str) -> Result<Vec<String>> {
    let add = sqlx::query!(
        "WITH taken AS (UPDATE browser_sessions SET offered_key = NULL WHERE account_id = $1)
         INSERT INTO second_factors VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        session.account_id.0,
        key.0.as_bytes(),
        step_of(&key.0, code)?
    );
    let mut transaction = session.while_signed_in(db).await?;
    if add.execute(&mut *transaction).await?.rows_affected() == 0 {
        refuse!(Conflict, "You have a second factor already. Turn it off first, under Account.");
    }
    let codes = recovery_codes::renew(&mut transaction, session.account_id).await?;
    transaction.commit().await?;
    Ok(codes)
}

pub async fn turn_off(db: &PgPool, account: AccountId, code: &str) -> Result<()> {
    spend_code(db, account, code).await?;
    remove(&mut *db.acquire().await?, account).await
}

pub(crate) async fn remove(db: &mut PgConnection, account: AccountId) -> Result<()> {
    sqlx::query!("DELETE FROM second_factors WHERE account_id = $1", account.0).execute(&mut *db).await?;
    GUESSES.forget(db, &account.to_string()).await
}

/// Takes the app's code or a recovery code. Each works once.
pub async fn spend_code(db: &PgPool, account: AccountId, code: &str) -> Result<()> {
    // It is too long to guess, so it still works when the app's codes are locked out.
    if recovery_codes::has_the_form(code) {
        let wrong = || Code::NotAllowed.because("That recovery code is wrong or has been used. Try another.");
        return recovery_codes::spend(db, account, code).await?.then_some(()).ok_or_else(wrong);
    }
    GUESSES.count(db, &account.to_string()).await?;
    let step = step_of(&key_of(db, account).await?.unwrap_or_default(), code)?;
    let spend = sqlx::query!(
        "UPDATE second_factors SET last_step = $2 WHERE account_id = $1 AND last_step < $2",
        account.0,
        step
    );
    if spend.execute(db).await?.rows_affected() == 0 {
        refuse!(NotAllowed, "That code has been used. Wait for the app to show the next one.");
    }
    GUESSES.refund(db, &account.to_string()).await
}

async fn key_of(db: &PgPool, account: AccountId) -> Result<Option<Vec<u8>>> {
    let find = sqlx::query_scalar!("SELECT secret FROM second_factors WHERE account_id = $1", account.0);
    Ok(find.fetch_optional(db).await?)
}

/// The time step that `code` belongs to.
fn step_of(key: &[u8], code: &str) -> Result<i64> {
    let digits: String = code.split_whitespace().collect();
    let totp = Builder::new().with_secret(key).build().ok();
    let step = totp.and_then(|totp| totp.check(&digits, Utc::now().timestamp() as u64));
    step.map(|step| step as i64).ok_or_else(|| {
        Code::NotAllowed.because("That code is wrong or too old. Enter the one that the app shows now.")
    })
}
