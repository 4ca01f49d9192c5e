//! The page that stands between a proven password and a session, for an account that has a second factor.

use askama::Template;
use axum::{Form, extract::State, response::IntoResponse};
use longarm_identity::{
    codes::{self, SIGN_IN_TICKET},
    second_factor,
};
use longarm_protocol::{AccountId, Code, Error};
use serde::Deserialize;
use sqlx::PgPool;

use super::{Page, PageResult, Visitor, session};
use crate::{http::status_of, state::Gateway};

#[derive(Template)]
#[template(path = "sign_in_code.html")]
struct Question<'a> {
    ticket: String,
    next: &'a str,
    problem: Option<Error>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    code: String,
    ticket: String,
    next: String,
}

pub async fn ask(db: &PgPool, account: AccountId, next: &str, problem: Option<Error>) -> PageResult {
    let status = problem.as_ref().map(|problem| status_of(problem.code)).unwrap_or_default();
    let ticket = codes::issue(db, SIGN_IN_TICKET, account).await?;
    Ok((status, Page(Question { ticket, next, problem })).into_response())
}

pub async fn answer(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Form(form): Form<Fields>,
) -> PageResult {
    let account = codes::redeem(&gateway.db, SIGN_IN_TICKET, &form.ticket).await?;
    let account = account.ok_or_else(|| Code::NotAllowed.because("That took too long. Sign in again."))?;
    match second_factor::spend_code(&gateway.db, account, &form.code).await {
        Ok(()) => session::begin(&gateway, visitor, account, &form.next).await,
        Err(error) if error.code == Code::NotAllowed => {
            ask(&gateway.db, account, &form.next, Some(error)).await
        }
        Err(error) => Err(error.into()),
    }
}
