//! The page where a person pairs a computer by its short code.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use longarm_identity::attempts::Limit;
use longarm_ledger::devices::offers::{self, Waiting};
use longarm_protocol::Result;
use serde::Deserialize;

use crate::{
    state::Gateway,
    web::{Page, PageResult, SignedIn, Visitor},
};

/// Only the account's own person can use this up.
const GUESSES: Limit = Limit { what: "wrong pairing codes", most: 10, minutes: 10 };

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    code: String,
    decision: String,
}

#[derive(Template)]
#[template(path = "pair.html")]
struct Pair {
    step: Step,
}

enum Step {
    Enter { was_wrong: bool },
    Decide { offer: Waiting, code: String, account: String, is_nearby: bool },
    Done { offer: Waiting, allowed: bool },
}

pub async fn show(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Query(Fields { code, .. }): Query<Fields>,
) -> PageResult {
    if code.is_empty() {
        return Ok(Page(Pair { step: Step::Enter { was_wrong: false } }).into_response());
    }
    let Some(offer) = guess(&gateway, &person, offers::find(&gateway.db, &code)).await? else {
        return Ok(wrong_code());
    };
    let is_nearby = offer.address == visitor.address.to_string();
    let step = Step::Decide { offer, code: code.to_uppercase(), account: person.name.clone(), is_nearby };
    Ok(Page(Pair { step }).into_response())
}

pub async fn decide(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Form(fields): Form<Fields>,
) -> PageResult {
    let allowed = fields.decision == "allow";
    let answer = offers::answer(&gateway.db, &fields.code, person.account_id, allowed);
    let Some(offer) = guess(&gateway, &person, answer).await? else { return Ok(wrong_code()) };
    Ok(Page(Pair { step: Step::Done { offer, allowed } }).into_response())
}

async fn guess(
    gateway: &Gateway,
    person: &SignedIn,
    lookup: impl Future<Output = Result<Option<Waiting>>>,
) -> Result<Option<Waiting>> {
    let account = person.account_id.to_string();
    GUESSES.count(&gateway.db, &account).await?;
    let found = lookup.await?;
    if found.is_some() {
        GUESSES.refund(&gateway.db, &account).await?;
    }
    Ok(found)
}

fn wrong_code() -> Response {
    (StatusCode::NOT_FOUND, Page(Pair { step: Step::Enter { was_wrong: true } })).into_response()
}
