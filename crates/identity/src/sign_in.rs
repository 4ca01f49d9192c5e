//! Checks a name and a password, within the limits on guessing.

use longarm_protocol::{AccountId, Code, Result, refuse};
use sqlx::PgPool;

use crate::{attempts::Limit, browser_sessions, names, password, secret};

// No limit is on an account alone, since a stranger could use that up. A browser that has signed in before has
// its own, so not even a stranger behind the same address keeps it out.
const FROM_BROWSER: Limit = Limit { what: "wrong passwords from this browser", most: 10, minutes: 5 };
const FOR_ACCOUNT: Limit =
    Limit { what: "wrong passwords for this account from your network", most: 10, minutes: 5 };
const FROM_NETWORK: Limit = Limit { what: "wrong passwords from your network", most: 100, minutes: 5 };

/// Where an attempt comes from.
pub struct Origin<'a> {
    pub network: String,
    /// The browser's lasting cookie.
    pub browser: Option<&'a str>,
}

/// A password that was right.
pub struct Proof {
    pub account_id: AccountId,
    stored: String,
}

pub async fn check_password(db: &PgPool, origin: Origin<'_>, name: &str, given: &str) -> Result<Proof> {
    let proof = find(db, name).await?;
    let limits = match origin.browser {
        Some(cookie)
            if browser_sessions::is_known(
                db,
                secret::hash(cookie),
                proof.as_ref().map(|it| it.account_id),
            )
            .await? =>
        {
            vec![(FROM_BROWSER, cookie.to_owned())]
        }
        _ => vec![
            (FROM_NETWORK, origin.network.clone()),
            (FOR_ACCOUNT, format!("{} {}", origin.network, names::key(name))),
        ],
    };
    for (limit, subject) in &limits {
        limit.count(db, subject).await?;
    }
    let stored = proof.as_ref().map(|proof| proof.stored.clone());
    let (true, Some(proof)) = (password::matches(given, stored).await, proof) else {
        refuse!(NotAllowed, "That name or password is wrong. Check both, and try again.");
    };
    for (limit, subject) in &limits {
        limit.refund(db, subject).await?;
    }
    Ok(proof)
}

async fn find(db: &PgPool, name: &str) -> Result<Option<Proof>> {
    let Ok(name) = names::checked("account's name", name) else { return Ok(None) };
    let find = sqlx::query_as!(
        Proof,
        r#"SELECT id AS account_id, password AS "stored!" FROM accounts WHERE name_key = $1 AND password IS NOT NULL"#,
        names::key(name)
    );
    Ok(find.fetch_optional(db).await?)
}

impl Proof {
    /// Refuses if it is no longer the account's password. It waits for a reset that is under way.
    pub async fn check_not_reset(&self, db: &PgPool) -> Result<()> {
        let find = sqlx::query!(
            "SELECT FROM accounts WHERE id = $1 AND password = $2 FOR SHARE",
            self.account_id.0,
            self.stored
        );
        let changed = || Code::NotAllowed.because("The password has just been changed. Sign in again.");
        find.fetch_optional(db).await?.map(drop).ok_or_else(changed)
    }
}
