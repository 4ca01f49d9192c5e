//! A task as callers see it: whole, as a line of a list, or as a turn of a transcript.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::Standing;
use crate::{
    AiSessionId, ApprovalId, ArtifactContent, DeviceId, Error, Fields, PeerId, Status, TaskId, WorkspaceId,
};

/// What identifies a task and says how it stands.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct TaskHeading {
    pub task_id: TaskId,
    pub status: Status,
    pub device_id: DeviceId,
    pub device_name: String,
    pub workspace_id: Option<WorkspaceId>,
    pub ai_session_id: Option<AiSessionId>,
    pub cancel_requested: Option<bool>,
    pub started: Option<bool>,
    pub start_at: Option<DateTime<Utc>>,
    pub expires_at: Option<DateTime<Utc>>,
    pub error: Option<Error>,
    pub approval: Option<PendingApproval>,
    pub question: Option<OpenQuestion>,
    pub peer_id: Option<PeerId>,
    /// A local model's session.
    pub session_id: Option<PeerId>,
    pub workflow_id: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PendingApproval {
    pub approval_id: ApprovalId,
    pub summary: String,
    pub url: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct OpenQuestion {
    pub question_id: ApprovalId,
    pub text: String,
    pub options: Vec<String>,
    pub url: String,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct TaskView {
    #[serde(flatten)]
    pub heading: TaskHeading,
    pub replayed: bool,
    /// The tool's output as the device gave it, which a newer one may have added to.
    #[serde(flatten)]
    pub result: Fields,
    pub omitted_as_too_large: Option<String>,
    /// One page of what it said or printed.
    pub output: String,
    pub cursor: String,
    pub more: bool,
    pub tail: Option<String>,
    pub next: String,
    #[serde(skip)]
    pub artifacts: Vec<ArtifactContent>,
    #[serde(skip)]
    pub standing: Standing,
    #[serde(skip)]
    pub created_at: DateTime<Utc>,
    #[serde(skip)]
    pub updated_at: DateTime<Utc>,
}

impl TaskView {
    /// The names that `result` never holds: the ledger knows better, or they are put into words.
    pub const OWN_FIELDS: [&str; 26] = [
        "task_id",
        "status",
        "device_id",
        "device_name",
        "workspace_id",
        "ai_session_id",
        "cancel_requested",
        "started",
        "start_at",
        "expires_at",
        "error",
        "approval",
        "question",
        "peer_id",
        "session_id",
        "workflow_id",
        "replayed",
        "omitted_as_too_large",
        "output",
        "cursor",
        "more",
        "tail",
        "next",
        "advice",
        "refusal",
        "lapsed_approvals",
    ];
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
pub struct TaskLine {
    #[serde(flatten)]
    pub heading: TaskHeading,
    pub tool: String,
    /// The command, the message or the path, or else the tool's title.
    pub summary: String,
    pub exit_code: Option<i32>,
    pub created_at: DateTime<Utc>,
    /// How the output ends, for a task that the caller waited for.
    pub tail: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct TurnInBrief {
    pub task_id: TaskId,
    pub tool: String,
    pub peer_id: Option<PeerId>,
    pub status: Status,
    pub created_at: DateTime<Utc>,
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<String>,
    pub output_cut: Option<&'static str>,
    pub output: String,
    pub error: Option<Error>,
}
