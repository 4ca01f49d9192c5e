//! Dynamic client registration (RFC 7591).

use axum::{
    Json,
    extract::{State, rejection::BytesRejection},
    http::StatusCode,
};
use bytes::Bytes;
use chrono::Utc;
use longarm_protocol::{Fields, fields};

use super::{
    clients::{self, AUTH_METHODS, Client, GRANT_TYPES, Metadata},
    error::{Fault, OAuthResult},
    redirects,
};
use crate::{ClientAddress, Gateway, accounts::attempts::Limit, secret};

/// Generous, since all the users of a hosted app share a few addresses.
const FROM_NETWORK: Limit = Limit { what: "registrations from your network", most: 60, minutes: 1 };

pub async fn register(
    State(gateway): State<Gateway>,
    address: ClientAddress,
    body: Result<Bytes, BytesRejection>,
) -> OAuthResult<(StatusCode, Json<Fields>)> {
    let metadata: Metadata = serde_json::from_slice(&body?).map_err(|error| {
        Fault::InvalidClientMetadata.because(format!("Send client metadata as JSON: {error}."))
    })?;
    let redirect_uris = metadata.redirect_uris.clone().unwrap_or_default();
    if redirect_uris.is_empty() || redirect_uris.iter().any(|uri| redirects::parse(uri).is_none()) {
        return Err(Fault::InvalidRedirectUri.because(format!("Give redirect_uris. {}", redirects::RULE)));
    }
    let method = metadata.auth_method(&AUTH_METHODS, "client_secret_basic").ok_or_else(|| {
        Fault::InvalidClientMetadata
            .because(format!("Use one of these auth methods: {}.", AUTH_METHODS.join(", ")))
    })?;
    FROM_NETWORK.count(&gateway.db, &address.network().to_string()).await?;

    let secret = (method != "none").then(|| secret::generate("lac"));
    let client = Client {
        id: uuid::Uuid::new_v4().to_string(),
        name: metadata.name(),
        redirect_uris,
        secret_hash: secret.as_deref().map(secret::hash),
        stored_at: Utc::now(),
    };
    clients::store(&gateway.db, &client).await?;
    let registered = fields! {
        "client_id": client.id,
        "client_id_issued_at": client.stored_at.timestamp(),
        "client_secret": secret,
        "client_secret_expires_at": secret.as_ref().map(|_| 0),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    };
    Ok((StatusCode::CREATED, Json(registered)))
}
