//! JSON messages of any size between replicas. A large one is only announced, and follows on a byte stream.
//!
//! Both functions give `None` if NATS or the other replica is out of reach.

use async_nats::{Client, Subject, connection::State};
use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::streams::{Address, NatsStreams};

/// Enough for a page of text, which then takes no second round trip.
pub const MAX_SMALL: usize = 32 << 10;

/// No JSON starts with this. The stream's address and the message's size follow.
const ANNOUNCEMENT: &[u8] = b">";

/// Ends when the receiver has been sent all of `json`.
pub async fn send(
    client: &Client,
    streams: &NatsStreams,
    subject: Subject,
    reply_to: Option<Subject>,
    json: Bytes,
) -> Option<()> {
    if client.connection_state() != State::Connected {
        return None;
    }
    let publish = async |payload| match reply_to {
        Some(inbox) => client.publish_with_reply(subject, inbox, payload).await.ok(),
        None => client.publish(subject, payload).await.ok(),
    };
    if json.len() <= MAX_SMALL.min(client.max_payload()) {
        return publish(json).await;
    }
    let (address, stream) = Box::pin(streams.offer()).await?;
    publish([ANNOUNCEMENT, &serde_json::to_vec(&(address, json.len())).ok()?].concat().into()).await?;
    stream.write(json).await.ok().map(|()| stream.finish())
}

pub async fn receive<T: DeserializeOwned>(streams: &NatsStreams, payload: &[u8]) -> Option<T> {
    let Some(announcement) = payload.strip_prefix(ANNOUNCEMENT) else {
        return serde_json::from_slice(payload).ok();
    };
    let (address, size): (Address, u64) = serde_json::from_slice(announcement).ok()?;
    serde_json::from_slice(&Box::pin(streams.connect(address, None)).await?.read_whole(size).await.ok()?).ok()
}
