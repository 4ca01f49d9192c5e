//! Moves a message of any size over NATS, no faster than its receiver takes it.
//!
//! NATS cuts off a client for which more than 64 MB wait, and all of them are lost. So only a message's start is
//! sent unasked. The receiver asks for the rest, and has only a few parts under way, however many messages it awaits.

use std::sync::Arc;

use async_nats::{Client, Subject, connection::State};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::{sync::Semaphore, time::timeout};
use uuid::Uuid;

use crate::devices::QUERY_TIMEOUT;

/// A message's start comes after its id and whole length.
const HEADER: usize = 16 + 8;

/// Enough for a page of text, which then takes no second round trip.
pub const START: usize = 32 << 10;

const PART: usize = 1 << 20;
const PARTS_UNDER_WAY: usize = 8;

/// Its methods give `None` if NATS or the other replica is out of reach.
#[derive(Clone)]
pub struct Transfer {
    client: Client,
    parts: Arc<Semaphore>,
}

impl Transfer {
    pub fn over(client: Client) -> Self {
        Self { client, parts: Arc::new(Semaphore::new(PARTS_UNDER_WAY)) }
    }

    /// Ends when a receiver has asked for all of `json`.
    pub async fn send(&self, subject: Subject, reply_to: Option<Subject>, json: Bytes) -> Option<()> {
        if self.client.connection_state() != State::Connected {
            return None;
        }
        let (id, room) = (Uuid::new_v4(), self.client.max_payload().saturating_sub(HEADER).max(1));
        let start = &json[..json.len().min(START).min(room)];
        let requests = if start.len() < json.len() {
            Some(self.client.subscribe(rest_of(id)).await.ok()?)
        } else {
            None
        };
        let first = [id.as_bytes(), &(json.len() as u64).to_be_bytes()[..], start].concat().into();
        match reply_to {
            Some(inbox) => self.client.publish_with_reply(subject, inbox, first).await,
            None => self.client.publish(subject, first).await,
        }
        .ok()?;

        let Some(mut requests) = requests else { return Some(()) };
        loop {
            let request = timeout(QUERY_TIMEOUT, requests.next()).await.ok()??;
            let offset = u64::from_be_bytes(*request.payload.first_chunk()?) as usize;
            let end = offset + json.get(offset..)?.len().min(PART).min(room);
            self.client.publish(request.reply?, json.slice(offset..end)).await.ok()?;
            if end == json.len() {
                return Some(());
            }
        }
    }

    /// The message that `first` starts.
    pub async fn receive<T: DeserializeOwned>(&self, first: &[u8]) -> Option<T> {
        let (id, rest) = first.split_first_chunk()?;
        let (length, start) = rest.split_first_chunk()?;
        let mut json = start.to_vec();
        while (json.len() as u64) < u64::from_be_bytes(*length) {
            let _turn = self.parts.acquire().await.ok()?;
            let offset = Bytes::copy_from_slice(&(json.len() as u64).to_be_bytes());
            let part = Box::pin(self.client.request(rest_of(Uuid::from_bytes(*id)), offset)).await.ok()?;
            json.extend_from_slice(&part.payload);
        }
        serde_json::from_slice(&json).ok()
    }
}

fn rest_of(message: Uuid) -> Subject {
    format!("longarm.rest.{message}").into()
}
