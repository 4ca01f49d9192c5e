//! The token endpoint.

use axum::{
    Json,
    extract::{State, rejection::BytesRejection},
    http::HeaderMap,
};
use bytes::Bytes;
use longarm_identity::{
    grants,
    oauth::{
        access_tokens::Access,
        authorization_codes::{Consent, Exchange, code_challenge},
        clients::Client,
        keys, refresh_tokens,
    },
};
use serde_json::{Value, json};

use super::{
    client_metadata,
    error::{Fault, OAuthResult},
    parameters::Parameters,
    redirects, resource,
};
use crate::state::Gateway;

struct Granted {
    access: Access,
    refresh_token: String,
}

pub async fn token(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> OAuthResult<Json<Value>> {
    let parameters = Parameters::parse(&body?);
    let grant_type = parameters.required("grant_type")?;
    if !client_metadata::GRANT_TYPES.contains(&grant_type) {
        return Err(Fault::UnsupportedGrantType.because("Use authorization_code or refresh_token."));
    }
    let client = client_metadata::authenticate(&gateway.db, &headers, &parameters).await?;
    resource::check(&gateway, &parameters)?;
    // Before the code is spent, so that nothing can fail after it.
    let key = keys::current(&gateway.db).await?;
    let granted = match grant_type {
        "refresh_token" => refresh(&gateway, &client, &parameters).await?,
        _ => exchange(&gateway, &client, &parameters).await?,
    };
    Ok(Json(json!({
        "access_token": gateway.issuer.issue(&key, &client.id, &granted.access),
        "token_type": "Bearer",
        "expires_in": keys::TOKEN_LIFETIME.num_seconds(),
        "refresh_token": granted.refresh_token,
        "scope": granted.access.scopes.to_string(),
    })))
}

async fn exchange(gateway: &Gateway, client: &Client, parameters: &Parameters) -> OAuthResult<Granted> {
    let (code, verifier) = (parameters.required("code")?, parameters.required("code_verifier")?);
    let (exchange, redirect_uri) =
        (Exchange { client_id: &client.id, code, verifier }, parameters.optional("redirect_uri")?);
    let mut transaction = gateway.db.begin().await?;
    let Some((account_id, consent)) = exchange.redeem(&mut transaction).await? else {
        transaction.rollback().await?;
        // Either use may have been a thief's.
        if let Some((grant, account)) = exchange.earlier_grant(&gateway.db).await? {
            tracing::warn!(%grant, "revoking a grant: its authorization code was used again");
            gateway.revoke(grant, account).await?;
        }
        return Err(Fault::InvalidGrant.because("The code is wrong, used or expired. Sign in again."));
    };
    check(&consent, verifier, redirect_uri)?;
    let scopes = consent.scopes;
    let grant_id = grants::insert(&mut *transaction, account_id, &client.name, scopes, None).await?;
    let refresh_token = refresh_tokens::first(&mut transaction, grant_id, &exchange).await?;
    for earlier in &consent.replaces {
        grants::revoke_in(&mut transaction, *earlier, Some(account_id)).await?;
    }
    transaction.commit().await?;
    if !consent.replaces.is_empty() {
        // The code is spent, so the app gets its tokens. The signal has this done anyway.
        let _ = gateway.enforce_rights(Some(account_id)).await;
    }
    Ok(Granted { access: Access { account_id, grant_id, scopes }, refresh_token })
}

fn check(consent: &Consent, verifier: &str, redirect_uri: Option<&str>) -> OAuthResult<()> {
    if code_challenge(verifier) != consent.code_challenge {
        return Err(Fault::InvalidGrant.because("The code_verifier does not match the code_challenge."));
    }
    let differs = |uri| redirects::parse(uri).is_none_or(|uri| uri.as_str() != consent.redirect_uri);
    if redirect_uri.is_some_and(differs) {
        return Err(Fault::InvalidGrant.because("The redirect_uri is not the one that the code was sent to."));
    }
    Ok(())
}

async fn refresh(gateway: &Gateway, client: &Client, parameters: &Parameters) -> OAuthResult<Granted> {
    let token = parameters.required("refresh_token")?;
    let presented = refresh_tokens::find(&gateway.db, token).await?;
    let Some(presented) = presented.filter(|presented| presented.client_id == client.id) else {
        return Err(Fault::InvalidGrant.because("The refresh token is wrong or revoked. Sign in again."));
    };
    if presented.is_past_grace {
        tracing::warn!(grant = %presented.grant_id, "revoking a grant: a refresh token was used long after it was replaced");
        gateway.revoke(presented.grant_id, presented.account_id).await?;
        return Err(
            Fault::InvalidGrant.because("That refresh token was replaced over an hour ago. Sign in again.")
        );
    }
    // Hosts repeat what they first asked for, whatever the person unticked, so asking for more is no error.
    let scopes = parameters.scopes_within(presented.scopes)?;
    Ok(Granted {
        access: Access { account_id: presented.account_id, grant_id: presented.grant_id, scopes },
        refresh_token: refresh_tokens::rotate(&gateway.db, &presented, token).await?,
    })
}
