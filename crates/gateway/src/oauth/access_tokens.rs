//! Access tokens: JWTs with the type and claims of RFC 9068, each naming its grant.

use chrono::{TimeDelta, Utc};
use jsonwebtoken::{Header, Validation};
use longarm_protocol::{AccountId, GrantId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{keys, resource, token::Granted};
use crate::Gateway;

pub const LIFETIME: TimeDelta = TimeDelta::hours(1);

const TYPE: &str = "at+jwt";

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

pub(super) fn issue(gateway: &Gateway, key: &keys::Key, client_id: &str, granted: &Granted) -> String {
    let mut header = Header::new(keys::ALGORITHM);
    (header.typ, header.kid) = (Some(TYPE.into()), Some(key.id.to_string()));
    let now = Utc::now();
    let claims = Claims {
        iss: gateway.public_url.clone(),
        aud: resource::canonical(gateway),
        iat: now.timestamp(),
        exp: (now + LIFETIME).timestamp(),
        jti: Uuid::new_v4(),
        sub: granted.account_id,
        client_id: client_id.into(),
        grant_id: granted.grant_id,
        scope: granted.scopes.to_string(),
    };
    jsonwebtoken::encode(&header, &claims, &key.private()).expect("a stored key signs")
}

/// The claims of a token that we issued and that has not expired. Its grant may since have been revoked.
pub async fn verify(gateway: &Gateway, token: &str) -> sqlx::Result<Option<Claims>> {
    let header = jsonwebtoken::decode_header(token).ok().filter(|header| header.typ.as_deref() == Some(TYPE));
    let Some(key_id) = header.and_then(|header| header.kid?.parse::<Uuid>().ok()) else { return Ok(None) };
    let Some(key) = keys::live(&gateway.db).await?.into_iter().find(|key| key.id == key_id) else {
        return Ok(None);
    };
    let mut validation = Validation::new(keys::ALGORITHM);
    validation.leeway = 0;
    validation.set_required_spec_claims(&["exp", "iss", "aud"]);
    validation.set_issuer(&[&gateway.public_url]);
    validation.set_audience(&[resource::canonical(gateway)]);
    let public = jsonwebtoken::DecodingKey::from_jwk(&key.public());
    Ok(public
        .and_then(|public| jsonwebtoken::decode(token, &public, &validation))
        .ok()
        .map(|token| token.claims))
}
