//! A browser's session cookie, and the layer that keeps pages private.

use std::ops::Deref;

use axum::{
    Extension,
    extract::{FromRequestParts, Request, State},
    http::{Method, StatusCode, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect},
};
use longarm_identity::{
    browser_sessions::{self, Cookies, LIFETIME, REMEMBERED, Session},
    secret,
    sign_in::Origin,
};
use longarm_protocol::{AccountId, Code, Result, refuse};
use sqlx::PgPool;

use super::{PageResult, Sent, Visitor, sign_in};
use crate::state::Gateway;

const SESSION_COOKIE: &str = "session";
const BROWSER_COOKIE: &str = "browser";

/// The person whom [`require_sign_in`] let through.
#[derive(Clone)]
pub struct SignedIn(Session);

impl SignedIn {
    /// `shown` is the account that a form's page named. Another tab may have signed in to another since.
    pub fn check_is(&self, shown: Option<&str>) -> Result<()> {
        if shown.is_some_and(|shown| shown != self.name) {
            refuse!(
                Conflict,
                "This browser is now signed in as {}, so nothing was done. Decide again.",
                self.name
            );
        }
        Ok(())
    }
}

impl Deref for SignedIn {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.0
    }
}

impl FromRequestParts<Gateway> for SignedIn {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &Gateway) -> Result<Self, StatusCode> {
        parts.extensions.get().cloned().ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

/// Sends anyone who is not signed in to do so, and back afterwards.
pub async fn require_sign_in(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    mut request: Request,
    next: Next,
) -> PageResult {
    let Some(session) = visitor.session(&gateway.db).await? else {
        let unsent = Code::NotAllowed.because("You were signed out, so that was not sent. Send it again.");
        return Ok((Extension(unsent), sign_in::redirect(&way_back(&request))).into_response());
    };
    request.extensions_mut().insert(SignedIn(session));
    Ok(next.run(request).await)
}

/// A form cannot be sent again by a redirect, so the way back from one leads to the page that it was on.
fn way_back(request: &Request) -> String {
    let page = match *request.method() {
        Method::GET | Method::HEAD => request.uri().path_and_query().map(|target| target.as_str()),
        _ => request.extensions().get::<Sent>().and_then(|sent| sent.page.as_deref()),
    };
    // A download is no page, so it has one that starts it.
    page.unwrap_or("/").replacen("/download?", "/file?", 1)
}

impl Visitor {
    pub async fn session(&self, db: &PgPool) -> Result<Option<Session>> {
        match self.session_cookie() {
            Some(cookie) => browser_sessions::find(db, cookie).await,
            None => Ok(None),
        }
    }

    /// For the limits on guessing.
    pub fn origin(&self) -> Origin<'_> {
        Origin { network: self.network(), browser: self.cookie(BROWSER_COOKIE) }
    }

    fn session_cookie(&self) -> Option<secret::Hash> {
        self.cookie(SESSION_COOKIE).map(|token| self.session_hash(token))
    }
}

/// Signs the visitor in, in place of any session that they had, and sends them on to `next`.
pub async fn begin(gateway: &Gateway, mut visitor: Visitor, account: AccountId, next: &str) -> PageResult {
    let (session, browser) = (secret::generate("las"), secret::generate("lab"));
    let old = Cookies {
        session: visitor.session_cookie(),
        browser: visitor.cookie(BROWSER_COOKIE).map(secret::hash),
    };
    let new = Cookies { session: visitor.session_hash(&session), browser: secret::hash(&browser) };
    browser_sessions::begin(&gateway.db, account, &visitor.user_agent, old, new).await?;
    visitor.set_cookie(SESSION_COOKIE, session, LIFETIME);
    visitor.set_cookie(BROWSER_COOKIE, browser, REMEMBERED);
    Ok((visitor.cookies, Redirect::to(sign_in::local(next))).into_response())
}

pub async fn sign_out(State(gateway): State<Gateway>, mut visitor: Visitor) -> PageResult {
    if let Some(cookie) = visitor.session_cookie() {
        browser_sessions::end(&gateway.db, cookie).await?;
    }
    visitor.remove_cookie(SESSION_COOKIE);
    Ok((visitor.cookies, Redirect::to("/sign-in")).into_response())
}
