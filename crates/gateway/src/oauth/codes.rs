//! Authorization codes: a person's consent, on its way to the app.

use base64::prelude::*;
use chrono::TimeDelta;
use longarm_protocol::{AccountId, Result, Scopes};
use sqlx::{PgConnection, PgPool};

use super::{
    authorize::{Callback, Request},
    error::{Fault, OAuthResult},
    parameters::Parameters,
    redirects,
};
use crate::{secret, web::SignedIn};

const LIFETIME: TimeDelta = TimeDelta::minutes(10);

#[derive(sqlx::FromRow)]
pub struct Consent {
    pub account_id: AccountId,
    #[sqlx(try_from = "String")]
    pub scopes: Scopes,
    redirect_uri: String,
    code_challenge: String,
}

/// PKCE's S256.
pub fn code_challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(secret::hash(verifier))
}

pub async fn issue(
    db: &PgPool,
    person: &SignedIn,
    callback: &Callback,
    request: &Request,
) -> OAuthResult<String> {
    let code = secret::generate("lao");
    // The lock on the session keeps a password reset from missing this code.
    sqlx::query(
        "WITH kept AS (UPDATE oauth_clients SET used = true WHERE id = $2)
         INSERT INTO authorization_codes
         SELECT $1, $2, account_id, $4, $5, $6, now() + $7 FROM browser_sessions WHERE id = $3 FOR SHARE",
    )
    .bind(secret::hash(&code))
    .bind(&callback.client.id)
    .bind(person.session_id)
    .bind(request.scopes.to_string())
    .bind(callback.redirect_uri.as_str())
    .bind(&request.code_challenge)
    .bind(LIFETIME)
    .execute(db)
    .await?;
    Ok(code)
}

/// Uses the code up. On an error the transaction is dropped, so a wrong guess does not spoil the code for its app.
///
/// A second use is refused and revokes nothing: only the app has the verifier, so it is the app repeating itself.
pub async fn redeem(
    transaction: &mut PgConnection,
    client_id: &str,
    parameters: &Parameters,
) -> OAuthResult<Consent> {
    let (code, verifier) = (parameters.required("code")?, parameters.required("code_verifier")?);
    let redeem = sqlx::query_as(
        "DELETE FROM authorization_codes WHERE code_hash = $1 AND client_id = $2 AND expires_at > now() RETURNING *",
    );
    let consent: Option<Consent> =
        redeem.bind(secret::hash(code)).bind(client_id).fetch_optional(transaction).await?;
    let consent = consent
        .ok_or_else(|| Fault::InvalidGrant.because("The code is wrong, used or expired. Sign in again."))?;
    if code_challenge(verifier) != consent.code_challenge {
        return Err(Fault::InvalidGrant.because("The code_verifier does not match the code_challenge."));
    }
    let differs = |uri| redirects::parse(uri).is_none_or(|uri| uri.as_str() != consent.redirect_uri);
    if parameters.optional("redirect_uri")?.is_some_and(differs) {
        return Err(Fault::InvalidGrant.because("The redirect_uri is not the one that the code was sent to."));
    }
    Ok(consent)
}

pub async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM authorization_codes WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
