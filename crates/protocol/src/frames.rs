//! The frames of the link between a device and its gateway.
//!
//! The two are upgraded at different times, so each passes over a frame or field that it does not know.
//! Whatever must not be passed over is a [feature](crate::Features), which each side names when the link begins.

use std::{
    collections::BTreeMap,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    ApprovalId, Artifact, Decision, DeviceId, Fact, Fields, Inventory, JournalId, LinkFeature, PeerId,
    Report, Result, TaskId, UploadId, tools::Tool,
};

/// Raised only by a change that the other side cannot pass over.
pub const VERSION: u32 = 1;

/// How often a device pings, in seconds.
pub const PING_SECONDS: u64 = 12;
/// A device gives up a link that has been silent for this long.
pub const DEVICE_PATIENCE_SECONDS: u64 = 30;
/// The gateway waits longer than the device, which is the one that can make a new link.
pub const GATEWAY_PATIENCE_SECONDS: u64 = 40;

/// Milliseconds since 1970. On the link it is always the gateway's clock.
pub type Millis = i64;

pub fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as Millis)
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromDevice {
    /// The first frame.
    Hello(Hello),
    /// The inventory changed.
    Inventory(Inventory),
    Report(Report),
    Reply {
        number: u64,
        result: Result<Reply>,
    },
    /// A heartbeat. With a task it also asks "may this still start?": a `Cancel` comes before the `Pong` if not.
    Ping {
        number: u64,
        task_id: Option<TaskId>,
    },
    /// The task has been waiting behind others, which does not count towards its expiry. A gateway that passes this
    /// over may let the task expire early once the link is lost.
    Postpone {
        task_id: TaskId,
        expires_at: Millis,
    },
    /// The answer is a stream, from the byte `start` on.
    WantUpload {
        number: u64,
        id: UploadId,
        start: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromGateway {
    /// The answer to `Hello`.
    Welcome {
        now: Millis,
        limits: DeviceLimits,
        #[serde(default)]
        features: Vec<LinkFeature>,
    },
    /// Delivered at least once, in the order stored.
    Task(Order),
    /// May overtake its task, which then never starts.
    Cancel(TaskId),
    Decided {
        task_id: TaskId,
        approval_id: ApprovalId,
        decision: Decision,
    },
    /// These tasks' reports are committed, up to and including these numbers.
    Ack(Vec<(TaskId, i32)>),
    Query {
        number: u64,
        operation: Operation,
    },
    Pong {
        number: u64,
        now: Millis,
    },
    /// The last frame.
    Goodbye(Goodbye),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goodbye {
    /// The device was removed: it stops its work and does not come back.
    Removed,
    /// A newer link has the same credential.
    Replaced,
    /// The two sides' [`VERSION`]s differ.
    Incompatible,
    /// This gateway is stopping; another may take the link.
    #[serde(other)]
    Restarting,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub inventory: Inventory,
    pub journal: JournalState,
    /// The running tasks that the device began by itself. The gateway learns of each from its first report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unprompted: Vec<TaskId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct JournalState {
    pub id: JournalId,
    /// The highest task number that the journal has given out.
    pub mark: i64,
    /// The highest that a gateway has acknowledged.
    pub acknowledged_mark: i64,
    /// Each task whose end is not yet acknowledged, with its last acknowledged report.
    pub open: Vec<(TaskId, i32)>,
}

/// The operator's limits that only a device can keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceLimits {
    pub output_bytes: usize,
    pub live_agents: usize,
    pub agent_idle_seconds: u64,
    pub approval_seconds: u64,
}

impl DeviceLimits {
    pub const DEFAULT: Self =
        Self { output_bytes: 32 << 20, live_agents: 8, agent_idle_seconds: 900, approval_seconds: 3600 };
}

impl Default for DeviceLimits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub id: TaskId,
    pub device_id: DeviceId,
    pub operation: Operation,
    pub sent_at: Millis,
    /// It never starts after this, unless the device [postpones](FromDevice::Postpone) it first.
    pub expires_at: Millis,
    /// It was stored while the device was away, so it runs in its order among the others of its workspace.
    pub backlog: bool,
}

/// A call with its ids resolved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    pub tool: String,
    pub arguments: Box<RawValue>,
    /// The workspace's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// Tasks that name one peer run one at a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer_id: Option<PeerId>,
    /// Its token has the `shell` scope, and so may have a repository's own programs run unconfined at `full`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_shell: bool,
    /// It was set for a later time, so nobody is there to send it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unattended: bool,
}

impl Operation {
    pub fn new<T: Tool>(arguments: &T) -> Self {
        Self::of(T::NAME, arguments)
    }

    pub fn of(tool: &str, arguments: &impl Serialize) -> Self {
        let arguments = serde_json::value::to_raw_value(arguments).expect("arguments are plain data");
        Self {
            tool: tool.into(),
            arguments,
            workspace: None,
            peer_id: None,
            has_shell: false,
            is_unattended: false,
        }
    }

    /// The arguments that the caller made use of, each as JSON. The rest are there with their default values.
    pub fn used_arguments(&self) -> BTreeMap<&str, &str> {
        let all: BTreeMap<&str, &RawValue> = serde_json::from_str(self.arguments.get()).unwrap_or_default();
        let values = all.into_iter().map(|(name, value)| (name, value.get()));
        values.filter(|(_, value)| !matches!(*value, "null" | "false" | "[]")).collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    /// The tool's output.
    pub fields: Fields,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "crate::report::known_facts")]
    pub facts: Vec<Fact>,
    /// The device keeps each until it is fetched, the link ends, or [`Artifact::REPLY_LIFETIME`] has passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}
