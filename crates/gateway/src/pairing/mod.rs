//! What computers call: to be paired, to open their link, and to be unpaired.

mod page;

use axum::{
    Json, Router,
    body::Body,
    extract::{self, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use longarm_identity::attempts::Limit;
use longarm_ledger::{
    connection,
    devices::{offers, pairing},
};
use longarm_protocol::pairing::{LINK_PATH, OFFER_PATH, Offer, Offered, PAIR_PATH, Request};
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use crate::{
    client_address::ClientAddress,
    http::{Refusal, bearer},
    state::Gateway,
};

const PAGE: &str = "/pair";

const OFFERS: Limit = Limit { what: "pairing requests from your network", most: 20, minutes: 1 };

pub fn routes() -> Router<Gateway> {
    Router::new()
        .route(PAIR_PATH, post(pair).delete(unpair))
        .route(OFFER_PATH, post(offer))
        .route(LINK_PATH, get(link))
}

pub fn pages() -> Router<Gateway> {
    Router::new().route(PAGE, get(page::show).post(page::decide))
}

async fn offer(
    State(gateway): State<Gateway>,
    client: ClientAddress,
    Json(offer): Json<Offer>,
) -> Result<Json<Offered>, Refusal> {
    OFFERS.count(&gateway.db, &client.network().to_string()).await?;
    Ok(Json(
        offers::make(&gateway.db, &offer.name, client.0, &format!("{}{PAGE}", gateway.public_url)).await?,
    ))
}

async fn pair(State(gateway): State<Gateway>, Json(request): Json<Request>) -> Result<Response, Refusal> {
    Ok(match pairing::redeem(&gateway.db, request).await? {
        Some(paired) => Json(paired).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    })
}

async fn unpair(State(gateway): State<Gateway>, headers: HeaderMap) -> Result<StatusCode, Refusal> {
    let Some((device, account)) =
        pairing::authenticate(&gateway.db, bearer(&headers).unwrap_or_default()).await?
    else {
        return Ok(StatusCode::GONE);
    };
    gateway.ledger.remove_device(account, device).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn link(State(gateway): State<Gateway>, mut request: extract::Request) -> Result<Response, Refusal> {
    let Ok(switch) = create_response_with_body(&request, Body::empty) else {
        return Ok((StatusCode::BAD_REQUEST, "This address takes a WebSocket.").into_response());
    };
    if gateway.stopping.is_cancelled() {
        return Ok(StatusCode::SERVICE_UNAVAILABLE.into_response());
    }
    let (upgrade, headers) = (hyper::upgrade::on(&mut request), request.into_parts().0.headers);
    let is_paired =
        connection::accept(gateway.ledger.clone(), bearer(&headers).unwrap_or_default(), upgrade).await?;
    Ok(if is_paired { switch } else { StatusCode::GONE.into_response() })
}
