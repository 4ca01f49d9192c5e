//! Every address that the gateway serves.

use axum::{Router, extract::State, http::StatusCode, middleware::from_fn_with_state, routing::get};
use longarm_store::db;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};

use crate::{console, mcp, oauth, pairing, state::Gateway, web};

pub fn router(gateway: Gateway) -> Router {
    Router::new()
        .merge(mcp::routes(&gateway))
        .merge(pairing::routes())
        .merge(oauth::routes())
        .merge(pages(&gateway))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .layer((SetRequestIdLayer::x_request_id(MakeRequestUuid), PropagateRequestIdLayer::x_request_id()))
        .with_state(gateway)
}

/// A page needs a signed-in person, whatever its handler asks for, unless it is among the public ones here.
fn pages(gateway: &Gateway) -> Router<Gateway> {
    let private = console::pages(gateway).merge(web::pages()).merge(oauth::pages()).merge(pairing::pages());
    let public = web::public_pages().merge(oauth::public_pages());
    web::protect(
        private.route_layer(from_fn_with_state(gateway.clone(), web::require_sign_in)).merge(public),
        gateway,
    )
}

async fn ready(State(gateway): State<Gateway>) -> (StatusCode, String) {
    let problem = if gateway.stopping.is_cancelled() {
        "stopping".into()
    } else if let Some(worker) = gateway.workers.dead() {
        format!("the {worker} worker has died")
    } else if !matches!(tokio::time::timeout(db::PATIENCE, gateway.db.acquire()).await, Ok(Ok(_))) {
        "the database is not answering".into()
    } else if !gateway.ledger.tasks.can_write() {
        "the ledger has no connection to write on".into()
    } else {
        return (StatusCode::OK, "ready\n".into());
    };
    (StatusCode::SERVICE_UNAVAILABLE, problem + "\n")
}
