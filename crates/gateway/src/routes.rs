//! Every address that the gateway serves.

use axum::{Router, extract::State, http::StatusCode, middleware::from_fn_with_state, routing::get};
use longarm_store::db;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};

use crate::{
    console, mcp, oauth, pairing,
    previews::{self, Previewer},
    state::Gateway,
    web,
};

pub fn router(gateway: Gateway, previewer: Previewer) -> Router {
    let has_previews = gateway.preview_origins.shares_our_port();
    let own = Router::new()
        .merge(mcp::routes(&gateway))
        .merge(pairing::routes())
        .merge(oauth::routes())
        .merge(pages(&gateway))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .layer((SetRequestIdLayer::x_request_id(MakeRequestUuid), PropagateRequestIdLayer::x_request_id()))
        .with_state(gateway);
    if has_previews { with_previews(own, previewer) } else { own }
}

/// For a port that serves nothing else.
pub fn previews_alone(previewer: Previewer) -> Router {
    with_previews(Router::new(), previewer)
}

/// A request for a preview's origin reaches none of `router`, whatever its path.
fn with_previews(router: Router, previewer: Previewer) -> Router {
    Router::new().fallback_service(router).layer(from_fn_with_state(previewer, previews::divert))
}

/// A page needs a signed-in person, whatever its handler asks for, unless it is among the public ones here.
fn pages(gateway: &Gateway) -> Router<Gateway> {
    let private = console::pages().merge(web::pages()).merge(oauth::pages()).merge(pairing::pages());
    let public = web::public_pages().merge(oauth::public_pages());
    web::furnish(
        private.route_layer(from_fn_with_state(gateway.clone(), web::require_sign_in)).merge(public),
        gateway,
    )
}

async fn ready(State(gateway): State<Gateway>) -> (StatusCode, String) {
    match obstacle(&gateway).await {
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, obstacle + "\n"),
        None => (StatusCode::OK, "ready\n".into()),
    }
}

async fn obstacle(gateway: &Gateway) -> Option<String> {
    if gateway.stopping.is_cancelled() {
        return Some("stopping".into());
    }
    if let Some(worker) = gateway.workers.dead() {
        return Some(format!("the {worker} worker has died"));
    }
    let obstacle = match tokio::time::timeout(db::PATIENCE, db::takes_writes(&gateway.db)).await {
        Ok(Ok(true)) if gateway.ledger.tasks.can_write() => return None,
        Ok(Ok(true)) => "the ledger has no connection to write on",
        Ok(Ok(false)) => "the database is read-only",
        _ => "the database is not answering",
    };
    Some(obstacle.into())
}
