//! The two halves of a device's WebSocket, each of which gives up on a device that has stopped.

use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use longarm_protocol::{
    frames::GATEWAY_PATIENCE_SECONDS,
    wire::{Lane, Outbox},
};
use tokio::time::timeout;

use crate::drops::LinkEnd;

const PATIENCE: Duration = Duration::from_secs(GATEWAY_PATIENCE_SECONDS);

pub struct Reader(SplitStream<WebSocket>);
pub struct Writer(SplitSink<WebSocket, Message>);

pub fn split(socket: WebSocket) -> (Reader, Writer) {
    let (sink, stream) = socket.split();
    (Reader(stream), Writer(sink))
}

impl Reader {
    /// The next binary message.
    pub async fn next(&mut self) -> Result<Bytes, LinkEnd> {
        loop {
            match timeout(PATIENCE, self.0.next()).await.map_err(|_| LinkEnd::Silent)? {
                Some(Ok(Message::Binary(message))) => return Ok(message),
                Some(Ok(Message::Close(_)) | Err(_)) | None => return Err(LinkEnd::Closed),
                Some(Ok(_)) => {}
            }
        }
    }
}

impl Writer {
    pub async fn write_all(&mut self, outbox: &Outbox) -> LinkEnd {
        loop {
            let message = Message::Binary(outbox.next_message().await);
            match timeout(PATIENCE, self.0.send(message)).await {
                Ok(Ok(())) => {}
                Ok(Err(_)) => return LinkEnd::Closed,
                Err(_) => return LinkEnd::NotReading,
            }
        }
    }

    /// Sends what waits in the quick lane, and closes the socket.
    pub async fn say_last(&mut self, outbox: &Outbox) -> Result<(), axum::Error> {
        while outbox.waiting(Lane::Quick) > 0
            && let Some(message) = outbox.take_message()
        {
            self.0.send(Message::Binary(message)).await?;
        }
        self.0.close().await
    }
}
