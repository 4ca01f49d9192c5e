//! The two halves of a device's WebSocket, each of which gives up on a device that has stopped.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use longarm_protocol::{
    frames::GATEWAY_PATIENCE_SECONDS,
    wire::{Lane, MAX_MESSAGE, Outbox},
};
use tokio::{
    io::{self, Join, ReadHalf, WriteHalf},
    time::timeout,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        protocol::{Role, WebSocketConfig},
    },
};

use super::read_ahead::ReadAhead;
use crate::drops::LinkEnd;

const PATIENCE: Duration = Duration::from_secs(GATEWAY_PATIENCE_SECONDS);

/// Most links are idle, and the default buffers would be most of their cost.
const BUFFER: usize = 2048;

type WebSocket = WebSocketStream<Join<ReadAhead<ReadHalf<TokioIo<Upgraded>>>, WriteHalf<TokioIo<Upgraded>>>>;

pub struct Reader(SplitStream<WebSocket>);
pub struct Writer(SplitSink<WebSocket, Message>);

pub async fn open(connection: Upgraded) -> (Reader, Writer) {
    let config = WebSocketConfig::default()
        .read_buffer_size(BUFFER)
        .write_buffer_size(0)
        .max_message_size(Some(MAX_MESSAGE))
        .max_frame_size(Some(MAX_MESSAGE));
    let (reader, writer) = io::split(TokioIo::new(connection));
    let socket =
        WebSocket::from_raw_socket(io::join(ReadAhead::new(reader), writer), Role::Server, Some(config))
            .await;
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
    pub async fn say_last(&mut self, outbox: &Outbox) -> Result<(), Error> {
        while outbox.waiting(Lane::Quick) > 0
            && let Some(message) = outbox.take_message()
        {
            self.0.send(Message::Binary(message)).await?;
        }
        self.0.close().await
    }
}
