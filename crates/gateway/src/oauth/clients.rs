//! Apps: what they say of themselves, and how they prove it.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use base64::prelude::*;
use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::Result;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use sqlx::PgPool;

use super::{
    error::{Fault, OAuthError, OAuthResult},
    parameters::Parameters,
};
use crate::{names, secret};

pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
pub const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

const MAX_UNUSED: i64 = 5000;
const KEEP_UNUSED: TimeDelta = TimeDelta::days(7);

#[derive(sqlx::FromRow)]
pub struct Client {
    pub id: String,
    pub name: String,
    pub redirect_uris: Vec<String>,
    pub secret_hash: Option<secret::Hash>,
    pub stored_at: DateTime<Utc>,
}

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

pub async fn find(db: &PgPool, id: &str) -> OAuthResult<Option<Client>> {
    if id.contains('\0') {
        return Ok(None);
    }
    Ok(sqlx::query_as("SELECT * FROM oauth_clients WHERE id = $1").bind(id).fetch_optional(db).await?)
}

pub fn unknown() -> OAuthError {
    Fault::InvalidClient
        .because("This gateway does not know that app. Remove Longarm from the app, and add it again.")
}

/// Anyone may register, so the oldest apps that nobody has allowed make room.
pub async fn store(db: &PgPool, client: &Client) -> OAuthResult<()> {
    sqlx::query(
        "WITH evicted AS (
             DELETE FROM oauth_clients WHERE NOT used AND id <> $1
             AND id IN (SELECT id FROM oauth_clients WHERE NOT used ORDER BY stored_at DESC OFFSET $6))
         INSERT INTO oauth_clients (id, name, redirect_uris, secret_hash, stored_at) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (id) DO UPDATE SET name = $2, redirect_uris = $3, stored_at = $5",
    )
    .bind(&client.id)
    .bind(&client.name)
    .bind(&client.redirect_uris)
    .bind(client.secret_hash)
    .bind(client.stored_at)
    .bind(MAX_UNUSED - 1)
    .execute(db)
    .await?;
    Ok(())
}

/// The app behind a request to the token or revocation endpoint. One with a secret may send it in either way.
pub async fn authenticate(db: &PgPool, headers: &HeaderMap, parameters: &Parameters) -> OAuthResult<Client> {
    let basic = basic_login(headers);
    let (id, given) = match (&basic, parameters.optional("client_id")?) {
        (Some((id, secret)), _) => (id.as_str(), Some(secret.as_str())),
        (None, Some(id)) => (id, parameters.optional("client_secret")?),
        (None, None) => return Err(Fault::InvalidClient.because("Send client_id, in a form-encoded body.")),
    };
    let client = find(db, id).await?.ok_or_else(unknown)?;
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

pub async fn delete_unused(db: &PgPool) -> Result<()> {
    let delete = sqlx::query("DELETE FROM oauth_clients WHERE NOT used AND stored_at < now() - $1");
    delete.bind(KEEP_UNUSED).execute(db).await?;
    Ok(())
}
