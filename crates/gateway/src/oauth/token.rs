//! The token endpoint.

use axum::{
    Json,
    extract::{State, rejection::BytesRejection},
    http::HeaderMap,
};
use bytes::Bytes;
use longarm_protocol::{AccountId, GrantId, Scopes};
use serde_json::{Value, json};

use super::{
    access_tokens,
    clients::{self, Client},
    codes,
    error::{Fault, OAuthResult},
    keys,
    parameters::Parameters,
    refresh_tokens, resource,
};
use crate::{Gateway, grants};

pub struct Granted {
    pub account_id: AccountId,
    pub grant_id: GrantId,
    pub scopes: Scopes,
    refresh_token: String,
}

pub async fn token(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> OAuthResult<Json<Value>> {
    let parameters = Parameters::parse(&body?);
    let grant_type = parameters.required("grant_type")?;
    if !clients::GRANT_TYPES.contains(&grant_type) {
        return Err(Fault::UnsupportedGrantType.because("Use authorization_code or refresh_token."));
    }
    let client = clients::authenticate(&gateway.db, &headers, &parameters).await?;
    resource::check(&gateway, &parameters)?;
    // Before the code is spent, so that nothing can fail after it.
    let key = keys::current(&gateway.db).await?;
    let granted = match grant_type {
        "refresh_token" => refresh(&gateway, &client, &parameters).await?,
        _ => exchange(&gateway, &client, &parameters).await?,
    };
    Ok(Json(json!({
        "access_token": access_tokens::issue(&gateway, &key, &client.id, &granted),
        "token_type": "Bearer",
        "expires_in": access_tokens::LIFETIME.num_seconds(),
        "refresh_token": granted.refresh_token,
        "scope": granted.scopes.to_string(),
    })))
}

async fn exchange(gateway: &Gateway, client: &Client, parameters: &Parameters) -> OAuthResult<Granted> {
    let exchange = codes::Exchange::read(&client.id, parameters)?;
    let mut transaction = gateway.db.begin().await?;
    let Some(codes::Consent { account_id, scopes, .. }) = exchange.redeem(&mut transaction).await? else {
        transaction.rollback().await?;
        // Either use may have been a thief's.
        if let Some((grant, account)) = exchange.earlier_grant(&gateway.db).await? {
            tracing::warn!(%grant, "revoking a grant: its authorization code was used again");
            grants::revoke_now(gateway, grant, account).await?;
        }
        return Err(Fault::InvalidGrant.because("The code is wrong, used or expired. Sign in again."));
    };
    let grant_id = grants::insert(&mut *transaction, account_id, &client.name, scopes, None).await?;
    let refresh_token = refresh_tokens::first(&mut transaction, grant_id, &exchange).await?;
    transaction.commit().await?;
    Ok(Granted { account_id, grant_id, scopes, refresh_token })
}

async fn refresh(gateway: &Gateway, client: &Client, parameters: &Parameters) -> OAuthResult<Granted> {
    let token = parameters.required("refresh_token")?;
    let presented = refresh_tokens::find(&gateway.db, token).await?;
    let Some(presented) = presented.filter(|presented| presented.client_id == client.id) else {
        return Err(Fault::InvalidGrant.because("The refresh token is wrong or revoked. Sign in again."));
    };
    if presented.is_past_grace {
        tracing::warn!(grant = %presented.grant_id, "revoking a grant: a refresh token was used long after it was replaced");
        grants::revoke_now(gateway, presented.grant_id, presented.account_id).await?;
        return Err(
            Fault::InvalidGrant.because("That refresh token was replaced over an hour ago. Sign in again.")
        );
    }
    Ok(Granted {
        account_id: presented.account_id,
        grant_id: presented.grant_id,
        // Hosts repeat what they first asked for, whatever the person unticked, so asking for more is no error.
        scopes: parameters.scopes_within(presented.scopes)?,
        refresh_token: refresh_tokens::rotate(&gateway.db, &presented, token).await?,
    })
}
