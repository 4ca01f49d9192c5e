//! The page that stands between a proven password and a session, for an account that has a second factor.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_identity::{
    codes::{self, SIGN_IN_TICKET},
    second_factor,
};
use longarm_protocol::{AccountId, Code};
use serde::Deserialize;
use sqlx::PgPool;

use super::{Page, PageResult, Visitor, session, sign_in};
use crate::state::Gateway;

const TICKET_COOKIE: &str = "ticket";

#[derive(Template)]
#[template(path = "sign_in_code.html")]
struct Question {
    account: String,
    next: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    code: String,
    next: String,
}

pub async fn ask(db: &PgPool, mut visitor: Visitor, account: AccountId, next: &str) -> PageResult {
    visitor.set_cookie(
        TICKET_COOKIE,
        codes::issue(db, SIGN_IN_TICKET, account).await?,
        SIGN_IN_TICKET.lifetime,
    );
    Ok((visitor.cookies, sign_in::redirect_to("/sign-in/code", next)).into_response())
}

pub async fn show(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Query(Fields { next, .. }): Query<Fields>,
) -> PageResult {
    Ok(
        match codes::account_of(
            &gateway.db,
            SIGN_IN_TICKET,
            visitor.cookie(TICKET_COOKIE).unwrap_or_default(),
        )
        .await?
        {
            Some((_, account)) => Page(Question { account, next }).into_response(),
            // It leads on through the sign-in page, unless they are in already.
            None => Redirect::to(sign_in::local(&next)).into_response(),
        },
    )
}

pub async fn answer(
    State(gateway): State<Gateway>,
    mut visitor: Visitor,
    Form(form): Form<Fields>,
) -> PageResult {
    let (db, ticket) = (&gateway.db, visitor.cookie(TICKET_COOKIE).unwrap_or_default().to_owned());
    let lapsed = || Code::NotAllowed.because("That took too long. Sign in again.");
    let (account, _) = codes::account_of(db, SIGN_IN_TICKET, &ticket).await?.ok_or_else(lapsed)?;
    second_factor::spend_code(db, account, &form.code).await?;
    codes::redeem(db, SIGN_IN_TICKET, &ticket).await?.ok_or_else(lapsed)?;
    visitor.remove_cookie(TICKET_COOKIE);
    session::begin(&gateway, visitor, account, &form.next).await
}
