//! What holds for every form: it acts once however often it is sent, it ends in a redirect, and a refusal leads back to
//! it with what was typed. A handler only acts, and returns a redirect or an error.

mod markup;
mod submission;

use std::time::Duration;

use axum::{
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderValue, Method, header},
    middleware::Next,
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::prelude::*;
use chrono::TimeDelta;
use longarm_identity::{attempts::Limit, secret, sent_forms::Key};
use longarm_protocol::{AccountId, Code, Error, Result};
pub use markup::Stamp;
use serde::{Deserialize, Serialize};
pub use submission::Sent;
use submission::Submission;

use super::{PageError, PageResult, Visitor, notice::Notice};
use crate::{http::status_of, state::Gateway};

const REMEMBERED: TimeDelta = TimeDelta::days(1);
const SHOWN_WITHIN: TimeDelta = TimeDelta::hours(1);

/// Longer than any form takes.
const TWIN_PATIENCE: Duration = Duration::from_secs(60);
const TWIN_POLL: Duration = Duration::from_millis(50);

/// Past this a stranger's forms still work, and nothing is stored for them.
const STORED_FOR_STRANGERS: Limit = Limit { what: "forms from your network", most: 200, minutes: 10 };

#[derive(Serialize, Deserialize)]
struct Answer {
    location: String,
    cookies: Vec<String>,
    /// With the path of the page that shows it.
    notice: Option<(String, Notice)>,
    account: Option<AccountId>,
}

pub async fn handle(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    request: Request,
    next: Next,
) -> PageResult {
    if request.method() != Method::POST {
        return show(&gateway, visitor, request, next).await;
    }
    // A second tap makes the browser drop its first request, which must still end.
    let acting = tokio::spawn(async move { act(&gateway, visitor, request, next).await });
    acting.await.map_err(|_| {
        Code::Internal.because("The gateway hit a fault of its own. Its operator should look in its log.")
    })?
}

async fn act(gateway: &Gateway, visitor: Visitor, request: Request, next: Next) -> PageResult {
    let (db, (parts, body)) = (&gateway.db, request.into_parts());
    let account = visitor.session(db).await?.map(|session| session.account_id);
    let (form, unread) = Submission::read(gateway, &parts, body, account.is_some()).await;
    let may_store = account.is_some() || STORED_FOR_STRANGERS.count(db, &visitor.network()).await.is_ok();
    let key = form.key(&parts.uri);
    while may_store && !key.claim(db, if account.is_some() { REMEMBERED } else { SHOWN_WITHIN }).await? {
        if let Some(answer) = wait_for_twin(gateway, key).await? {
            return Ok(answer.give(key, visitor));
        }
    }
    let response = match unread {
        // A stranger is sent to sign in, whatever they sent.
        Some(error) if account.is_some() => PageError(error).into_response(),
        _ => next.run(form.as_request(parts, key)).await,
    };
    if !may_store {
        return Ok(response);
    }
    let text = |value: &HeaderValue| value.to_str().ok().map(String::from);
    let location = response.headers().get(header::LOCATION).and_then(text);
    let cookies = response.headers().get_all(header::SET_COOKIE).iter().filter_map(text).collect();
    let (key, location, notice) = match (response.extensions().get::<Error>(), location) {
        (None, Some(location)) => {
            let notice =
                response.extensions().get::<Notice>().map(|notice| (path_of(&location), notice.clone()));
            (key, location, notice)
        }
        (error, location) => {
            key.release(db).await?;
            let Some((error, page)) = error.zip(form.page()) else { return Ok(response) };
            let (key, notice) =
                (Key(rand::random()), Notice::Refused { error: error.clone(), typed: form.typed() });
            key.claim(db, SHOWN_WITHIN).await?;
            (key, location.unwrap_or(page.into()), Some((path_of(page), notice)))
        }
    };
    let answer = Answer { location, cookies, notice, account };
    // It has acted, so it is answered even if a repeat cannot be.
    let _ = key.store_answer(db, serde_json::to_vec(&answer).expect("plain data")).await;
    Ok(answer.give(key, visitor))
}

/// `None` if the twin was refused, so that this one may try.
async fn wait_for_twin(gateway: &Gateway, key: Key) -> Result<Option<Answer>> {
    let wait = async {
        loop {
            match key.answer(&gateway.db).await? {
                Some(None) => tokio::time::sleep(TWIN_POLL).await,
                answer => {
                    return Ok(answer.flatten().and_then(|answer| serde_json::from_slice(&answer).ok()));
                }
            }
        }
    };
    let lost = |_| {
        Code::Unavailable.because(
            "This was sent before, and its answer was lost. See whether it was done before you send it anew.",
        )
    };
    tokio::time::timeout(TWIN_PATIENCE, wait).await.map_err(lost)?
}

impl Answer {
    fn give(self, key: Key, mut visitor: Visitor) -> Response {
        if let Some((page, _)) = &self.notice {
            visitor.set_cookie(&cookie_for(page), BASE64_URL_SAFE_NO_PAD.encode(key.0), SHOWN_WITHIN);
        }
        let cookies = AppendHeaders(self.cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
        (cookies, visitor.cookies, Redirect::to(&self.location)).into_response()
    }
}

async fn show(gateway: &Gateway, mut visitor: Visitor, mut request: Request, next: Next) -> PageResult {
    let (stamp, cookie) = (Stamp::for_page(request.uri()), cookie_for(request.uri().path()));
    request.extensions_mut().insert(stamp.clone());
    let response = next.run(request).await;
    // A notice follows a page that now leads elsewhere, and waits for one that is behind a sign-in.
    let onward = response.headers().get(header::LOCATION).and_then(|place| place.to_str().ok()).map(path_of);
    if let Some(onward) = onward.filter(|path| path != "/sign-in")
        && let Some(key) = visitor.cookie(&cookie).map(String::from)
    {
        visitor.remove_cookie(&cookie);
        visitor.set_cookie(&cookie_for(&onward), key, SHOWN_WITHIN);
        return Ok((visitor.cookies, response).into_response());
    }
    if !response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
    {
        return Ok(response);
    }
    let (mut parts, body) = response.into_parts();
    let mut html =
        stamp.apply(&String::from_utf8_lossy(&to_bytes(body, usize::MAX).await.unwrap_or_default()));
    if let Some(key) =
        visitor.cookie(&cookie).map(|key| BASE64_URL_SAFE_NO_PAD.decode(key).ok()?.try_into().ok())
    {
        if let Some(notice) = notice_for(gateway, &visitor, key.map(Key)).await? {
            html = markup::with_notice(&html, &notice);
            if let Notice::Refused { error, .. } = notice {
                parts.status = status_of(error.code);
            }
        }
        visitor.remove_cookie(&cookie);
    }
    parts.headers.remove(header::CONTENT_LENGTH);
    Ok((visitor.cookies, Response::from_parts(parts, Body::from(html))).into_response())
}

async fn notice_for(gateway: &Gateway, visitor: &Visitor, key: Option<Key>) -> Result<Option<Notice>> {
    let Some(key) = key else { return Ok(None) };
    let answer = key
        .answer(&gateway.db)
        .await?
        .flatten()
        .and_then(|answer| serde_json::from_slice::<Answer>(&answer).ok());
    let account = visitor.session(&gateway.db).await?.map(|session| session.account_id);
    Ok(answer
        .filter(|answer| answer.account.is_none() || answer.account == account)
        .and_then(|answer| Some(answer.notice?.1)))
}

/// One for each page, so that a notice outlasts a sign-in on the way there.
fn cookie_for(path: &str) -> String {
    format!("notice_{}", BASE64_URL_SAFE_NO_PAD.encode(&secret::hash(path)[..6]))
}

fn path_of(address: &str) -> String {
    address.split(['?', '#']).next().unwrap_or_default().into()
}
