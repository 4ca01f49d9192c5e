//! What the outputs of many tools have in common.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_with::skip_serializing_none;

use crate::{ApprovalId, ArtifactContent, DeviceId, Error, Fields};

/// The output of a task. The device fills it in as the task runs, so any part may be missing, and what an earlier
/// version stored must still be read.
pub trait TaskOutput: Default + Serialize + DeserializeOwned + Send + 'static {
    fn highlights(&self) -> Highlights {
        Highlights::default()
    }
}

/// What the gateway tells people and models about a task of any tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Highlights {
    /// Of the task's own command.
    pub exit_code: Option<i32>,
    pub context: Option<ContextUse>,
    pub shortfall: Option<Shortfall>,
    /// It has attempts, and none has been chosen.
    pub has_no_winner: bool,
}

/// In tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextUse {
    pub used: u64,
    pub size: u64,
}

/// Why a task that ran to its end may not have done what was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortfall {
    /// The sandbox kept it from the hosts in `hosts_not_approved`.
    HostsNotApproved,
    /// The agent's turn ended for the reason in `stopped_early`.
    StoppedEarly,
    /// The agent was refused what `denied` lists.
    Denied,
    /// The model's answer ended for the reason in `cut_off`.
    CutOff,
    /// There was nothing to commit.
    NothingCommitted,
    NothingToMerge,
    /// An undo left what `conflicts` and `not_undoable` list.
    PartlyUndone,
    NothingToUndo,
}

/// What any task may say of itself, beside its tool's output.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// What it is doing. It is gone when the task ends.
    pub phase: Option<String>,
    /// False if it ended before it began.
    pub started: Option<bool>,
    /// Its agent is at its usage limit, and goes on then.
    pub waits_until: Option<chrono::DateTime<chrono::Utc>>,
    /// Those on which it listens. They are gone when the task ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    /// Files that it wrote, which would have run outside the sandbox, and which no person has approved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set_aside: Vec<String>,
    /// The latest steers and answers that its agent got.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<String>,
    /// Whole sentences for the result's `next`: where the sandbox made a difference, and the mend.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
    /// How its last approval went, unless that was allowed.
    pub refusal: Option<Refusal>,
    /// The first approvals whose answer did not reach the computer in time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lapsed_approvals: Vec<ApprovalId>,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Denied,
    Unanswered,
}

/// What changed in a task's workspace while it ran, by whomever.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    pub changed_files: Option<Vec<String>>,
    pub more_changed_files: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_undoable: Vec<String>,
    /// Another task ran in the workspace meanwhile.
    pub overlapped: Option<bool>,
}

/// For a tool that has no more to say than that it is done.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Nothing {}

impl TaskOutput for Nothing {}

/// Whether a list goes on, and where.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Paging {
    pub more: bool,
    pub cursor: Option<String>,
}

impl From<Option<String>> for Paging {
    fn from(cursor: Option<String>) -> Self {
        Self { more: cursor.is_some(), cursor }
    }
}

/// Content that has a `cursor` of its own, and whether that leads to more.
#[derive(Debug, Serialize, Deserialize)]
pub struct Page<T> {
    #[serde(flatten)]
    pub content: T,
    pub more: bool,
}

/// A device's reply, with the device that gave it.
#[derive(Debug, Serialize)]
pub struct OnDevice<T> {
    #[serde(flatten)]
    pub reply: T,
    pub device_id: DeviceId,
    pub device_name: String,
}

/// The output of a call that started no task.
#[derive(Debug, Default, Serialize)]
pub struct Answer {
    #[serde(flatten)]
    pub fields: Fields,
    /// It failed, and still has something to give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    #[serde(skip)]
    pub artifacts: Vec<ArtifactContent>,
    #[serde(skip)]
    pub links: Vec<FileLink>,
}

/// A file that a host can read whole, and attach to the chat.
#[derive(Debug)]
pub struct FileLink {
    pub uri: String,
    pub name: String,
    pub mime_type: String,
    pub size: u64,
}
