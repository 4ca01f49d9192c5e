//! Carries queries and wake-ups between replicas over NATS. A lost message delays work and never loses it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use async_nats::{Client, ConnectOptions, ServerAddr, StatusCode, Subject, connection::State};
use futures_util::StreamExt;
use longarm_protocol::{
    Code, DeviceId, Error, Result, TaskId,
    frames::{Goodbye, Operation, Reply},
};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::{
    Gateway,
    devices::{Link, QUERY_TIMEOUT},
};

const TASKS_CHANGED: &str = "longarm.tasks";

/// A part starts with its message's id and whole length.
const PART_HEADER: usize = 16 + 8;

#[derive(Clone)]
pub struct Relay {
    client: Client,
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
        Ok(Self { client, replica: Uuid::new_v4() })
    }

    /// Wakes this replica's waiters when another replica changes their tasks.
    pub async fn serve(gateway: &Gateway) -> anyhow::Result<()> {
        let Some(relay) = &gateway.relay else { return Ok(()) };
        let (gateway, own) = (gateway.clone(), relay.replica);
        let mut messages = relay.client.subscribe(TASKS_CHANGED).await?;
        tokio::spawn(async move {
            let mut parts = Parts::default();
            while let Some(message) = messages.next().await {
                if let Some((_, tasks)) =
                    parts.add::<(Uuid, Vec<TaskId>)>(&message.payload).filter(|(from, _)| *from != own)
                {
                    gateway.onlookers.wake(tasks.iter().map(|task| task.0));
                    tasks.into_iter().for_each(|task| gateway.watchers.wake(task));
                }
            }
        });
        Ok(())
    }

    pub fn tasks_changed(&self, tasks: Vec<TaskId>) {
        self.tell(TASKS_CHANGED.into(), (self.replica, tasks));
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
            self.publish(subject_of(device), Some(inbox), request).await?;
            let mut parts = Parts::default();
            while let Some(message) = answers.next().await {
                if message.status == Some(StatusCode::NO_RESPONDERS) {
                    return Ok(None);
                }
                if let Some(answer) = parts.add(&message.payload) {
                    return Ok(Some(answer));
                }
            }
            Err(unreachable(()))
        };
        tokio::time::timeout(patience, exchange).await.map_err(unreachable)?
    }

    fn tell(&self, subject: Subject, message: impl Serialize + Send + Sync + 'static) {
        let relay = self.clone();
        tokio::spawn(async move { relay.publish(subject, None, &message).await });
    }

    /// Sends `message` in as many parts as the server's size limit needs.
    async fn publish(
        &self,
        subject: Subject,
        reply_to: Option<Subject>,
        message: &impl Serialize,
    ) -> Result<()> {
        if self.client.connection_state() != State::Connected {
            return Err(unreachable(()));
        }
        let (id, json) = (Uuid::new_v4(), serde_json::to_vec(message).map_err(unreachable)?);
        for data in json.chunks(self.client.max_payload().saturating_sub(PART_HEADER).max(1)) {
            let part = [id.as_bytes(), &(json.len() as u64).to_be_bytes()[..], data].concat().into();
            match &reply_to {
                Some(inbox) => self.client.publish_with_reply(subject.clone(), inbox.clone(), part).await,
                None => self.client.publish(subject.clone(), part).await,
            }
            .map_err(unreachable)?;
        }
        Ok(())
    }

    async fn answer_for(&self, link: &Arc<Link>) -> Option<()> {
        let mut requests = self.client.subscribe(subject_of(link.device_id)).await.ok()?;
        self.tell(subject_of(link.device_id), ToLink::Fence(link.id));
        // A request for a sync may have come before the subscription did.
        link.request_sync();
        let mut parts = Parts::default();
        loop {
            let message = requests.next().await?;
            match (parts.add(&message.payload), message.reply) {
                (Some(ToLink::Sync), _) => link.request_sync(),
                (Some(ToLink::Fence(newer)), _) if newer > link.id => link.close(Goodbye::Replaced),
                (Some(ToLink::AreYouThere), Some(inbox)) => self.tell(inbox, ()),
                (Some(ToLink::Query(operation)), Some(inbox)) => {
                    let (relay, link) = (self.clone(), link.clone());
                    tokio::spawn(async move { relay.publish(inbox, None, &link.ask(operation).await).await });
                }
                _ => {}
            }
        }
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

fn unreachable<E>(_: E) -> Error {
    Code::Unavailable.because(
        "The gateway cannot reach the replica that holds this computer's link. Repeat the call in a moment.",
    )
}

/// Messages that have arrived in part.
#[derive(Default)]
struct Parts(HashMap<[u8; 16], Vec<u8>>);

impl Parts {
    const MAX_UNFINISHED: usize = 16;

    /// The message that `part` completes.
    fn add<T: DeserializeOwned>(&mut self, part: &[u8]) -> Option<T> {
        let (id, rest) = part.split_first_chunk::<16>()?;
        let (length, data) = rest.split_first_chunk::<8>()?;
        let mut json = self.0.remove(id).unwrap_or_default();
        json.extend_from_slice(data);
        if json.len() as u64 >= u64::from_be_bytes(*length) {
            return serde_json::from_slice(&json).ok();
        }
        if self.0.len() >= Self::MAX_UNFINISHED {
            // Their other parts were lost.
            self.0.clear();
        }
        self.0.insert(*id, json);
        None
    }
}
