//! Dynamic client registration (RFC 7591).

use axum::{
    Json,
    extract::{State, rejection::BytesRejection},
    http::StatusCode,
};
use bytes::Bytes;
use chrono::Utc;
use longarm_identity::{
    attempts::Limit,
    oauth::clients::{self, Client},
    secret,
};
use serde_json::{Value, json};

use super::{
    client_metadata::{AUTH_METHODS, GRANT_TYPES, Metadata},
    error::{Fault, OAuthResult},
    redirects,
};
use crate::{client_address::ClientAddress, state::Gateway};

/// Generous, since all the users of a hosted app share a few addresses.
const FROM_NETWORK: Limit = Limit { what: "registrations from your network", most: 60, minutes: 1 };

pub async fn register(
    State(gateway): State<Gateway>,
    address: ClientAddress,
    body: Result<Bytes, BytesRejection>,
) -> OAuthResult<(StatusCode, Json<Value>)> {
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
    let mut registered = json!({
        "client_id": client.id,
        "client_id_issued_at": client.stored_at.timestamp(),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
    });
    if let Some(secret) = secret {
        (registered["client_secret"], registered["client_secret_expires_at"]) = (secret.into(), 0.into());
    }
    Ok((StatusCode::CREATED, Json(registered)))
}
