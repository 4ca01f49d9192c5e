//! Token revocation (RFC 7009). Either of an app's tokens ends its whole grant.

use axum::{
    extract::{State, rejection::BytesRejection},
    http::HeaderMap,
};
use bytes::Bytes;

use super::{
    access_tokens, clients,
    error::{Fault, OAuthResult},
    parameters::Parameters,
    refresh_tokens,
};
use crate::{Gateway, grants};

/// An unknown token is a success that changes nothing.
pub async fn revoke(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> OAuthResult<()> {
    let parameters = Parameters::parse(&body?);
    let client = clients::authenticate(&gateway.db, &headers, &parameters).await?;
    let token = parameters.required("token")?;
    let issued = match access_tokens::verify(&gateway, token).await? {
        Some(claims) => Some((claims.client_id, claims.grant_id, claims.sub)),
        None => refresh_tokens::find(&gateway.db, token)
            .await?
            .map(|it| (it.client_id, it.grant_id, it.account_id)),
    };
    let Some((issued_to, grant, account)) = issued else { return Ok(()) };
    if issued_to != client.id {
        return Err(Fault::InvalidGrant.because("That token is another app's. Revoke it in the console."));
    }
    Ok(grants::revoke_now(&gateway, grant, account).await?)
}
