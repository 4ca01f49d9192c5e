//! A task's row.

use chrono::{DateTime, Utc};
use longarm_protocol::{
    AccountId, AiSessionId, Approval, ApprovalId, DeviceId, Error, Fields, JournalId, PeerId, Status, TaskId,
    WorkspaceId, tools::Progress,
};
use longarm_store::Json;
use serde::Deserialize;
use uuid::Uuid;

pub struct Task {
    pub id: TaskId,
    pub account_id: AccountId,
    pub device_id: DeviceId,
    pub workspace_id: Option<WorkspaceId>,
    pub peer_id: Option<PeerId>,
    pub ai_session_id: Option<AiSessionId>,
    pub tool: String,
    pub(super) fingerprint: Uuid,
    pub(super) sent_to: Option<JournalId>,
    pub(super) stored_status: Status,
    pub cancel_requested: bool,
    pub(super) caller_told: bool,
    pub(super) has_artifacts: bool,
    pub output_length: i64,
    pub(super) answered: Option<ApprovalId>,
    /// For one that was held, it becomes the time until which it was.
    pub created_at: DateTime<Utc>,
    pub held_until: Option<DateTime<Utc>>,
    pub expires_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    pub(super) approval: Option<Json<Approval>>,
    pub error: Option<Json<Error>>,
    /// Its tool's output and its [`Progress`], as the device gave them.
    pub details: Option<Json<Fields>>,
}

impl Task {
    pub fn status(&self) -> Status {
        match self.pending_approval() {
            Some(Approval { options: Some(_), .. }) => Status::NeedsInput,
            Some(_) => Status::NeedsApproval,
            None => self.stored_status,
        }
    }

    pub fn progress(&self) -> Progress {
        self.details.as_deref().and_then(|details| Progress::deserialize(details).ok()).unwrap_or_default()
    }

    /// For a task that has ended.
    pub fn has_started(&self) -> bool {
        self.sent_to.is_some() && self.progress().started != Some(false)
    }

    /// Whether its computer still says that it waits for this, although it may have been answered.
    pub fn is_still_asking(&self, id: ApprovalId) -> bool {
        !self.stored_status.is_final() && self.approval.as_ref().is_some_and(|approval| approval.id == id)
    }

    /// It may be an agent's question.
    pub fn pending_approval(&self) -> Option<&Approval> {
        let can_be_answered = !self.stored_status.is_final() && !self.cancel_requested;
        self.approval.as_deref().filter(|approval| can_be_answered && Some(approval.id) != self.answered)
    }
}
