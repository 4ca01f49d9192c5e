//! Apps: what they say of themselves, and how they prove it.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use base64::prelude::*;
use longarm_identity::{
    names,
    oauth::clients::{self, Client},
    secret,
};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use sqlx::PgPool;

use super::{
    error::{Fault, OAuthError, OAuthResult},
    parameters::Parameters,
};

pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
pub const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

/// The fields that we use of a registration or a client document. Grant types are not among them: every app gets both.
#[derive(Deserialize)]
pub struct Metadata {
    pub client_id: Option<String>,
    pub client_name: Option<String>,
    pub redirect_uris: Option<Vec<String>>,
    token_endpoint_auth_method: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Metadata {
    /// The app's most preferred way to authenticate that is one of `ours`.
    pub fn auth_method<'a>(&'a self, ours: &[&str], default: &'a str) -> Option<&'a str> {
        let others = self.token_endpoint_auth_methods_supported.iter().flatten().map(String::as_str);
        let first = self.token_endpoint_auth_method.as_deref().unwrap_or(default);
        [first].into_iter().chain(others).find(|method| ours.contains(method))
    }

    pub fn name(&self) -> String {
        let given = self.client_name.as_deref().unwrap_or_default();
        let short: String = given.chars().filter(|character| !character.is_control()).take(60).collect();
        names::checked("app's name", &short).unwrap_or("Unnamed app").to_owned()
    }
}

pub fn unknown() -> OAuthError {
    Fault::InvalidClient
        .because("This gateway does not know that app. Remove Longarm from the app, and add it again.")
}

/// The app behind a request to the token or revocation endpoint. One with a secret may send it in either way.
pub async fn authenticate(db: &PgPool, headers: &HeaderMap, parameters: &Parameters) -> OAuthResult<Client> {
    let basic = basic_login(headers);
    let (id, given) = match (&basic, parameters.optional("client_id")?) {
        (Some((id, secret)), _) => (id.as_str(), Some(secret.as_str())),
        (None, Some(id)) => (id, parameters.optional("client_secret")?),
        (None, None) => return Err(Fault::InvalidClient.because("Send client_id, in a form-encoded body.")),
    };
    let client = clients::find(db, id).await?.ok_or_else(unknown)?;
    if client.secret_hash.is_some() && client.secret_hash != given.map(secret::hash) {
        return Err(Fault::InvalidClient.because("The client secret is missing or wrong."));
    }
    Ok(client)
}

/// Apps form-encode both halves, and some escape even `-` and `_`. Ours have no space to be written as `+`.
fn basic_login(headers: &HeaderMap) -> Option<(String, String)> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let login = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let (id, secret) = login.split_once(':').filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(id), decoded(secret)))
}
