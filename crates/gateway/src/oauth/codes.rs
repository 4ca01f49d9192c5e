//! Authorization codes: a person's consent, on its way to the app.

use base64::prelude::*;
use chrono::TimeDelta;
use longarm_protocol::{AccountId, GrantId, Result, Scopes};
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

/// An app's request to trade a code for tokens.
pub struct Exchange<'a> {
    pub client_id: &'a str,
    code: &'a str,
    verifier: &'a str,
    redirect_uri: Option<&'a str>,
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

impl<'a> Exchange<'a> {
    pub fn read(client_id: &'a str, parameters: &'a Parameters) -> OAuthResult<Self> {
        Ok(Self {
            client_id,
            code: parameters.required("code")?,
            verifier: parameters.required("code_verifier")?,
            redirect_uri: parameters.optional("redirect_uri")?,
        })
    }

    /// It covers the verifier, so that whoever has only seen the code cannot pass for a second use.
    pub fn hash(&self) -> secret::Hash {
        secret::hash(&format!("{} {}", self.code, self.verifier))
    }

    /// Uses the code up, if there is one. On an error the transaction is dropped, so a wrong guess does not spoil the
    /// code for its app.
    pub async fn redeem(&self, transaction: &mut PgConnection) -> OAuthResult<Option<Consent>> {
        let redeem = sqlx::query_as(
            "DELETE FROM authorization_codes WHERE code_hash = $1 AND client_id = $2 AND expires_at > now() RETURNING *",
        );
        let consent: Option<Consent> =
            redeem.bind(secret::hash(self.code)).bind(self.client_id).fetch_optional(transaction).await?;
        let Some(consent) = consent else { return Ok(None) };
        if code_challenge(self.verifier) != consent.code_challenge {
            return Err(Fault::InvalidGrant.because("The code_verifier does not match the code_challenge."));
        }
        let differs = |uri| redirects::parse(uri).is_none_or(|uri| uri.as_str() != consent.redirect_uri);
        if self.redirect_uri.is_some_and(differs) {
            return Err(
                Fault::InvalidGrant.because("The redirect_uri is not the one that the code was sent to.")
            );
        }
        Ok(Some(consent))
    }

    /// The grant that this very exchange has already given.
    pub async fn earlier_grant(&self, db: &PgPool) -> OAuthResult<Option<(GrantId, AccountId)>> {
        let find = sqlx::query_as(
            "SELECT id, account_id FROM app_grants JOIN grants ON id = grant_id
             WHERE exchange_hash = $1 AND client_id = $2 AND revoked_at IS NULL",
        );
        Ok(find.bind(self.hash()).bind(self.client_id).fetch_optional(db).await?)
    }
}

pub async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM authorization_codes WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
