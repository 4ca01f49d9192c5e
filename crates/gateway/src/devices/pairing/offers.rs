//! A computer's offer to be paired, which a signed-in person answers by its short code.
//!
//! The short code only finds the offer. The credential goes to whoever holds the offer's long secret.

use axum::{Json, extract::State};
use chrono::TimeDelta;
use longarm_protocol::{
    AccountId, Result,
    pairing::{Offer, Offered},
    refuse,
};
use rand::seq::IndexedRandom;
use sqlx::{PgConnection, PgPool};

use crate::{ClientAddress, Gateway, accounts::attempts::Limit, http::Refusal, names, secret};

const LIFETIME: TimeDelta = TimeDelta::minutes(10);
const FROM_NETWORK: Limit = Limit { what: "pairing requests from your network", most: 20, minutes: 1 };

/// Consonants, which spell no word and look like no digit.
const ALPHABET: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";

#[derive(sqlx::FromRow)]
pub struct Waiting {
    pub name: String,
    pub address: String,
}

pub enum Answer {
    NotYet,
    Allowed { account: AccountId, name: String },
}

pub async fn make(
    State(gateway): State<Gateway>,
    client: ClientAddress,
    Json(offer): Json<Offer>,
) -> Result<Json<Offered>, Refusal> {
    Ok(Json(store(&gateway, client, &offer.name).await?))
}

async fn store(gateway: &Gateway, client: ClientAddress, name: &str) -> Result<Offered> {
    let name = names::checked("device's name", name)?;
    FROM_NETWORK.count(&gateway.db, &client.network().to_string()).await?;
    let letters = || {
        String::from_iter(
            (0..4).filter_map(|_| ALPHABET.choose(&mut rand::rng())).map(|&letter| letter as char),
        )
    };
    let (code, short_code) = (secret::generate("laq"), format!("{}-{}", letters(), letters()));
    sqlx::query(
        "INSERT INTO pairing_offers (secret_hash, short_code_hash, name, address, expires_at)
         VALUES ($1, $2, $3, $4, now() + $5)",
    )
    .bind(secret::hash(&code))
    .bind(hash_as_typed(&short_code))
    .bind(name)
    .bind(client.0.to_string())
    .bind(LIFETIME)
    .execute(&gateway.db)
    .await?;
    let link = format!("{}/pair?code={short_code}", gateway.public_url);
    Ok(Offered { code, short_code, link, seconds: LIFETIME.num_seconds().unsigned_abs() })
}

/// People type the code in any case, with or without its dash.
fn hash_as_typed(short_code: &str) -> secret::Hash {
    secret::hash(&short_code.to_ascii_uppercase().replace(|character: char| !character.is_alphanumeric(), ""))
}

pub async fn find(db: &PgPool, short_code: &str) -> Result<Option<Waiting>> {
    let find =
        "SELECT * FROM pairing_offers WHERE short_code_hash = $1 AND allowed IS NULL AND expires_at > now()";
    Ok(sqlx::query_as(find).bind(hash_as_typed(short_code)).fetch_optional(db).await?)
}

/// Records the person's answer, if the offer still waits for one.
pub async fn answer(
    db: &PgPool,
    short_code: &str,
    account: AccountId,
    allowed: bool,
) -> Result<Option<Waiting>> {
    let answer = sqlx::query_as(
        "UPDATE pairing_offers SET answered_by = $2, allowed = $3
         WHERE short_code_hash = $1 AND allowed IS NULL AND expires_at > now() RETURNING *",
    );
    Ok(answer.bind(hash_as_typed(short_code)).bind(account).bind(allowed).fetch_optional(db).await?)
}

/// What became of the offer with this secret. An allowed one is used up when `transaction` commits.
pub async fn redeem(transaction: &mut PgConnection, code: &str) -> Result<Option<Answer>> {
    let find =
        sqlx::query_as("SELECT allowed FROM pairing_offers WHERE secret_hash = $1 AND expires_at > now()");
    match find.bind(secret::hash(code)).fetch_optional(&mut *transaction).await? {
        None => Ok(None),
        Some((None,)) => Ok(Some(Answer::NotYet)),
        Some((Some(false),)) => refuse!(NotAllowed, "The pairing was denied in the browser."),
        Some((Some(true),)) => {
            let take = sqlx::query_as(
                "DELETE FROM pairing_offers WHERE secret_hash = $1 RETURNING answered_by, name",
            );
            let taken = take.bind(secret::hash(code)).fetch_optional(transaction).await?;
            Ok(taken.map(|(account, name)| Answer::Allowed { account, name }))
        }
    }
}

pub async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM pairing_offers WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
