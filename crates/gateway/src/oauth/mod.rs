//! The OAuth 2.1 authorization server, through which apps get access to `/mcp`.

pub(crate) mod access_tokens;
mod authorize;
pub(crate) mod challenge;
mod client_documents;
mod clients;
mod codes;
mod consent;
mod discovery;
mod error;
pub mod keys;
mod parameters;
mod redirects;
mod refresh_tokens;
mod register;
mod resource;
mod revoke;
mod token;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{
        HeaderValue,
        header::{CACHE_CONTROL, PRAGMA},
    },
    routing::{get, post},
};
pub(crate) use codes::code_challenge;
pub(crate) use consent::in_plain_words;
use longarm_protocol::Result;
use sqlx::PgPool;
use tower_http::{
    cors::{AllowHeaders, CorsLayer},
    set_header::SetResponseHeaderLayer,
};

use crate::Gateway;

const AUTHORIZE_PATH: &str = "/oauth/authorize";
const TOKEN_PATH: &str = "/oauth/token";
const REGISTER_PATH: &str = "/oauth/register";
const REVOKE_PATH: &str = "/oauth/revoke";
const KEYS_PATH: &str = "/oauth/jwks";

const MAX_BODY_BYTES: usize = 16 << 10;

/// What apps call. None of it reads a cookie, so pages of any origin may.
pub(crate) fn routes() -> Router<Gateway> {
    discovery::routes()
        .route(KEYS_PATH, get(keys::publish))
        .route(REGISTER_PATH, post(register::register))
        .route(TOKEN_PATH, post(token::token))
        .route(REVOKE_PATH, post(revoke::revoke))
        .route_layer((
            CorsLayer::permissive().allow_headers(AllowHeaders::mirror_request()),
            SetResponseHeaderLayer::overriding(CACHE_CONTROL, HeaderValue::from_static("no-store")),
            SetResponseHeaderLayer::overriding(PRAGMA, HeaderValue::from_static("no-cache")),
            DefaultBodyLimit::max(MAX_BODY_BYTES),
        ))
}

/// What people see.
pub(crate) fn pages() -> Router<Gateway> {
    Router::new().route(AUTHORIZE_PATH, get(consent::show).post(consent::decide))
}

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    codes::delete_expired(db).await?;
    refresh_tokens::delete_expired(db).await?;
    clients::delete_unused(db).await?;
    keys::delete_expired(db).await
}
