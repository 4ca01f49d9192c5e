//! Client ID metadata documents: an app whose id is the URL of its own description.

use chrono::{TimeDelta, Utc};
use longarm_identity::oauth::clients::{self, Client};
use longarm_protocol::{Code, Result, refuse};
use reqwest::{Method, StatusCode, header::ACCEPT};
use url::Url;

use super::{
    client_metadata::Metadata,
    error::{Fault, OAuthResult},
    redirects,
};
use crate::{outbound, state::Gateway};

const FRESH: TimeDelta = TimeDelta::minutes(5);
const MAX_BYTES: usize = 32 << 10;

/// The id, name and loopback callback of command-line hosts that choose a document by themselves. Knowing them lets
/// those sign in to a gateway that cannot reach the internet. For any other callback the document is fetched.
const KNOWN: [(&str, &str, &str); 2] = [
    ("https://chatgpt.com/oauth/codex/client.json", "Codex", "http://127.0.0.1/callback"),
    ("https://claude.ai/oauth/claude-code-client-metadata", "Claude Code", "http://localhost/callback"),
];

/// The document's address, if the id is one. Nothing is fetched.
pub fn address(gateway: &Gateway, client_id: &str) -> OAuthResult<Option<Url>> {
    let Ok(url) = Url::parse(client_id) else { return Ok(None) };
    // Comparing with the parsed form rules out `..` and other ways to write one address as another.
    let is_plain = url.as_str() == client_id && url.fragment().is_none() && !url.authority().contains('@');
    if !is_plain || url.path() == "/" || client_id.len() > 2000 {
        return Err(Fault::InvalidClient
            .because("A client_id URL needs a path, and no login, fragment or dot segments."));
    }
    gateway.outbound.check(&url).map_err(|error| Fault::InvalidClient.because(error.message))?;
    Ok(Some(url))
}

/// The app as its document describes it now, or else as the last good copy did.
pub async fn get(gateway: &Gateway, url: &Url, redirect_uri: Option<&str>) -> OAuthResult<Client> {
    if let Some(client) = known(url, redirect_uri) {
        return Ok(clients::store(&gateway.db, &client).await.map(|()| client)?);
    }
    let stored = match clients::find(&gateway.db, url.as_str()).await? {
        Some(stored) if Utc::now() - stored.stored_at < FRESH => return Ok(stored),
        stored => stored,
    };
    match fetch(gateway, url).await {
        Ok(client) => Ok(clients::store(&gateway.db, &client).await.map(|()| client)?),
        Err(error) => stored.ok_or_else(|| {
            Fault::InvalidClient.because(format!("The app's client document cannot be used. {error}"))
        }),
    }
}

fn known(url: &Url, redirect_uri: Option<&str>) -> Option<Client> {
    let asked = redirect_uri?;
    let (id, name, callback) = KNOWN
        .into_iter()
        .find(|(id, _, callback)| *id == url.as_str() && redirects::matches(callback, asked))?;
    // Never fresh, so that it does not stand in for the whole document.
    let stored_at = Utc::now() - FRESH;
    Some(Client {
        id: id.into(),
        name: name.into(),
        redirect_uris: vec![callback.into()],
        secret_hash: None,
        stored_at,
    })
}

async fn fetch(gateway: &Gateway, url: &Url) -> Result<Client> {
    let request = gateway.outbound.request(Method::GET, url)?.header(ACCEPT, "application/json");
    let response = outbound::send(request).await?;
    if response.status() != StatusCode::OK {
        refuse!(Unavailable, "Its address answered {}, not 200 OK.", response.status());
    }
    let body = outbound::read(response, MAX_BYTES).await?;
    let metadata: Metadata = serde_json::from_slice(&body)
        .map_err(|_| Code::InvalidArgument.because("It is not client metadata in JSON."))?;
    if metadata.client_id.as_deref() != Some(url.as_str()) {
        refuse!(InvalidArgument, "Its client_id is not its own address.");
    }
    if metadata.client_name.is_none() {
        refuse!(InvalidArgument, "It has no client_name.");
    }
    if metadata.auth_method(&["none"], "none").is_none() {
        refuse!(InvalidArgument, "It must allow the token endpoint auth method none.");
    }
    let name = metadata.name();
    let mut redirect_uris = metadata.redirect_uris.unwrap_or_default();
    redirect_uris.retain(|uri| redirects::parse(uri).is_some());
    if redirect_uris.is_empty() {
        refuse!(InvalidArgument, "It has no usable redirect_uris. {}", redirects::RULE);
    }
    Ok(Client { id: url.to_string(), name, redirect_uris, secret_hash: None, stored_at: Utc::now() })
}
