//! Signing in to an existing account through the operator's OpenID Connect provider.

mod provider;

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use base64::prelude::*;
use chrono::TimeDelta;
use longarm_identity::{attempts::Limit, provider_links, secret};
use longarm_protocol::{Code, Result};
use provider::Provider;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Page, PageResult, SignedIn, Visitor, sign_in};
use crate::state::Gateway;

pub const CALLBACK_PATH: &str = "/sign-in/oidc/callback";

const TRIP_COOKIE: &str = "oidc";
const TRIP_LIFETIME: TimeDelta = TimeDelta::minutes(10);

/// Each step makes the gateway call the provider.
const FROM_NETWORK: Limit =
    Limit { what: "sign-ins through the provider from your network", most: 60, minutes: 1 };

/// A browser's trip to the provider. It is kept in that browser's cookie, so no other can finish it.
#[derive(Serialize, Deserialize)]
struct Trip {
    state: String,
    nonce: String,
    verifier: String,
    next: String,
    /// The session that asked to link its account, if the trip is for that.
    linking: Option<Uuid>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    next: String,
    state: String,
    code: String,
    decision: String,
}

#[derive(Template)]
#[template(path = "oidc_link.html")]
struct Link<'a> {
    account: String,
    provider: &'a str,
    is_linked: bool,
}

pub async fn start(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Query(fields): Query<Fields>,
) -> PageResult {
    depart(&gateway, visitor, fields.next, None).await
}

async fn depart(gateway: &Gateway, mut visitor: Visitor, next: String, linking: Option<Uuid>) -> PageResult {
    let random = || secret::generate("lai");
    let trip = Trip { state: random(), nonce: random(), verifier: random(), next, linking };
    let destination = discover(gateway, &visitor).await?.authorization_url(&trip);
    let cookie = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&trip).expect("plain data"));
    visitor.set_cookie(TRIP_COOKIE, cookie, TRIP_LIFETIME);
    Ok((visitor.cookies, Redirect::to(destination.as_str())).into_response())
}

pub async fn finish(
    State(gateway): State<Gateway>,
    mut visitor: Visitor,
    Query(fields): Query<Fields>,
) -> PageResult {
    let trip = visitor
        .cookie(TRIP_COOKIE)
        .and_then(|cookie| serde_json::from_slice::<Trip>(&BASE64_URL_SAFE_NO_PAD.decode(cookie).ok()?).ok())
        .filter(|trip| trip.state == fields.state)
        .ok_or_else(|| {
            Code::NotAllowed
                .because("That sign-in did not start in this browser, or took too long. Start again.")
        })?;
    if fields.code.is_empty() {
        return Err(Code::NotAllowed
            .because("The provider did not sign you in. Try again, or use your password.")
            .into());
    }
    let identity = discover(&gateway, &visitor).await?.identify(&fields.code, &trip).await?;
    visitor.remove_cookie(TRIP_COOKIE);
    if trip.linking.is_none() {
        let account = provider_links::account_of(&gateway.db, &identity).await?;
        return sign_in::proven(&gateway, visitor, account, &trip.next).await;
    }
    let person = visitor.session(&gateway.db).await?.filter(|person| Some(person.session_id) == trip.linking);
    let person = person
        .ok_or_else(|| Code::NotAllowed.because("You were signed out meanwhile. Sign in and start again."))?;
    provider_links::link(&gateway.db, &identity, person.account_id).await?;
    Ok((visitor.cookies, Redirect::to(provider_links::PAGE)).into_response())
}

async fn discover<'a>(gateway: &'a Gateway, visitor: &Visitor) -> Result<Provider<'a>> {
    FROM_NETWORK.count(&gateway.db, &visitor.network()).await?;
    Provider::discover(gateway).await
}

pub async fn show_link(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    let provider = gateway.settings.oidc.host().ok_or_else(provider::none)?;
    let is_linked = provider_links::is_linked(&gateway.db, person.account_id).await?;
    Ok(Page(Link { account: person.name.clone(), provider, is_linked }).into_response())
}

pub async fn change_link(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> PageResult {
    if fields.decision == "link" {
        return depart(&gateway, visitor, String::new(), Some(person.session_id)).await;
    }
    provider_links::unlink(&gateway.db, person.account_id).await?;
    Ok(Redirect::to(provider_links::PAGE).into_response())
}
