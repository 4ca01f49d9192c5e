//! Who gets into a preview. The console gives its owner a ticket, and the preview's origin exchanges that for a cookie.

use axum::{
    extract::{FromRequestParts, Query},
    http::{HeaderValue, Method, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use longarm_identity::{browser_sessions::LIFETIME, preview_passes, secret};
use longarm_ledger::previews::Preview;
use longarm_protocol::{Code, PreviewId, Result, refuse};
use serde::Deserialize;
use url::form_urlencoded;

use crate::{
    state::Gateway,
    web::{SignedIn, Visitor, sign_in},
};

const ENTRY_PATH: &str = "/.longarm/enter";

pub struct Pass {
    pub preview: PreviewId,
    pub origin: String,
    hash: secret::Hash,
}

#[derive(Deserialize)]
struct Entry {
    ticket: String,
    path: String,
}

impl Pass {
    pub async fn has_lapsed(&self, gateway: &Gateway) -> bool {
        preview_passes::admitted(&gateway.db, self.hash, &self.origin).await == Ok(None)
    }
}

/// The address by which the person's browser gets in, and goes on to `path`.
pub async fn entrance(gateway: &Gateway, person: &SignedIn, preview: &Preview, path: &str) -> Result<String> {
    let (origin, ticket) =
        (gateway.preview_origins.place(preview, &gateway.ledger.previews).await?, secret::generate("lae"));
    preview_passes::issue_ticket(&gateway.db, secret::hash(&ticket), person, preview.id).await?;
    Ok(format!("{origin}{ENTRY_PATH}?ticket={ticket}&path={}", encoded(path)))
}

/// The request's pass, or the answer that leads to one.
pub async fn admit(gateway: &Gateway, origin: String, request: &mut Parts) -> Result<Result<Pass, Response>> {
    let visitor = match Visitor::from_request_parts(request, gateway).await {
        Ok(visitor) => visitor,
        Err(refusal) => return Ok(Err(refusal)),
    };
    if is_foreign(request, &origin) {
        refuse!(NotAllowed, "That request came from another site.");
    }
    // It could make up pages that lack our policy.
    if request.headers.contains_key("service-worker") {
        refuse!(NotAllowed, "A preview cannot have a service worker.");
    }
    if request.uri.path() == ENTRY_PATH {
        return enter(gateway, &origin, visitor, request).await.map(Err);
    }
    if let Some(hash) = visitor.cookie(&cookie_name(&origin)).map(|pass| visitor.session_hash(pass))
        && let Some(preview) = preview_passes::admitted(&gateway.db, hash, &origin).await?
    {
        return Ok(Ok(Pass { preview, origin, hash }));
    }
    if request.method != Method::GET
        || header_of(request, "sec-fetch-dest").is_some_and(|it| it != "document")
    {
        refuse!(NotAllowed, "Open the preview's link, and sign in.");
    }
    let (page, path) = (preview_at(gateway, &origin).await?.page(), request.uri.path_and_query());
    let link =
        format!("{}{page}?path={}", gateway.public_url, encoded(path.map_or("/", |path| path.as_str())));
    Ok(Err(Redirect::to(&link).into_response()))
}

async fn enter(gateway: &Gateway, origin: &str, mut visitor: Visitor, request: &Parts) -> Result<Response> {
    let spent =
        || Code::NotAllowed.because("That ticket was used, or is too old. Open the preview's link again.");
    let Query(Entry { ticket, path }) = Query::try_from_uri(&request.uri).map_err(|_| spent())?;
    let (preview, name) = (preview_at(gateway, origin).await?.id, cookie_name(origin));
    // It starts with the preview's id, which shows later whose data this browser keeps for the origin.
    let (pass, old) = (secret::generate(&preview.to_string()), visitor.cookie(&name));
    let (hash, old_hash) = (visitor.session_hash(&pass), old.map(|old| visitor.session_hash(old)));
    if !preview_passes::exchange(&gateway.db, preview, secret::hash(&ticket), hash, old_hash).await? {
        return Err(spent());
    }
    let has_been_here = old.is_some_and(|old| old.starts_with(&preview.to_string()));
    let clear = (!has_been_here).then_some([("clear-site-data", "\"storage\"")]);
    visitor.set_cookie(&name, pass, LIFETIME);
    let uncached = [(header::CACHE_CONTROL, "no-store")];
    Ok((visitor.cookies, clear, uncached, Redirect::to(sign_in::local(&path))).into_response())
}

async fn preview_at(gateway: &Gateway, origin: &str) -> Result<Preview> {
    let gone = || Code::NotFound.because("No preview is served here any more. Open its link again.");
    gateway.ledger.previews.at(origin).await?.ok_or_else(gone)
}

/// A host's ports share their cookies.
fn cookie_name(origin: &str) -> String {
    let port = origin.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    format!("preview{}", port.unwrap_or_default())
}

/// Another preview is the same site, so its requests would carry this one's cookie. Only following a link is harmless.
fn is_foreign(request: &Parts, origin: &str) -> bool {
    let is_link = request.method == Method::GET
        && header_of(request, "sec-fetch-dest").is_some_and(|it| it == "document");
    match header_of(request, "sec-fetch-site") {
        Some(site) => site != "same-origin" && site != "none" && !is_link,
        None => header_of(request, "origin").is_some_and(|stated| stated != origin),
    }
}

/// Browsers send this header with each, also over plain HTTP.
pub fn is_navigation(request: &Parts) -> bool {
    request.headers.contains_key(header::UPGRADE_INSECURE_REQUESTS)
}

fn header_of<'a>(request: &'a Parts, name: &str) -> Option<&'a HeaderValue> {
    request.headers.get(name)
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
