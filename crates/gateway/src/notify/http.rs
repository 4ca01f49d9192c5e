//! The channels that take an HTTP POST. Every address is a user's, so each goes through the guarded client.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Failure, Lasting,
    channels::{Channel, Kind},
    notice::Notice,
    push, webhook,
};
use crate::{outbound, state::Gateway};

pub(super) const SUBSCRIPTION_HEADER: &str = "x-mcp-subscription-id";

pub(super) async fn to_ntfy(gateway: &Gateway, channel: &Channel, notice: &Notice) -> Result<(), Failure> {
    let priority = if notice.is_urgent() { "high" } else { "default" };
    let mut request = post(gateway, &channel.address)?
        .header("title", &notice.title)
        .header("click", &notice.url)
        .header("priority", priority);
    if let Some(token) = &channel.secret {
        request = request.bearer_auth(token);
    }
    send(channel, request.body(notice.text())).await
}

pub(super) async fn to_browser(gateway: &Gateway, channel: &Channel, notice: &Notice) -> Result<(), Failure> {
    let keys = channel.secret.as_deref().and_then(push::keys).expect("checked when it was stored");
    let (request, endpoint) =
        (post(gateway, &channel.address)?, channel.address.parse().expect("checked when it was stored"));
    send(channel, push::with_message(gateway, request, &endpoint, keys, notice).await?).await
}

pub(super) async fn to_webhook(gateway: &Gateway, channel: &Channel, notice: &Notice) -> Result<(), Failure> {
    let kind = notice.event.map_or("test".into(), |event| json!(event));
    let body = json!({ "type": kind, "timestamp": notice.at, "data": notice });
    send(channel, signed_post(gateway, channel, notice.id, &body)?).await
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
    send(channel, request.header(SUBSCRIPTION_HEADER, channel.id.to_string())).await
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

async fn send(channel: &Channel, request: RequestBuilder) -> Result<(), Failure> {
    let status = outbound::send(request).await?.status();
    let (mend, lasting) = match (channel.kind, status.as_u16()) {
        (_, 200..300) => return Ok(()),
        (Kind::Push, 404 | 410) => {
            ("That browser has ended its subscription. Turn push on again there.", Lasting::Channel)
        }
        (Kind::Push, 400..404) => (
            "The push service refused this gateway. It needs a public HTTPS address; then turn push on again.",
            Lasting::No,
        ),
        (Kind::Ntfy, 401 | 403) => {
            ("ntfy did not take the access token for that topic. Give one that may write to it.", Lasting::No)
        }
        (Kind::Ntfy, 400 | 404 | 405) => {
            ("That is no ntfy topic. Check the URL: a topic has only letters, digits, - and _.", Lasting::No)
        }
        (_, 300..=399) => {
            ("That address leads on to another, which is not followed. Give the final URL.", Lasting::No)
        }
        (_, 401 | 403) => {
            ("The receiver refused the request. Check its signing secret, and who may call it.", Lasting::No)
        }
        (_, 404 | 405) => ("Nothing takes a POST at that address. Check the URL.", Lasting::No),
        (_, 410) => ("The receiver says that this address is gone. Give another.", Lasting::Message),
        (_, 413) => ("The message was too large. Untick prompts and output.", Lasting::Message),
        (_, 429 | 500..) => ("The receiver is busy or failing. It is tried again for a day.", Lasting::No),
        _ => ("The receiver did not take the message. Check the URL.", Lasting::No),
    };
    Err(Failure { reason: format!("{mend} (It answered {status}.)"), lasting })
}
