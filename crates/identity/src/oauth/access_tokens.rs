//! Access tokens: JWTs with the type and claims of RFC 9068, each naming its grant.

use chrono::Utc;
use jsonwebtoken::{Header, Validation};
use longarm_protocol::{AccountId, GrantId, Scopes};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use uuid::Uuid;

use super::keys::{self, Key, TOKEN_LIFETIME};

const TYPE: &str = "at+jwt";

/// This gateway, as its tokens name it.
#[derive(Clone)]
pub struct Issuer {
    public_url: String,
    /// The one resource that tokens are for.
    pub audience: String,
}

/// What a token is issued for.
pub struct Access {
    pub account_id: AccountId,
    pub grant_id: GrantId,
    pub scopes: Scopes,
}

#[derive(Serialize, Deserialize)]
pub struct Claims {
    iss: String,
    aud: String,
    iat: i64,
    exp: i64,
    jti: Uuid,
    pub sub: AccountId,
    pub client_id: String,
    pub grant_id: GrantId,
    pub scope: String,
}

impl Issuer {
    pub fn at(public_url: &str) -> Self {
        Self { public_url: public_url.into(), audience: format!("{public_url}/mcp") }
    }

    pub fn issue(&self, key: &Key, client_id: &str, access: &Access) -> String {
        let mut header = Header::new(keys::ALGORITHM);
        (header.typ, header.kid) = (Some(TYPE.into()), Some(key.id.to_string()));
        let now = Utc::now();
        let claims = Claims {
            iss: self.public_url.clone(),
            aud: self.audience.clone(),
            iat: now.timestamp(),
            exp: (now + TOKEN_LIFETIME).timestamp(),
            jti: Uuid::new_v4(),
            sub: access.account_id,
            client_id: client_id.into(),
            grant_id: access.grant_id,
            scope: access.scopes.to_string(),
        };
        jsonwebtoken::encode(&header, &claims, &key.private()).expect("a stored key signs")
    }

    /// The claims of a token that we issued and that has not expired. Its grant may since have been revoked.
    pub async fn verify(&self, db: &PgPool, token: &str) -> sqlx::Result<Option<Claims>> {
        let header =
            jsonwebtoken::decode_header(token).ok().filter(|header| header.typ.as_deref() == Some(TYPE));
        let Some(key_id) = header.and_then(|header| header.kid?.parse::<Uuid>().ok()) else {
            return Ok(None);
        };
        let Some(key) = keys::live(db).await?.into_iter().find(|key| key.id == key_id) else {
            return Ok(None);
        };
        let mut validation = Validation::new(keys::ALGORITHM);
        validation.leeway = 0;
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.public_url]);
        validation.set_audience(&[&self.audience]);
        let public = jsonwebtoken::DecodingKey::from_jwk(&key.public());
        Ok(public
            .and_then(|public| jsonwebtoken::decode(token, &public, &validation))
            .ok()
            .map(|token| token.claims))
    }
}
