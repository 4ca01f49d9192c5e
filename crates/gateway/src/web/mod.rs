//! What every page stands on: sign-in, sessions, the layout, and the protections that pages need.

mod local_user;
pub mod oidc;
mod page;
pub mod session;
mod set_password;
pub mod sign_in;
mod visitor;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, StatusCode, header},
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub use local_user::LocalUser;
use longarm_protocol::{Code, Result};
pub use page::{Page, PageError, PageResult};
pub use session::SignedIn;
use sqlx::PgPool;
use tower_http::csrf::{CsrfLayer, ProtectionError};
pub use visitor::Visitor;

use crate::{Gateway, accounts::attempts};

const MAX_FORM_BYTES: usize = 64 << 10;

/// There is no `form-action`: Chromium applies it to redirects, and consent ends in one to the app.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; script-src 'self'; \
    connect-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Every page. Those merged here are protected against forged requests and framing.
pub fn routes(gateway: &Gateway) -> Router<Gateway> {
    Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/sign-out", post(session::sign_out))
        .route("/set-password", get(set_password::show).post(set_password::submit))
        .merge(oidc::routes())
        .merge(crate::oauth::pages())
        .merge(crate::devices::pairing::pages())
        .route("/assets/style.css", get(stylesheet))
        .merge(crate::console::routes(gateway))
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
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn stylesheet() -> impl IntoResponse {
    let headers = [(header::CONTENT_TYPE, "text/css; charset=utf-8"), (header::CACHE_CONTROL, "max-age=600")];
    (StatusCode::OK, headers, include_str!("../../assets/style.css"))
}

pub async fn delete_expired(db: &PgPool) -> Result<()> {
    attempts::delete_expired(db).await?;
    session::delete_expired(db).await
}
