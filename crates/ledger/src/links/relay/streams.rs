//! Byte streams between two replicas. One offers a stream and passes its address on, and the other connects.
//!
//! NATS may lose a message, and says nothing when the other end dies. So each end repeats how far it has got, which
//! makes up for a lost credit and shows lost data, and gives up when the other falls silent.

use std::{sync::Arc, time::Duration};

use async_nats::{Client, Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use longarm_protocol::{
    Code, Result,
    stream::{ByteStream, Inlet, Packet, Source, WINDOW},
};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc},
    time::{Instant, interval, timeout},
};
use uuid::Uuid;

use crate::links::link::QUERY_TIMEOUT;

const CHUNK: usize = 256 << 10;

/// NATS cuts off a client for which more than 64 MB wait, so the windows of all that we read stay well under that.
const MAX_CONNECTED: usize = (16 << 20) / WINDOW as usize;

/// The windows of downloads and previews. They have room of their own, since they would keep the others waiting for good.
const MAX_LASTING_BYTES: usize = 40 << 20;

const HEARTBEAT: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Address(Uuid);

#[derive(Clone, Copy)]
enum Side {
    Offering,
    Connecting,
}

impl Address {
    /// Where that side listens.
    fn of(self, side: Side) -> Subject {
        format!("longarm.stream.{}.{}", self.0, side as u8).into()
    }
}

/// Its methods give `None` if the client is closed.
#[derive(Clone)]
pub struct NatsStreams {
    client: Client,
    connected: Arc<Semaphore>,
    lasting: Arc<Semaphore>,
}

impl NatsStreams {
    pub fn over(client: Client) -> Self {
        let [connected, lasting] = [MAX_CONNECTED, MAX_LASTING_BYTES].map(Semaphore::new).map(Arc::new);
        Self { client, connected, lasting }
    }

    /// Only a lasting stream takes its room beforehand.
    pub fn room_for(&self, source: &Source) -> Result<Option<OwnedSemaphorePermit>> {
        let take = || self.lasting.clone().try_acquire_many_owned(source.window() as u32);
        source.is_lasting().then(take).transpose().map_err(|_| {
            Code::RateLimited
                .because("The gateway has too many downloads and previews open. Try again in a moment.")
        })
    }

    pub async fn offer(&self) -> Option<(Address, ByteStream)> {
        let address = Address(Uuid::new_v4());
        let (stream, mut carrier) =
            self.open(address.of(Side::Offering), address.of(Side::Connecting), None).await?;
        tokio::spawn(async move {
            // Nobody listens to us until the other end has spoken, and that may be waiting for its turn.
            let first = timeout(QUERY_TIMEOUT, carrier.incoming.next()).await.ok()??;
            carrier.inlet.receive(Packet::decode(&first.payload)?);
            carrier.run().await
        });
        Some((address, stream))
    }

    /// With no `room`, it waits while too many are open.
    pub async fn connect(&self, address: Address, room: Option<OwnedSemaphorePermit>) -> Option<ByteStream> {
        let turn = match room {
            Some(room) => room,
            None => self.connected.clone().acquire_owned().await.ok()?,
        };
        let (stream, carrier) =
            self.open(address.of(Side::Connecting), address.of(Side::Offering), Some(turn)).await?;
        tokio::spawn(carrier.run());
        Some(stream)
    }

    async fn open(
        &self,
        own: Subject,
        other: Subject,
        turn: Option<OwnedSemaphorePermit>,
    ) -> Option<(ByteStream, Carrier)> {
        let incoming = self.client.subscribe(own).await.ok()?;
        // The stream's window bounds this queue.
        let (sender, outgoing) = mpsc::unbounded_channel();
        let chunk = CHUNK.min(self.client.max_payload().saturating_sub(Packet::HEADER)).max(1);
        let (stream, inlet) = ByteStream::new(chunk, move |packet| drop(sender.send(packet)));
        Some((stream, Carrier { client: self.client.clone(), other, incoming, outgoing, inlet, _turn: turn }))
    }
}

struct Carrier {
    client: Client,
    other: Subject,
    incoming: Subscriber,
    outgoing: mpsc::UnboundedReceiver<Packet>,
    inlet: Inlet,
    _turn: Option<OwnedSemaphorePermit>,
}

impl Carrier {
    /// Moves packets both ways, until our end is dropped or the other is silent.
    async fn run(mut self) -> Option<()> {
        let (mut heartbeat, mut heard) = (interval(HEARTBEAT), Instant::now());
        // How much is written stops mattering once the end is sent.
        let (mut granted, mut written) = (0, Some(0));
        loop {
            tokio::select! {
                biased;
                packet = self.outgoing.recv() => {
                    let packet = packet?;
                    match &packet {
                        Packet::Credit { up_to } => granted = *up_to,
                        Packet::Data { offset, bytes } => written = Some(offset + bytes.len() as u64),
                        Packet::End { .. } | Packet::Reset(_) => written = None,
                    }
                    self.publish(packet).await?;
                }
                message = self.incoming.next() => {
                    heard = Instant::now();
                    self.inlet.receive(Packet::decode(&message?.payload)?);
                }
                _ = heartbeat.tick() => {
                    (heard.elapsed() < SILENCE).then_some(())?;
                    self.publish(Packet::Credit { up_to: granted }).await?;
                    if let Some(offset) = written {
                        self.publish(Packet::Data { offset, bytes: Bytes::new() }).await?;
                    }
                }
            }
        }
    }

    async fn publish(&self, packet: Packet) -> Option<()> {
        self.client.publish(self.other.clone(), packet.encode().into()).await.ok()
    }
}
