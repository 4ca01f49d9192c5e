//! What a device tells the gateway about a task.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Approval, Artifact, Error, PeerId, TaskId, WorkspaceId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    // These two are shown to callers only. They are reported and stored as `Running` with an unanswered approval.
    NeedsApproval,
    NeedsInput,
    Completed,
    Failed,
    Cancelled,
    Expired,
    Interrupted,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running) && !self.needs_person()
    }

    pub fn needs_person(self) -> bool {
        matches!(self, Self::NeedsApproval | Self::NeedsInput)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One numbered step of a task. The device journals it and resends it until it is acknowledged.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub task_id: TaskId,
    /// Counts a task's reports from 1.
    pub seq: i32,
    /// The task's number in the device's journal, by which either side notices a restored backup.
    pub mark: i64,
    pub status: Status,
    /// How many bytes of output came before this report's.
    pub position: i64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// The tool's output and the task's [`Progress`](crate::tools::Progress) in one object, whole, when they changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<RawValue>>,
    /// What the task is waiting for a person to answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "known_facts")]
    pub facts: Vec<Fact>,
    /// The gateway fetches these before it stores the report. The device keeps them until the report is acknowledged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
}

impl Report {
    /// The most output in one report. Longer output is split, so that no task holds the link for long.
    pub const MAX_OUTPUT: usize = 32 * 1024;

    pub fn new(task_id: TaskId, seq: i32, mark: i64, status: Status) -> Self {
        Self {
            task_id,
            seq,
            mark,
            status,
            position: 0,
            output: String::new(),
            notes: Vec::new(),
            details: None,
            approval: None,
            error: None,
            facts: Vec::new(),
            artifacts: Vec::new(),
        }
    }

    pub fn end(&self) -> i64 {
        self.position.saturating_add(self.output.len() as i64)
    }
}

/// Something that happened beside the output, such as an agent's tool call. The console shows it in its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub title: String,
    /// A unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// What a command printed, or a sub-agent said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

impl Note {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), diff: None, output: None }
    }

    pub fn with_output(self, output: &str) -> Self {
        Self { output: Some(output.trim_end().to_owned()).filter(|output| !output.is_empty()), ..self }
    }
}

/// A change on the device that the gateway's records must follow. Applying one twice is harmless.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// `root` is the allowed folder that gives it its access level.
    WorkspaceOpened {
        path: String,
        root: String,
        branch: Option<String>,
    },
    WorkspaceClosed {
        id: WorkspaceId,
    },
    /// The task's own peer is ready, or the task made a further one, which gets the same binding.
    PeerOpened {
        id: PeerId,
        agent: String,
        workspace_id: Option<WorkspaceId>,
    },
    PeerClosed {
        id: PeerId,
    },
    /// The task is one that the device began, since this peer went on by itself.
    PeerWentOn {
        id: PeerId,
    },
    /// The task is one that the device began, as this agent's attempt at the task `of`.
    AttemptBegan {
        of: TaskId,
        agent: String,
    },
}

/// A newer device's fact must not cost the report that carries it.
pub(crate) fn known_facts<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Fact>, D::Error> {
    let facts = Vec::<serde_json::Value>::deserialize(deserializer)?;
    Ok(facts.into_iter().filter_map(|fact| serde_json::from_value(fact).ok()).collect())
}
