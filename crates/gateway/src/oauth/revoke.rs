//! Token revocation (RFC 7009). Either of an app's tokens ends its whole grant.

use axum::{
    extract::{State, rejection::BytesRejection},
    http::HeaderMap,
};
use bytes::Bytes;
use longarm_identity::oauth::refresh_tokens;

use super::{
    client_metadata,
    error::{Fault, OAuthResult},
    parameters::Parameters,
};
use crate::state::Gateway;

/// An unknown token is a success that changes nothing.
pub async fn revoke(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> OAuthResult<()> {
    let parameters = Parameters::parse(&body?);
    let client = client_metadata::authenticate(&gateway.db, &headers, &parameters).await?;
    let token = parameters.required("token")?;
    let issued = match gateway.issuer.verify(&gateway.db, token).await? {
        Some(claims) => Some((claims.client_id, claims.grant_id, claims.sub)),
        None => refresh_tokens::find(&gateway.db, token)
            .await?
            .map(|it| (it.client_id, it.grant_id, it.account_id)),
    };
    let Some((issued_to, grant, account)) = issued else { return Ok(()) };
    if issued_to != client.id {
        return Err(Fault::InvalidGrant.because("That token is another app's. Revoke it in the console."));
    }
    Ok(gateway.revoke(grant, account).await?)
}
