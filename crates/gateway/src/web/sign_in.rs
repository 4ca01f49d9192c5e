//! Signing in with a name and a password.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_protocol::{AccountId, Code, Result, refuse};
use serde::Deserialize;

use super::{Page, PageResult, Visitor, session};
use crate::{
    Gateway,
    accounts::{self, attempts::Limit, password},
    console::second_factor,
    http::status_of,
    names,
};

// No limit is on an account alone, since a stranger could use that up. A browser that has signed in before has
// its own, so not even a stranger behind the same address keeps it out.
const FROM_BROWSER: Limit = Limit { what: "wrong passwords from this browser", most: 10, minutes: 5 };
const FOR_ACCOUNT: Limit =
    Limit { what: "wrong passwords for this account from your network", most: 10, minutes: 5 };
const FROM_NETWORK: Limit = Limit { what: "wrong passwords from your network", most: 100, minutes: 5 };

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    username: String,
    password: String,
    next: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    username: &'a str,
    next: &'a str,
    problem: Option<String>,
    provider: Option<&'a str>,
}

/// Where every way of proving an account ends: a password, a link that sets one, or the OIDC provider.
pub async fn proven(gateway: &Gateway, visitor: Visitor, account: AccountId, next: &str) -> PageResult {
    if second_factor::is_on(&gateway.db, account).await? {
        return second_factor::ask(&gateway.db, account, next, None).await;
    }
    session::begin(gateway, visitor, account, next).await
}

/// To the sign-in page, which leads on to `next`.
pub fn redirect(next: &str) -> Redirect {
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("next", next).finish();
    Redirect::to(&format!("/sign-in?{query}"))
}

/// `next` if it is a path on this site. Browsers read `//host` and `/\host` as other sites, and skip tabs.
pub(super) fn local(next: &str) -> &str {
    let is_path = matches!(next.as_bytes(), [b'/', rest @ ..] if !matches!(rest.first(), Some(b'/' | b'\\')));
    if is_path && next.bytes().all(|byte| byte.is_ascii_graphic()) { next } else { "/" }
}

pub(super) async fn show(State(gateway): State<Gateway>, Query(fields): Query<Fields>) -> PageResult {
    let provider = gateway.settings.oidc.host();
    Ok(Page(SignIn { username: "", next: local(&fields.next), problem: None, provider }).into_response())
}

pub(super) async fn submit(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> PageResult {
    match verify(&gateway, &visitor, &fields.username, &fields.password).await {
        Ok((account, stored)) => {
            let signed_in = proven(&gateway, visitor, account, &fields.next).await?;
            // A reset during the check ended the sessions that it saw, and this one must not get past it.
            accounts::check_not_reset(&gateway.db, account, &stored).await?;
            Ok(signed_in)
        }
        Err(error) => {
            let page = SignIn {
                username: &fields.username,
                next: local(&fields.next),
                problem: Some(error.message),
                provider: gateway.settings.oidc.host(),
            };
            Ok((status_of(error.code), Page(page)).into_response())
        }
    }
}

/// The account that the name and password belong to, within the limits on guessing.
pub async fn check_password(
    gateway: &Gateway,
    visitor: &Visitor,
    name: &str,
    given: &str,
) -> Result<AccountId> {
    Ok(verify(gateway, visitor, name, given).await?.0)
}

/// Also gives the stored hash that matched.
async fn verify(
    gateway: &Gateway,
    visitor: &Visitor,
    name: &str,
    given: &str,
) -> Result<(AccountId, String)> {
    let db = &gateway.db;
    let (account, stored) = match accounts::with_password(db, name).await {
        Err(error) if error.code == Code::InvalidArgument => (None, None),
        found => found?.unzip(),
    };
    let limits = match session::known_browser(db, visitor, account).await? {
        Some(browser) => vec![(FROM_BROWSER, browser.to_owned())],
        None => {
            let network = visitor.network();
            vec![(FROM_NETWORK, network.clone()), (FOR_ACCOUNT, format!("{network} {}", names::key(name)))]
        }
    };
    for (limit, subject) in &limits {
        limit.count(db, subject).await?;
    }
    let (true, Some(found)) = (password::matches(given, stored.clone()).await, account.zip(stored)) else {
        refuse!(
            NotAllowed,
            "That name or password is wrong. The gateway's operator can reset a lost password."
        );
    };
    for (limit, subject) in &limits {
        limit.refund(db, subject).await?;
    }
    Ok(found)
}
