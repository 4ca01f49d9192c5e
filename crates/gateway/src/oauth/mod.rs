//! The OAuth 2.1 authorization server, through which apps get access to `/mcp`.

mod authorize;
pub mod challenge;
mod client_documents;
mod client_metadata;
mod consent;
mod discovery;
mod error;
mod parameters;
mod redirects;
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
pub use consent::in_plain_words;
use tower_http::{
    cors::{AllowHeaders, CorsLayer},
    set_header::SetResponseHeaderLayer,
};

use crate::state::Gateway;

const AUTHORIZE_PATH: &str = "/oauth/authorize";
const TOKEN_PATH: &str = "/oauth/token";
const REGISTER_PATH: &str = "/oauth/register";
const REVOKE_PATH: &str = "/oauth/revoke";
const KEYS_PATH: &str = "/oauth/jwks";

const MAX_BODY_BYTES: usize = 16 << 10;

/// What apps call. None of it reads a cookie, so pages of any origin may.
pub fn routes() -> Router<Gateway> {
    discovery::routes()
        .route(KEYS_PATH, get(discovery::signing_keys))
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

/// The consent page checks the request before it sends anyone to sign in, so that a faulty app fails at once.
pub fn public_pages() -> Router<Gateway> {
    Router::new().route(AUTHORIZE_PATH, get(consent::show))
}

pub fn pages() -> Router<Gateway> {
    Router::new().route(AUTHORIZE_PATH, post(consent::decide))
}
