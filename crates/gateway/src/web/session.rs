//! Browser sessions: a random cookie, and a row that holds its hash.

use axum::{
    extract::{FromRequestParts, State},
    http::{Method, header::REFERER, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use chrono::TimeDelta;
use longarm_protocol::{AccountId, Result};
use sqlx::PgPool;
use uuid::Uuid;

use super::{PageError, PageResult, Visitor, sign_in};
use crate::{Gateway, secret};

const SESSION_COOKIE: &str = "session";
const LIFETIME: TimeDelta = TimeDelta::days(30);

const BROWSER_COOKIE: &str = "browser";
const REMEMBERED: TimeDelta = TimeDelta::days(365);

/// The person behind a request. Anyone else is sent to sign in, and back afterwards.
#[derive(sqlx::FromRow)]
pub struct SignedIn {
    pub account_id: AccountId,
    /// The account's name.
    pub name: String,
    pub session_id: Uuid,
}

impl FromRequestParts<Gateway> for SignedIn {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Gateway) -> Result<Self, Response> {
        let visitor = Visitor::from_request_parts(parts, gateway).await?;
        match Self::find(&gateway.db, &visitor).await {
            Ok(Some(person)) => Ok(person),
            Ok(None) => Err(sign_in::redirect(way_back(parts, gateway)).into_response()),
            Err(error) => Err(PageError(error).into_response()),
        }
    }
}

/// A form cannot be sent again by a redirect, so the way back from one leads to the page that it was on.
fn way_back<'a>(parts: &'a Parts, gateway: &Gateway) -> &'a str {
    let page = match parts.method {
        Method::GET | Method::HEAD => parts.uri.path_and_query().map(|target| target.as_str()),
        _ => {
            parts.headers.get(REFERER).and_then(|page| page.to_str().ok()?.strip_prefix(&gateway.public_url))
        }
    };
    page.unwrap_or("/")
}

impl SignedIn {
    pub async fn find(db: &PgPool, visitor: &Visitor) -> Result<Option<Self>> {
        let Some(token) = visitor.cookie(SESSION_COOKIE) else { return Ok(None) };
        // The last use is written once a minute, so that most pages cost no commit.
        let find = sqlx::query_as(
            "WITH touched AS (
                 UPDATE browser_sessions SET last_used_at = now()
                 WHERE token_hash = $1 AND last_used_at < now() - interval '1 minute')
             SELECT account_id, name, s.id AS session_id FROM browser_sessions s JOIN accounts a ON a.id = account_id
             WHERE token_hash = $1 AND s.created_at > now() - $2",
        );
        Ok(find.bind(visitor.session_hash(token)).bind(LIFETIME).fetch_optional(db).await?)
    }
}

/// Signs the visitor in, in place of any session that they had, and sends them on to `next`.
pub async fn begin(gateway: &Gateway, mut visitor: Visitor, account: AccountId, next: &str) -> PageResult {
    let (session, browser) = (secret::generate("las"), secret::generate("lab"));
    sqlx::query(
        "WITH replaced AS (DELETE FROM browser_sessions WHERE token_hash = $5),
              renamed AS (UPDATE known_browsers SET token_hash = $7 WHERE token_hash = $6 AND account_id <> $3),
              outdated AS (DELETE FROM known_browsers WHERE token_hash = $6 AND account_id = $3),
              known AS (INSERT INTO known_browsers VALUES ($7, $3, now() + $8))
         INSERT INTO browser_sessions (id, token_hash, account_id, user_agent) VALUES ($1, $2, $3, $4)",
    )
    .bind(Uuid::now_v7())
    .bind(visitor.session_hash(&session))
    .bind(account)
    .bind(&visitor.user_agent)
    .bind(visitor.cookie(SESSION_COOKIE).map(|token| visitor.session_hash(token)))
    .bind(visitor.cookie(BROWSER_COOKIE).map(secret::hash))
    .bind(secret::hash(&browser))
    .bind(REMEMBERED)
    .execute(&gateway.db)
    .await?;
    visitor.set_cookie(SESSION_COOKIE, session, LIFETIME);
    visitor.set_cookie(BROWSER_COOKIE, browser, REMEMBERED);
    Ok((visitor.cookies, Redirect::to(sign_in::local(next))).into_response())
}

/// The browser's lasting secret, if it has signed in to this account before.
pub(super) async fn known_browser<'a>(
    db: &PgPool,
    visitor: &'a Visitor,
    account: Option<AccountId>,
) -> Result<Option<&'a str>> {
    let Some(token) = visitor.cookie(BROWSER_COOKIE) else { return Ok(None) };
    let find = sqlx::query("SELECT FROM known_browsers WHERE token_hash = $1 AND account_id = $2");
    Ok(find.bind(secret::hash(token)).bind(account).fetch_optional(db).await?.map(|_| token))
}

pub(super) async fn sign_out(State(gateway): State<Gateway>, mut visitor: Visitor) -> PageResult {
    sqlx::query("DELETE FROM browser_sessions WHERE token_hash = $1")
        .bind(visitor.cookie(SESSION_COOKIE).map(|token| visitor.session_hash(token)))
        .execute(&gateway.db)
        .await?;
    visitor.remove_cookie(SESSION_COOKIE);
    Ok((visitor.cookies, Redirect::to("/sign-in")).into_response())
}

pub(super) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query(
        "WITH forgotten AS (DELETE FROM known_browsers WHERE expires_at < now())
         DELETE FROM browser_sessions WHERE created_at < now() - $1",
    )
    .bind(LIFETIME)
    .execute(db)
    .await?;
    Ok(())
}
