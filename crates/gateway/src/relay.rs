//! Carries queries and wake-ups between replicas over NATS. A lost message delays work and never loses it.

mod transfer;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use async_nats::{Client, ConnectOptions, Message, ServerAddr, StatusCode, Subject};
use bytes::Bytes;
use futures_util::StreamExt;
use longarm_protocol::{
    Code, DeviceId, Error, Result, TaskId,
    frames::{Goodbye, Operation, Reply},
};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;
use transfer::Transfer;
use uuid::Uuid;

use crate::{
    Gateway,
    devices::{Link, QUERY_TIMEOUT},
};

const TASKS_CHANGED: &str = "longarm.tasks";

/// So many ids fit in a message's start, and no listener has to ask for more.
const TASKS_IN_A_MESSAGE: usize = transfer::START / 64;

/// The bytes of one device's replies that may wait for other replicas to take them.
const MAX_UNTAKEN: usize = 256 << 20;

#[derive(Clone)]
pub struct Relay {
    client: Client,
    transfer: Transfer,
    replica: Uuid,
}

/// What other replicas ask of the one that holds a device's link.
#[derive(Serialize, Deserialize)]
enum ToLink {
    Sync,
    AreYouThere,
    Query(Operation),
    /// A link with this id was made; any older one must close.
    Fence(Uuid),
}

impl Relay {
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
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
        Ok(Self { transfer: Transfer::over(client.clone()), client, replica: Uuid::new_v4() })
    }

    /// Wakes this replica's waiters when another replica changes their tasks.
    pub async fn serve(gateway: &Gateway) -> anyhow::Result<()> {
        let Some(relay) = &gateway.relay else { return Ok(()) };
        let (gateway, transfer, own) = (gateway.clone(), relay.transfer.clone(), relay.replica);
        let mut messages = relay.client.subscribe(TASKS_CHANGED).await?;
        tokio::spawn(async move {
            while let Some(message) = messages.next().await {
                if let Some((from, tasks)) = transfer.receive::<(Uuid, Vec<TaskId>)>(&message.payload).await
                    && from != own
                {
                    gateway.onlookers.wake(tasks.iter().map(|task| task.0));
                    tasks.into_iter().for_each(|task| gateway.watchers.wake(task));
                }
            }
        });
        Ok(())
    }

    pub fn tasks_changed(&self, tasks: Vec<TaskId>) {
        for tasks in tasks.chunks(TASKS_IN_A_MESSAGE) {
            self.tell(TASKS_CHANGED.into(), (self.replica, tasks));
        }
    }

    pub fn request_sync(&self, device: DeviceId) {
        self.tell(subject_of(device), ToLink::Sync);
    }

    pub async fn is_linked(&self, device: DeviceId) -> Result<bool> {
        Ok(self.request::<()>(device, &ToLink::AreYouThere, Duration::from_secs(1)).await?.is_some())
    }

    /// `None` if no replica holds the device's link.
    pub async fn ask(&self, device: DeviceId, operation: Operation) -> Result<Option<Reply>> {
        let patience = QUERY_TIMEOUT + Duration::from_secs(1);
        self.request::<Result<Reply>>(device, &ToLink::Query(operation), patience).await?.transpose()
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
            let sending = self.transfer.send(subject_of(device), Some(inbox), json_of(request));
            let answer = tokio::select! {
                None = sending => None,
                answer = answers.next() => answer,
            };
            let answer = answer.ok_or_else(|| unreachable(()))?;
            if answer.status == Some(StatusCode::NO_RESPONDERS) {
                return Ok(None);
            }
            self.transfer.receive(&answer.payload).await.map(Some).ok_or_else(|| unreachable(()))
        };
        tokio::time::timeout(patience, exchange).await.map_err(unreachable)?
    }

    fn tell(&self, subject: Subject, message: impl Serialize) {
        let (transfer, json) = (self.transfer.clone(), json_of(message));
        tokio::spawn(async move { transfer.send(subject, None, json).await });
    }

    async fn answer_for(&self, link: &Arc<Link>) -> Option<()> {
        let mut requests = self.client.subscribe(subject_of(link.device_id)).await.ok()?;
        self.tell(subject_of(link.device_id), ToLink::Fence(link.id));
        // A request for a sync may have come before the subscription did.
        link.request_sync();
        let untaken = Arc::new(Semaphore::new(MAX_UNTAKEN));
        loop {
            let (request, relay, link, untaken) =
                (requests.next().await?, self.clone(), link.clone(), untaken.clone());
            tokio::spawn(async move { relay.answer(request, &link, &untaken).await });
        }
    }

    async fn answer(&self, request: Message, link: &Link, untaken: &Semaphore) -> Option<()> {
        match (self.transfer.receive(&request.payload).await?, request.reply) {
            (ToLink::Sync, _) => link.request_sync(),
            (ToLink::Fence(newer), _) if newer > link.id => link.close(Goodbye::Replaced),
            (ToLink::AreYouThere, Some(inbox)) => self.tell(inbox, ()),
            (ToLink::Query(operation), Some(inbox)) => {
                let reply = json_of(link.ask(operation).await);
                match untaken.try_acquire_many(reply.len() as u32) {
                    Ok(_held) => self.transfer.send(inbox, None, reply).await?,
                    Err(_) => self.tell(inbox, Err::<Reply, _>(too_much_untaken())),
                }
            }
            _ => {}
        }
        Some(())
    }
}

/// Answers other replicas on the link's behalf, for as long as it is polled.
pub async fn hold(gateway: &Gateway, link: &Arc<Link>) {
    match &gateway.relay {
        Some(relay) => drop(Box::pin(relay.answer_for(link)).await),
        None => std::future::pending().await,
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
