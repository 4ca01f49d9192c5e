//! The page where a person pairs a computer by its short code.

use std::time::Duration;

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use longarm_identity::attempts::Limit;
use longarm_ledger::devices::offers::{self, Waiting};
use longarm_protocol::{Code, Result};
use serde::Deserialize;

use crate::{
    state::Gateway,
    web::{Page, PageResult, SignedIn, Visitor, done},
};

/// Only the account's own person can use this up.
const GUESSES: Limit = Limit { what: "wrong pairing codes", most: 10, minutes: 10 };

/// A computer that waits asks each second.
const TAKEN_WITHIN: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(100);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    code: String,
    decision: String,
    account: Option<String>,
}

#[derive(Template)]
#[template(path = "pair.html")]
struct Pair {
    step: Step,
}

enum Step {
    Enter { was_wrong: bool },
    Decide { offer: Waiting, code: String, account: String, is_nearby: bool },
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
    person.check_is(fields.account.as_deref())?;
    let (db, is_allowed) = (&gateway.db, fields.decision == "allow");
    let answer = offers::answer(db, &fields.code, person.account_id, is_allowed);
    let wrong = || {
        Code::NotFound
            .because("That code is wrong, used or expired. Check it, or start again on the computer.")
    };
    let name = guess(&gateway, &person, answer).await?.ok_or_else(wrong)?.name;
    if !is_allowed {
        return Ok(done("/devices", format!("{name} was not paired.")));
    }
    for _ in 0..TAKEN_WITHIN.div_duration_f32(POLL) as u32 {
        tokio::time::sleep(POLL).await;
        if !offers::is_untaken(db, &fields.code).await? {
            let next = "On that computer, run “longarm device allow” with a folder, and then “longarm device install”.";
            return Ok(done("/devices", format!("{name} is paired. {next}")));
        }
    }
    Ok(done(
        "/devices",
        format!(
            "{name} has not answered, so it is not paired yet. If the command has stopped there, run it again."
        ),
    ))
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
