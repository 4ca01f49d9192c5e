//! What every page stands on: sign-in, sessions, the layout, and the protections that pages need.

mod assets;
mod forms;
mod local_user;
mod notice;
mod oidc;
mod page;
mod recovery;
mod second_factor;
mod session;
mod set_password;
pub mod sign_in;
mod visitor;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderName, HeaderValue, Uri, header},
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
pub use forms::{Sent, Stamp};
pub use local_user::LocalUser;
use longarm_identity::provider_links;
use longarm_protocol::{Code, Error};
pub use notice::{done, done_with};
pub use page::{Page, PageError, PageResult};
pub use session::{SignedIn, require_sign_in};
use tower_http::csrf::{CsrfLayer, ProtectionError};
pub use visitor::{COOKIE_MARK, Visitor};

use crate::state::Gateway;

/// There is no `form-action`: Chromium applies it to redirects, and consent ends in one to the app.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; script-src 'self'; \
    connect-src 'self'; manifest-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The ways to sign in and out.
pub fn public_pages() -> Router<Gateway> {
    Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/sign-in/code", get(second_factor::show).post(second_factor::answer))
        .route("/recover", get(recovery::show).post(recovery::submit))
        .route("/sign-in/oidc", get(oidc::start))
        .route(oidc::CALLBACK_PATH, get(oidc::finish))
        .route("/sign-out", post(session::sign_out))
        .route("/set-password", get(set_password::show).post(set_password::submit))
}

pub fn pages() -> Router<Gateway> {
    Router::new().route(provider_links::PAGE, get(oidc::show_link).post(oidc::change_link))
}

/// Gives pages their forms, the files that they load, and protection against forged requests and framing.
pub fn furnish(pages: Router<Gateway>, gateway: &Gateway) -> Router<Gateway> {
    pages
        .method_not_allowed_fallback(async || PageError(missing()))
        .fallback(nearest)
        // The forms' layer has a limit of its own.
        .layer(DefaultBodyLimit::disable())
        .layer(map_response(as_page))
        .layer(from_fn_with_state(gateway.clone(), forms::handle))
        .merge(assets::routes())
        .layer(
            CsrfLayer::new()
                .add_trusted_origin(&gateway.public_url)
                .expect("checked with the settings")
                .with_rejection_response(forged),
        )
        .layer(map_response(add_headers))
}

pub fn missing() -> Error {
    Code::NotFound
        .because("There is nothing at this address. It may be another account's, or too old to be kept.")
}

/// For an address that we do not have.
async fn nearest(address: Uri) -> PageResult<Redirect> {
    let query = address.query().map(|query| format!("?{query}")).unwrap_or_default();
    match address.path() {
        "/login" | "/signin" => Ok(Redirect::to(&format!("/sign-in{query}"))),
        path if path.ends_with('/') => {
            Ok(Redirect::to(sign_in::local(&format!("{}{query}", path.trim_end_matches('/')))))
        }
        _ => Err(missing().into()),
    }
}

/// A request that cannot be parsed is refused in plain text.
async fn as_page(response: Response) -> Response {
    let is_plain = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if !is_plain || !response.status().is_client_error() {
        return response;
    }
    PageError(
        Code::InvalidArgument
            .because("That form or address is incomplete. Load the page anew, and try again."),
    )
    .into_response()
}

fn forged(_: ProtectionError) -> Response {
    PageError(Code::NotAllowed.because("That form came from another site. Open the page here and try again."))
        .into_response()
}

async fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Links carry codes. With `no-referrer`, browsers would also blank the `Origin` of our own forms.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        // A preview on another port is the same site, and its requests carry our cookies.
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
