//! Signing in with a name and a password.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_identity::sign_in::check_password;
use longarm_protocol::AccountId;
use serde::Deserialize;

use super::{Page, PageResult, Visitor, second_factor, session};
use crate::state::Gateway;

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
    next: &'a str,
    /// Whoever is signed in already.
    account: Option<String>,
    provider: Option<&'a str>,
}

/// Where every way of proving an account ends: a password, a link that sets one, or the OIDC provider.
pub(super) async fn proven(
    gateway: &Gateway,
    visitor: Visitor,
    account: AccountId,
    next: &str,
) -> PageResult {
    if longarm_identity::second_factor::is_on(&gateway.db, account).await? {
        return second_factor::ask(&gateway.db, visitor, account, next).await;
    }
    session::begin(gateway, visitor, account, next).await
}

/// To the sign-in page, which leads on to `next`.
pub fn redirect(next: &str) -> Redirect {
    redirect_to("/sign-in", next)
}

pub(super) fn redirect_to(page: &str, next: &str) -> Redirect {
    let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("next", next).finish();
    Redirect::to(&format!("{page}?{query}"))
}

/// `next` if it is a path on this site. Browsers read `//host` and `/\host` as other sites, and skip tabs.
pub fn local(next: &str) -> &str {
    let is_path = matches!(next.as_bytes(), [b'/', rest @ ..] if !matches!(rest.first(), Some(b'/' | b'\\')));
    if is_path && next.bytes().all(|byte| byte.is_ascii_graphic()) { next } else { "/" }
}

pub(super) async fn show(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Query(fields): Query<Fields>,
) -> PageResult {
    let (provider, account) =
        (gateway.settings.oidc.host(), visitor.session(&gateway.db).await?.map(|it| it.name));
    Ok(Page(SignIn { next: local(&fields.next), account, provider }).into_response())
}

pub(super) async fn submit(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> PageResult {
    let proof = check_password(&gateway.db, visitor.origin(), &fields.username, &fields.password).await?;
    let signed_in = proven(&gateway, visitor, proof.account_id, &fields.next).await?;
    // A reset during the check ended the sessions that it saw, and this one must not get past it.
    proof.check_not_reset(&gateway.db).await?;
    Ok(signed_in)
}
