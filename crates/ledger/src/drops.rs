//! Counts the links that end and the frames that are passed over, each by its reason.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Serialize;

#[derive(Default)]
pub struct Drops {
    pub links: Tally<LinkEnd>,
    pub frames: Tally<FrameDrop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkEnd {
    /// By the device, or by something between.
    Closed,
    Silent,
    NotReading,
    /// It sent what cannot be put together into frames.
    Malformed,
    /// It sent more reports than it may have unacknowledged.
    Flooded,
    NoHello,
    Incompatible,
    /// The device has a newer link.
    Replaced,
    Removed,
    Restarting,
    /// What it reported could not be stored.
    Database,
    /// Other replicas could no longer reach it.
    Relay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameDrop {
    /// Perhaps a newer daemon's.
    Unknown,
    /// Its task is interrupted.
    UnreadableReport,
    /// The database refused it, so it is stored without its result.
    UnstorableReport,
    UnstorableFact,
    /// The device no longer had it, or the database refused it.
    Artifact,
    /// A second hello, or a reply that nobody waits for.
    Unexpected,
    BadPacket,
    /// A message between replicas that could not be read or sent.
    Relay,
}

pub struct Tally<R>(Mutex<BTreeMap<R, u64>>);

impl<R> Default for Tally<R> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<R: Ord + Serialize> Tally<R> {
    pub(crate) fn count(&self, reason: R) {
        *self.0.lock().entry(reason).or_default() += 1;
    }

    /// Each reason that has occurred, by its name.
    pub fn counts(&self) -> Vec<(String, u64)> {
        let name = |reason| serde_json::json!(reason).as_str().unwrap_or_default().to_owned();
        self.0.lock().iter().map(|(reason, &count)| (name(reason), count)).collect()
    }
}
