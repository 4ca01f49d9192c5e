//! The channels that take an HTTP POST. Every address is a user's, so each goes through the guarded client.

use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Event, Failure, channels::Channel, notice::Notice, webhook};
use crate::{outbound, state::Gateway};

pub(super) const SUBSCRIPTION_HEADER: &str = "x-mcp-subscription-id";

pub(super) async fn to_ntfy(gateway: &Gateway, channel: &Channel, notice: &Notice) -> Result<(), Failure> {
    let priority = if matches!(notice.event, Some(Event::NeedsApproval | Event::NeedsInput)) {
        "high"
    } else {
        "default"
    };
    let mut request = post(gateway, &channel.address)?
        .header("title", &notice.title)
        .header("click", &notice.url)
        .header("priority", priority);
    if let Some(token) = &channel.secret {
        request = request.bearer_auth(token);
    }
    send(request.body(notice.text())).await
}

pub(super) async fn to_webhook(gateway: &Gateway, channel: &Channel, notice: &Notice) -> Result<(), Failure> {
    let kind = notice.event.map_or("test".into(), |event| json!(event));
    let body = json!({ "type": kind, "timestamp": notice.at, "data": notice });
    send(signed_post(gateway, channel, notice.id, &body)?).await
}

pub(super) async fn to_subscription(
    gateway: &Gateway,
    channel: &Channel,
    notice: &Notice,
) -> Result<(), Failure> {
    let body = json!({
        "eventId": notice.id, "name": notice.event, "timestamp": notice.at, "data": notice, "cursor": null,
    });
    let request = signed_post(gateway, channel, notice.id, &body)?;
    send(request.header(SUBSCRIPTION_HEADER, channel.id.to_string())).await
}

fn signed_post(
    gateway: &Gateway,
    channel: &Channel,
    id: Uuid,
    body: &Value,
) -> Result<RequestBuilder, Failure> {
    let key = channel.secret.as_deref().and_then(webhook::key).expect("checked when it was stored");
    Ok(webhook::signed(post(gateway, &channel.address)?, &key, id, body))
}

fn post(gateway: &Gateway, address: &str) -> Result<RequestBuilder, Failure> {
    let url = address.parse().expect("checked when it was stored");
    Ok(gateway.outbound.request(Method::POST, &url)?)
}

async fn send(request: RequestBuilder) -> Result<(), Failure> {
    match outbound::send(request).await?.status() {
        status if status.is_success() => Ok(()),
        status => Err(Failure {
            reason: format!("It answered {status}."),
            is_final: matches!(status, StatusCode::GONE | StatusCode::PAYLOAD_TOO_LARGE),
        }),
    }
}
