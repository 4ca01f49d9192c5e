//! The page behind a one-use link, where a person chooses their password.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    http::StatusCode,
    response::IntoResponse,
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
    problem: Option<String>,
}

/// Looking leaves the link unused: mail and chat programs open links to preview them.
pub(super) async fn show(State(gateway): State<Gateway>, Query(fields): Query<Fields>) -> PageResult {
    Ok(Page(page(&gateway, fields.code).await?).into_response())
}

pub(super) async fn submit(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Form(fields): Form<Fields>,
) -> PageResult {
    let page = page(&gateway, fields.code).await?;
    match accounts::set_password_by_link(&gateway.db, &page.code, &fields.password).await {
        Ok(account) => sign_in::proven(&gateway, visitor, account.ok_or_else(dead_link)?, "/").await,
        Err(error) if error.code == Code::InvalidArgument => {
            Ok((StatusCode::BAD_REQUEST, Page(SetPassword { problem: Some(error.message), ..page }))
                .into_response())
        }
        Err(error) => Err(error.into()),
    }
}

async fn page(gateway: &Gateway, code: String) -> PageResult<SetPassword> {
    let account =
        codes::account_name(&gateway.db, codes::SET_PASSWORD, &code).await?.ok_or_else(dead_link)?;
    Ok(SetPassword { account, code, problem: None })
}

fn dead_link() -> Error {
    Code::NotFound
        .because("This link is wrong, used or expired. Get another with `longarm account reset NAME`.")
}
