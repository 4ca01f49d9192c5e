//! The one resource that tokens are for, and the ways that people write its address.

use axum::http::{HeaderMap, header::HOST};
use url::Url;

use super::{
    error::{Fault, OAuthResult},
    parameters::Parameters,
    redirects::is_http_loopback,
};
use crate::state::Gateway;

/// Our origin as the client knows it. Clients compare that with what the person typed, which may be `localhost`
/// for `127.0.0.1`.
pub fn origin_for(gateway: &Gateway, headers: &HeaderMap) -> String {
    let typed =
        headers.get(HOST).and_then(|host| Url::parse(&format!("http://{}", host.to_str().ok()?)).ok());
    match typed.filter(|typed| is_our_origin(gateway, typed)) {
        Some(typed) => typed.origin().ascii_serialization(),
        None => gateway.public_url.clone(),
    }
}

/// Refuses a request for a token that is meant for some other server.
pub fn check(gateway: &Gateway, parameters: &Parameters) -> OAuthResult<()> {
    let is_ours = |url: Url| {
        is_our_origin(gateway, &url)
            && matches!(url.path(), "/" | "/mcp" | "/mcp/")
            && url.fragment().is_none()
    };
    if parameters.all("resource").all(|resource| Url::parse(resource).is_ok_and(is_ours)) {
        return Ok(());
    }
    Err(Fault::InvalidTarget.because(format!("The only resource here is {}.", gateway.issuer.audience)))
}

fn is_our_origin(gateway: &Gateway, url: &Url) -> bool {
    let public = Url::parse(&gateway.public_url).expect("checked with the settings");
    url.origin() == public.origin()
        || (is_http_loopback(&public) && is_http_loopback(url) && url.port() == public.port())
}
