//! The page behind a one-use link, where a person chooses their password.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_identity::{accounts, codes};
use longarm_protocol::{Code, Error};
use serde::Deserialize;

use super::{Page, PageResult, Visitor, sign_in};
use crate::state::Gateway;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    code: String,
    password: String,
}

#[derive(Template)]
#[template(path = "set_password.html")]
struct SetPassword {
    account: String,
    code: String,
}

/// Looking leaves the link unused: mail and chat programs open links to preview them.
pub(super) async fn show(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Query(Fields { code, .. }): Query<Fields>,
) -> PageResult {
    match codes::account_of(&gateway.db, codes::SET_PASSWORD, &code).await? {
        Some((_, account)) => Ok(Page(SetPassword { account, code }).into_response()),
        // They have just used it, and pressed Back.
        None if visitor.session(&gateway.db).await?.is_some() => Ok(Redirect::to("/").into_response()),
        None => Err(dead_link().into()),
    }
}

pub(super) async fn submit(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> PageResult {
    // Before the password is hashed, which is slow.
    codes::account_of(&gateway.db, codes::SET_PASSWORD, &fields.code).await?.ok_or_else(dead_link)?;
    let account = accounts::set_password_by_link(&gateway.db, &fields.code, &fields.password).await?;
    sign_in::proven(&gateway, visitor, account.ok_or_else(dead_link)?, "/").await
}

fn dead_link() -> Error {
    Code::NotFound.because("This link is wrong, used or expired. If you set a password with it, the first one stands. If not, the sign-in page has a way back in.")
}
