//! Token revocation (RFC 7009). Either of an app's tokens ends its whole grant.

use axum::{
    extract::{State, rejection::BytesRejection},
    http::HeaderMap,
};
use bytes::Bytes;

use super::{access_tokens, clients, error::OAuthResult, parameters::Parameters, refresh_tokens};
use crate::{Gateway, grants};

/// An unknown token, or another app's, is a success that changes nothing.
pub async fn revoke(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> OAuthResult<()> {
    let parameters = Parameters::parse(&body?);
    let client = clients::authenticate(&gateway.db, &headers, &parameters).await?;
    let token = parameters.required("token")?;
    let grant = match access_tokens::verify(&gateway, token).await? {
        Some(claims) => (claims.client_id == client.id).then_some((claims.grant_id, claims.sub)),
        None => {
            refresh_tokens::find(&gateway.db, &client.id, token).await?.map(|it| (it.grant_id, it.account_id))
        }
    };
    if let Some((grant, account)) = grant {
        grants::revoke_now(&gateway, grant, account).await?;
    }
    Ok(())
}
