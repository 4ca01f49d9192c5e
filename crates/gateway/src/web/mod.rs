//! What every page stands on: sign-in, sessions, the layout, and the protections that pages need.

mod local_user;
mod oidc;
mod page;
mod second_factor;
mod session;
mod set_password;
pub mod sign_in;
mod visitor;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderName, HeaderValue, header},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub use local_user::LocalUser;
use longarm_identity::provider_links;
use longarm_protocol::Code;
pub use page::{Page, PageError, PageResult};
pub use session::{SignedIn, require_sign_in};
use tower_http::csrf::{CsrfLayer, ProtectionError};
pub use visitor::{COOKIE_MARK, Visitor};

use crate::state::Gateway;

const MAX_FORM_BYTES: usize = 64 << 10;

/// There is no `form-action`: Chromium applies it to redirects, and consent ends in one to the app.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; script-src 'self'; \
    connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The ways to sign in and out, and the files that pages load.
pub fn public_pages() -> Router<Gateway> {
    let asset = |kind, body: &'static str| {
        get(([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=600")], body))
    };
    Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/sign-in/code", post(second_factor::answer))
        .route("/sign-in/oidc", get(oidc::start))
        .route(oidc::CALLBACK_PATH, get(oidc::finish))
        .route("/sign-out", post(session::sign_out))
        .route("/set-password", get(set_password::show).post(set_password::submit))
        .route("/assets/style.css", asset("text/css; charset=utf-8", include_str!("../../assets/style.css")))
        .route("/assets/console.css", asset("text/css", include_str!("../../assets/console.css")))
        .route("/assets/console.js", asset("text/javascript", include_str!("../../assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("../../assets/icon.svg")))
}

pub fn pages() -> Router<Gateway> {
    Router::new().route(provider_links::PAGE, get(oidc::show_link).post(oidc::change_link))
}

/// Protects pages against forged requests and framing.
pub fn protect(pages: Router<Gateway>, gateway: &Gateway) -> Router<Gateway> {
    pages
        .route_layer(
            CsrfLayer::new()
                .add_trusted_origin(&gateway.public_url)
                .expect("checked with the settings")
                .with_rejection_response(forged),
        )
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(map_response(add_headers))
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
