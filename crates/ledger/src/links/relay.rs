//! Carries queries, byte streams and wake-ups between replicas over NATS. A lost message delays work and never
//! loses it.

mod messages;
mod streams;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use async_nats::{Client, ConnectOptions, Message, ServerAddr, StatusCode, Subject};
use bytes::Bytes;
use futures_util::StreamExt;
use longarm_protocol::{
    Code, DeviceId, Error, Result, TaskId,
    frames::{Goodbye, Operation, Reply},
    stream::{ByteStream, Source},
};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use streams::{Address, NatsStreams};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::link::{Link, QUERY_TIMEOUT};
use crate::drops::{Drops, FrameDrop};

const TASKS_CHANGED: &str = "longarm.tasks";

/// So many ids fit in a small message. A large one can have only one receiver.
const TASKS_IN_A_MESSAGE: usize = messages::MAX_SMALL / 64;

/// The bytes of one device's replies that may wait for other replicas to take them.
const MAX_UNTAKEN: usize = 256 << 20;

/// For what the other replica answers by itself.
const PATIENCE: Duration = Duration::from_secs(1);
const OPEN_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Relay {
    client: Client,
    streams: NatsStreams,
    replica: Uuid,
    drops: Arc<Drops>,
}

/// What other replicas ask of the one that holds a device's link.
#[derive(Serialize, Deserialize)]
enum ToLink {
    Sync,
    AreYouThere,
    Query(Operation),
    /// Answered with the address of a stream that leads on to the device's.
    Open(Source),
    /// A link with this id was made; any older one must close.
    Fence(Uuid),
}

impl Relay {
    pub async fn connect(url: &str, drops: Arc<Drops>) -> anyhow::Result<Self> {
        let address: ServerAddr = url.parse().ok().context(
            "--nats-url is not a NATS URL; write it as nats://USER:PASSWORD@HOST:4222, or tls://…",
        )?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let options = match (address.username().map(decoded), address.password().map(decoded)) {
            (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
            (Some(token), None) => ConnectOptions::with_token(token),
            _ => ConnectOptions::new(),
        };
        let options =
            options.reconnect_delay_callback(|attempts| Duration::from_millis(100 * attempts.min(10) as u64));
        let host = address.host().to_owned();
        let client = options.connect(address).await;
        let client =
            client.map_err(|error| anyhow!("cannot connect to NATS at {host}: {error}; check --nats-url"))?;
        Ok(Self { streams: NatsStreams::over(client.clone()), client, replica: Uuid::new_v4(), drops })
    }

    pub fn tasks_changed(&self, tasks: Vec<TaskId>) {
        for tasks in tasks.chunks(TASKS_IN_A_MESSAGE) {
            self.tell(TASKS_CHANGED.into(), (self.replica, tasks));
        }
    }

    /// Gives `wake` each task that another replica changes. Returns only if the client is closed.
    pub async fn follow_tasks(&self, wake: impl Fn(TaskId)) {
        let Ok(mut messages) = self.client.subscribe(TASKS_CHANGED).await else { return };
        while let Some(message) = messages.next().await {
            if let Some((from, tasks)) = self.receive::<(Uuid, Vec<TaskId>)>(&message).await
                && from != self.replica
            {
                tasks.into_iter().for_each(&wake);
            }
        }
    }

    pub fn request_sync(&self, device: DeviceId) {
        self.tell(subject_of(device), ToLink::Sync);
    }

    pub async fn is_linked(&self, device: DeviceId) -> Result<bool> {
        Ok(self.request::<()>(device, &ToLink::AreYouThere, PATIENCE).await?.is_some())
    }

    /// `None` if no replica holds the device's link.
    pub async fn ask(&self, device: DeviceId, operation: Operation) -> Result<Option<Reply>> {
        self.request::<Result<Reply>>(device, &ToLink::Query(operation), QUERY_TIMEOUT + PATIENCE)
            .await?
            .transpose()
    }

    /// `None` if no replica holds the device's link.
    pub async fn open(&self, device: DeviceId, source: Source) -> Result<Option<ByteStream>> {
        let (window, room) = (source.window(), self.streams.room_for(&source)?);
        let Some(address) =
            self.request::<Result<Address>>(device, &ToLink::Open(source), OPEN_PATIENCE).await?
        else {
            return Ok(None);
        };
        let stream = self.streams.connect(address?, room).await.ok_or_else(|| unreachable(()))?;
        Ok(Some(stream.with_window(window)))
    }

    async fn request<T: DeserializeOwned>(
        &self,
        device: DeviceId,
        request: &ToLink,
        patience: Duration,
    ) -> Result<Option<T>> {
        let exchange = async {
            let inbox = Subject::from(self.client.new_inbox());
            let mut answers = self.client.subscribe(inbox.clone()).await.map_err(unreachable)?;
            let sending = self.send(subject_of(device), Some(inbox), json_of(request));
            let answer = tokio::select! {
                None = sending => None,
                answer = answers.next() => answer,
            };
            let answer = answer.ok_or_else(|| unreachable(()))?;
            if answer.status == Some(StatusCode::NO_RESPONDERS) {
                return Ok(None);
            }
            self.receive(&answer).await.map(Some).ok_or_else(|| unreachable(()))
        };
        tokio::time::timeout(patience, exchange).await.map_err(unreachable)?
    }

    fn tell(&self, subject: Subject, message: impl Serialize) {
        let (relay, json) = (self.clone(), json_of(message));
        tokio::spawn(async move { relay.send(subject, None, json).await });
    }

    async fn send(&self, subject: Subject, reply_to: Option<Subject>, json: Bytes) -> Option<()> {
        self.counting_loss(messages::send(&self.client, &self.streams, subject, reply_to, json).await)
    }

    async fn receive<T: DeserializeOwned>(&self, message: &Message) -> Option<T> {
        self.counting_loss(messages::receive(&self.streams, &message.payload).await)
    }

    fn counting_loss<T>(&self, outcome: Option<T>) -> Option<T> {
        if outcome.is_none() {
            self.drops.frames.count(FrameDrop::Relay);
        }
        outcome
    }

    /// Answers other replicas on the link's behalf. Returns only if the client is closed.
    pub async fn answer_for(&self, link: &Arc<Link>) {
        let Ok(mut requests) = self.client.subscribe(subject_of(link.device_id)).await else { return };
        self.tell(subject_of(link.device_id), ToLink::Fence(link.id));
        // A request for a sync may have come before the subscription did.
        link.request_sync();
        let untaken = Arc::new(Semaphore::new(MAX_UNTAKEN));
        while let Some(request) = requests.next().await {
            let (relay, link, untaken) = (self.clone(), link.clone(), untaken.clone());
            tokio::spawn(async move { relay.answer(request, &link, &untaken).await });
        }
    }

    async fn answer(&self, request: Message, link: &Link, untaken: &Semaphore) -> Option<()> {
        match (self.receive(&request).await?, request.reply) {
            (ToLink::Sync, _) => link.request_sync(),
            (ToLink::Fence(newer), _) if newer > link.id => link.close(Goodbye::Replaced),
            (ToLink::AreYouThere, Some(inbox)) => self.tell(inbox, ()),
            (ToLink::Query(operation), Some(inbox)) => {
                let reply = json_of(link.ask(operation).await);
                match untaken.try_acquire_many(reply.len() as u32) {
                    Ok(_held) => self.send(inbox, None, reply).await?,
                    Err(_) => self.tell(inbox, Err::<Reply, _>(too_much_untaken())),
                }
            }
            (ToLink::Open(source), Some(inbox)) => match link.streams.open(&source) {
                Ok(device) => {
                    let (address, replica) = self.streams.offer().await?;
                    self.tell(inbox, Ok::<_, Error>(address));
                    let _ = tokio::try_join!(device.copy_to(&replica), replica.copy_to(&device));
                }
                Err(error) => self.tell(inbox, Err::<Address, _>(error)),
            },
            _ => {}
        }
        Some(())
    }
}

fn subject_of(device: DeviceId) -> Subject {
    format!("longarm.device.{device}").into()
}

fn json_of(message: impl Serialize) -> Bytes {
    serde_json::to_vec(&message).expect("messages are plain data").into()
}

fn unreachable<E>(_: E) -> Error {
    Code::Unavailable.because(
        "The gateway cannot reach the replica that holds this computer's link. Repeat the call in a moment.",
    )
}

fn too_much_untaken() -> Error {
    Code::RateLimited.because(format!(
        "This computer's answers under way are at their limit of {MAX_UNTAKEN} bytes. Repeat the call in a moment."
    ))
}
