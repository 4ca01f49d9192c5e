//! Reaches a device: on this gateway's own link to it, or through the replica that holds one.

mod link;
mod lobby;
mod relay;

use std::{collections::HashMap, sync::Arc};

use chrono::SecondsFormat;
pub(crate) use link::{Link, MAX_UNSENT};
use longarm_protocol::{
    Artifact, ArtifactContent, Code, DeviceId, Error, Result,
    frames::{Goodbye, Operation, Reply},
    stream::{ByteStream, Source},
};
use parking_lot::RwLock;
pub(crate) use relay::Relay;
use tokio_util::task::TaskTracker;

use crate::devices::Device;

pub struct Links {
    by_device: RwLock<HashMap<DeviceId, Arc<Link>>>,
    pub(crate) relay: Option<Relay>,
    pub(crate) connections: TaskTracker,
    pub(crate) lobby: lobby::Lobby,
}

impl Links {
    pub(crate) fn new(relay: Option<Relay>) -> Self {
        Self {
            by_device: RwLock::default(),
            relay,
            connections: TaskTracker::new(),
            lobby: lobby::Lobby::default(),
        }
    }

    pub fn has_replicas(&self) -> bool {
        self.relay.is_some()
    }

    /// How many devices are linked to this gateway.
    pub fn count(&self) -> usize {
        self.by_device.read().len()
    }

    pub async fn is_online(&self, device: &Device) -> bool {
        match (self.get(device.id), &self.relay) {
            (Some(_), _) => true,
            (None, Some(relay)) => relay.is_linked(device.id).await.unwrap_or(device.link_id.is_some()),
            (None, None) => false,
        }
    }

    /// Sends every device away, to dial again.
    pub fn restart_all(&self) {
        self.all().iter().for_each(|link| link.close(Goodbye::Restarting));
    }

    /// Waits for every connection to end.
    pub async fn closed(&self) {
        self.connections.close();
        self.connections.wait().await;
    }

    /// Tells the device's link that the ledger has news for it. If this is lost, the sweep repeats it.
    pub(crate) fn request_sync(&self, device: DeviceId) {
        match (self.get(device), &self.relay) {
            (Some(link), _) => link.request_sync(),
            (None, Some(relay)) => relay.request_sync(device),
            (None, None) => {}
        }
    }

    pub(crate) async fn ask(&self, device: &Device, operation: Operation) -> Result<Reply> {
        match (self.get(device.id), &self.relay) {
            (Some(link), _) => link.ask(operation).await,
            (None, Some(relay)) => {
                Box::pin(relay.ask(device.id, operation)).await?.ok_or_else(|| offline(device))
            }
            (None, None) => Err(offline(device)),
        }
    }

    pub(crate) async fn fetch(&self, device: &Device, artifact: Artifact) -> Result<ArtifactContent> {
        let bytes = match self.get(device.id) {
            Some(link) => link.fetch(&artifact).await?,
            None => self.open(device, Source::Artifact(artifact.id)).await?.read_whole(artifact.size).await?,
        };
        Ok(ArtifactContent { mime_type: artifact.mime_type, bytes })
    }

    pub async fn open(&self, device: &Device, source: Source) -> Result<ByteStream> {
        match (self.get(device.id), &self.relay) {
            (Some(link), _) => link.streams.open(&source),
            (None, Some(relay)) => {
                Box::pin(relay.open(device.id, source)).await?.ok_or_else(|| offline(device))
            }
            (None, None) => Err(offline(device)),
        }
    }

    pub(crate) fn get(&self, device: DeviceId) -> Option<Arc<Link>> {
        self.by_device.read().get(&device).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Link>> {
        self.by_device.read().values().cloned().collect()
    }

    /// The newer link wins.
    pub(crate) fn insert(&self, link: Arc<Link>) {
        let mut links = self.by_device.write();
        let older = match links.get(&link.device_id) {
            Some(newer) if newer.id > link.id => Some(link),
            _ => links.insert(link.device_id, link),
        };
        older.inspect(|older| older.close(Goodbye::Replaced));
    }

    pub(crate) fn remove(&self, link: &Link) {
        let mut links = self.by_device.write();
        if links.get(&link.device_id).is_some_and(|current| current.id == link.id) {
            links.remove(&link.device_id);
        }
    }
}

fn offline(device: &Device) -> Error {
    let seen =
        device.last_seen.map_or("never".into(), |time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
    Code::DeviceOffline.because(format!(
        "{:?} is offline (last seen: {seen}). The user must wake it and run `longarm device run`.",
        device.name
    ))
}
