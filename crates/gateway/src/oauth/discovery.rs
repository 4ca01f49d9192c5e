//! The documents from which an app learns how to sign in (RFC 9728 and RFC 8414).

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, Uri},
    routing::get,
};
use jsonwebtoken::jwk::JwkSet;
use longarm_identity::oauth::keys;
use longarm_protocol::Scope;
use serde_json::{Value, json};

use super::{
    AUTHORIZE_PATH, KEYS_PATH, REGISTER_PATH, REVOKE_PATH, TOKEN_PATH, client_metadata, error::OAuthResult,
    resource,
};
use crate::state::Gateway;

pub const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";

/// Hosts differ in which of these they try, so all are served.
pub fn routes() -> Router<Gateway> {
    ["", "/mcp", "/mcp/"].into_iter().fold(Router::new(), |router, suffix| {
        router
            .route(&format!("{RESOURCE_PATH}{suffix}"), get(protected_resource))
            .route(&format!("/.well-known/oauth-authorization-server{suffix}"), get(authorization_server))
            .route(&format!("/.well-known/openid-configuration{suffix}"), get(authorization_server))
    })
}

async fn protected_resource(State(gateway): State<Gateway>, uri: Uri, headers: HeaderMap) -> Json<Value> {
    let slash = if uri.path().ends_with('/') { "/" } else { "" };
    Json(json!({
        "resource": format!("{}/mcp{slash}", resource::origin_for(&gateway, &headers)),
        "resource_name": "Longarm",
        "authorization_servers": [gateway.public_url],
        "scopes_supported": Scope::ALL.map(Scope::name),
        "bearer_methods_supported": ["header"],
    }))
}

async fn authorization_server(State(gateway): State<Gateway>) -> Json<Value> {
    let at = |path| format!("{}{path}", gateway.public_url);
    Json(json!({
        "issuer": gateway.public_url,
        "authorization_endpoint": at(AUTHORIZE_PATH),
        "token_endpoint": at(TOKEN_PATH),
        "registration_endpoint": at(REGISTER_PATH),
        "revocation_endpoint": at(REVOKE_PATH),
        "jwks_uri": at(KEYS_PATH),
        "scopes_supported": Vec::from_iter(Scope::ALL.map(Scope::name).into_iter().chain(["offline_access"])),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": client_metadata::GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": client_metadata::AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": client_metadata::AUTH_METHODS,
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
        // There is no `openid` scope and so no ID token, but readers of openid-configuration insist on these.
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["ES256"],
    }))
}

pub async fn signing_keys(State(gateway): State<Gateway>) -> OAuthResult<Json<JwkSet>> {
    Ok(Json(keys::published(&gateway.db).await?))
}
