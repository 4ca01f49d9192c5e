//! Reads an authorization request, and answers it at the app's redirect URI.

use axum::response::{IntoResponse, Redirect, Response};
use longarm_identity::oauth::clients::{self, Client};
use longarm_protocol::Scopes;
use url::Url;

use super::{
    client_documents, client_metadata,
    error::{Fault, OAuthResult},
    parameters::Parameters,
    redirects, resource,
};
use crate::state::Gateway;

/// An app, and an address that is verified to be its own. Until there is one, errors are pages of ours.
pub struct Callback {
    pub client: Client,
    /// Where its client document is, if it has one.
    pub document: Option<Url>,
    pub redirect_uri: Url,
    state: Option<String>,
}

/// The rest of a good request.
pub struct Request {
    pub scopes: Scopes,
    pub code_challenge: String,
}

impl Callback {
    pub async fn verify(gateway: &Gateway, parameters: &Parameters) -> OAuthResult<Self> {
        let (id, asked) = (parameters.required("client_id")?, parameters.optional("redirect_uri")?);
        let document = client_documents::address(gateway, id)?;
        let client = match &document {
            Some(url) => client_documents::get(gateway, url, asked).await?,
            None => clients::find(&gateway.db, id).await?.ok_or_else(client_metadata::unknown)?,
        };
        let asked = match (asked, &client.redirect_uris[..]) {
            (None, [only]) => only,
            _ => parameters.required("redirect_uri")?,
        };
        let redirect_uri = redirects::parse(asked)
            .filter(|_| client.redirect_uris.iter().any(|registered| redirects::matches(registered, asked)))
            .ok_or_else(|| {
                Fault::InvalidRequest.because(
                    "The redirect_uri is not one that the app registered. Remove Longarm from the app, and add it again.",
                )
            })?;
        Ok(Self { client, document, redirect_uri, state: parameters.all("state").next().map(Into::into) })
    }

    pub fn answer(mut self, gateway: &Gateway, code: OAuthResult<String>) -> Response {
        let mut query = self.redirect_uri.query_pairs_mut();
        match code {
            Ok(code) => query.append_pair("code", &code),
            Err(error) => query
                .append_pair("error", &error.error.to_string())
                .append_pair("error_description", &error.error_description),
        };
        query.extend_pairs(self.state.map(|state| ("state", state))).append_pair("iss", &gateway.public_url);
        drop(query);
        Redirect::to(self.redirect_uri.as_str()).into_response()
    }
}

impl Request {
    pub fn read(gateway: &Gateway, parameters: &Parameters) -> OAuthResult<Self> {
        if parameters.required("response_type")? != "code" {
            return Err(Fault::UnsupportedResponseType.because("The only response_type is code."));
        }
        let challenge = parameters.required("code_challenge")?.trim_end_matches('=');
        let is_digest = challenge.len() == 43
            && challenge.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
        if parameters.optional("code_challenge_method")? != Some("S256") || !is_digest {
            return Err(Fault::InvalidRequest.because("Use PKCE, with the code_challenge_method S256."));
        }
        // Only to refuse a repeated one.
        parameters.optional("state")?;
        resource::check(gateway, parameters)?;
        Ok(Self { scopes: parameters.scopes_within(Scopes::all())?, code_challenge: challenge.into() })
    }
}
