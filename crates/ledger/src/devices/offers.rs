//! A computer's offer to be paired, which a signed-in person answers by its short code.
//!
//! The short code only finds the offer. The credential goes to whoever holds the offer's long secret.

use std::net::IpAddr;

use chrono::TimeDelta;
use longarm_identity::{names, secret};
use longarm_protocol::{AccountId, Result, pairing::Offered, refuse};
use rand::seq::IndexedRandom;
use sqlx::{PgConnection, PgPool};

const LIFETIME: TimeDelta = TimeDelta::minutes(10);

/// Consonants, which spell no word and look like no digit.
const ALPHABET: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";

pub struct Waiting {
    pub name: String,
    pub address: String,
}

pub(super) enum Answer {
    NotYet,
    Allowed { account: AccountId, name: String },
}

/// `page` is the address at which the person answers.
pub async fn make(db: &PgPool, name: &str, from: IpAddr, page: &str) -> Result<Offered> {
    let name = names::checked("device's name", name)?;
    let letters = || {
        String::from_iter(
            (0..4).filter_map(|_| ALPHABET.choose(&mut rand::rng())).map(|&letter| letter as char),
        )
    };
    let (code, short_code) = (secret::generate("laq"), format!("{}-{}", letters(), letters()));
    sqlx::query!(
        "INSERT INTO pairing_offers (secret_hash, short_code_hash, name, address, expires_at)
         VALUES ($1, $2, $3, $4, now() + $5)",
        secret::hash(&code) as _,
        hash_as_typed(&short_code) as _,
        name,
        from.to_string(),
        LIFETIME as _
    )
    .execute(db)
    .await?;
    let link = format!("{page}?code={short_code}");
    Ok(Offered { code, short_code, link, seconds: LIFETIME.num_seconds().unsigned_abs() })
}

/// People type the code in any case, with or without its dash.
fn hash_as_typed(short_code: &str) -> secret::Hash {
    secret::hash(&short_code.to_ascii_uppercase().replace(|character: char| !character.is_alphanumeric(), ""))
}

pub async fn find(db: &PgPool, short_code: &str) -> Result<Option<Waiting>> {
    let find = sqlx::query_as!(
        Waiting,
        "SELECT name, address FROM pairing_offers WHERE short_code_hash = $1 AND allowed IS NULL AND expires_at > now()",
        hash_as_typed(short_code) as _
    );
    Ok(find.fetch_optional(db).await?)
}

/// Records the person's answer, if the offer still waits for one.
pub async fn answer(
    db: &PgPool,
    short_code: &str,
    account: AccountId,
    is_allowed: bool,
) -> Result<Option<Waiting>> {
    let answer = sqlx::query_as!(
        Waiting,
        "UPDATE pairing_offers SET answered_by = $2, allowed = $3
         WHERE short_code_hash = $1 AND allowed IS NULL AND expires_at > now() RETURNING name, address",
        hash_as_typed(short_code) as _,
        account.0,
        is_allowed
    );
    Ok(answer.fetch_optional(db).await?)
}

/// Whether an offer that was allowed has yet to be taken up by its computer.
pub async fn is_untaken(db: &PgPool, short_code: &str) -> Result<bool> {
    let find =
        sqlx::query!("SELECT FROM pairing_offers WHERE short_code_hash = $1", hash_as_typed(short_code) as _);
    Ok(find.fetch_optional(db).await?.is_some())
}

/// What became of the offer with this secret. An allowed one is used up when `transaction` commits.
pub(super) async fn redeem(transaction: &mut PgConnection, code: &str) -> Result<Option<Answer>> {
    let hash = &secret::hash(code)[..];
    let find = sqlx::query_scalar!(
        "SELECT allowed FROM pairing_offers WHERE secret_hash = $1 AND expires_at > now()",
        hash
    );
    match find.fetch_optional(&mut *transaction).await? {
        None => Ok(None),
        Some(None) => Ok(Some(Answer::NotYet)),
        Some(Some(false)) => refuse!(NotAllowed, "The pairing was denied in the browser."),
        Some(Some(true)) => {
            let take = sqlx::query!(
                r#"DELETE FROM pairing_offers WHERE secret_hash = $1 RETURNING answered_by AS "account!", name"#,
                hash
            );
            let taken = take.fetch_optional(transaction).await?;
            Ok(taken.map(|offer| Answer::Allowed { account: offer.account, name: offer.name }))
        }
    }
}

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!("DELETE FROM pairing_offers WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
