//! Authorization codes: a person's consent, on its way to the app.

use base64::prelude::*;
use chrono::TimeDelta;
use longarm_protocol::{AccountId, GrantId, Result, Scopes};
use sqlx::{PgConnection, PgPool};

use crate::{browser_sessions::Session, secret};

const LIFETIME: TimeDelta = TimeDelta::minutes(10);

/// What the person allowed, and what the app must show to get it.
pub struct Consent {
    pub scopes: Scopes,
    pub redirect_uri: String,
    pub code_challenge: String,
    /// Earlier grants, which end when the app takes this one.
    pub replaces: Vec<GrantId>,
}

/// An app's request to trade a code for tokens.
pub struct Exchange<'a> {
    pub client_id: &'a str,
    pub code: &'a str,
    pub verifier: &'a str,
}

/// PKCE's S256.
pub fn code_challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(secret::hash(verifier))
}

pub async fn issue(db: &PgPool, session: &Session, client_id: &str, consent: Consent) -> Result<String> {
    let code = secret::generate("lao");
    // The lock on the session keeps a password reset from missing this code.
    sqlx::query!(
        "WITH kept AS (UPDATE oauth_clients SET used = true WHERE id = $2)
         INSERT INTO authorization_codes
         SELECT $1, $2, account_id, $4, $5, $6, now() + $7, $8 FROM browser_sessions WHERE id = $3 FOR SHARE",
        secret::hash(&code) as _,
        client_id,
        session.session_id,
        consent.scopes.to_string(),
        consent.redirect_uri,
        consent.code_challenge,
        LIFETIME as _,
        consent.replaces as _
    )
    .execute(db)
    .await?;
    Ok(code)
}

impl Exchange<'_> {
    /// It covers the verifier, so that whoever has only seen the code cannot pass for a second use.
    pub(super) fn hash(&self) -> secret::Hash {
        secret::hash(&format!("{} {}", self.code, self.verifier))
    }

    /// Uses the code up, if there is one. Commit only once the consent is checked, so that a wrong guess does not
    /// spoil the code for its app.
    pub async fn redeem(&self, transaction: &mut PgConnection) -> Result<Option<(AccountId, Consent)>> {
        let redeem = sqlx::query!(
            "DELETE FROM authorization_codes WHERE code_hash = $1 AND client_id = $2 AND expires_at > now()
             RETURNING account_id, scopes, redirect_uri, code_challenge, replaces",
            secret::hash(self.code) as _,
            self.client_id
        );
        Ok(redeem.fetch_optional(transaction).await?.map(|row| {
            let (redirect_uri, code_challenge) = (row.redirect_uri, row.code_challenge);
            (
                row.account_id,
                Consent {
                    scopes: row.scopes.into(),
                    redirect_uri,
                    code_challenge,
                    replaces: row.replaces.into_iter().map(GrantId).collect(),
                },
            )
        }))
    }

    /// The grant that this very exchange has already given.
    pub async fn earlier_grant(&self, db: &PgPool) -> Result<Option<(GrantId, AccountId)>> {
        let find = sqlx::query!(
            "SELECT id, account_id FROM app_grants JOIN grants ON id = grant_id
             WHERE exchange_hash = $1 AND client_id = $2 AND revoked_at IS NULL",
            self.hash() as _,
            self.client_id
        );
        Ok(find.fetch_optional(db).await?.map(|grant| (grant.id, grant.account_id)))
    }
}

pub(super) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!("DELETE FROM authorization_codes WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
