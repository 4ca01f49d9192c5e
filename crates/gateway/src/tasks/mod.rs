//! The ledger: every task is stored here before it is sent, and every outcome before it is told.

/// The columns of a [`Task`], from a table or result named `t`.
macro_rules! task_columns {
    () => {
        $crate::tasks::task_columns!("t.details")
    };
    ($details:literal) => {
        concat!(
            "t.id, t.account_id, t.device_id, t.workspace_id, t.peer_id, t.ai_session_id, t.tool, t.fingerprint, t.sent_to, \
             t.status, t.cancel_requested, t.output_length, t.answered, t.created_at, t.expires_at, t.updated_at, \
             t.finished_at, t.approval, t.error, ",
            $details,
            " AS details"
        )
    };
}
pub(crate) use task_columns;

mod admission;
pub mod approvals;
mod delivery;
mod ending;
pub mod history;
pub mod output;
mod recorder;
mod replay;
mod restore;
pub mod view;
mod watchers;

pub use admission::{Admissions, Admitted, NewTask, admit};
use chrono::{DateTime, Utc};
pub use delivery::{Unfinished, claim, devices_with_news, may_start, unfinished};
pub use ending::{cancel, cancel_turns, delete_finished_before, expire_unsent, interrupt, stop_revoked};
use longarm_protocol::{
    AccountId, AiSessionId, Approval, ApprovalId, Code, DeviceId, Error, Fields, JournalId, PeerId, Result,
    Status, TaskId, WorkspaceId,
};
pub use recorder::{Recorder, confine};
pub use restore::settle_after_restore;
use sqlx::PgPool;
use uuid::Uuid;
pub use watchers::{Snapshot, Watch, Watchers};

use crate::{Gateway, db::Json};

#[derive(sqlx::FromRow)]
pub struct Task {
    pub id: TaskId,
    pub account_id: AccountId,
    pub device_id: DeviceId,
    pub workspace_id: Option<WorkspaceId>,
    pub peer_id: Option<PeerId>,
    pub ai_session_id: Option<AiSessionId>,
    pub tool: String,
    fingerprint: Uuid,
    sent_to: Option<JournalId>,
    status: Status,
    pub cancel_requested: bool,
    pub output_length: i64,
    answered: Option<ApprovalId>,
    pub created_at: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    approval: Option<Json<Approval>>,
    pub error: Option<Json<Error>>,
    pub details: Option<Json<Fields>>,
}

impl Task {
    pub fn status(&self) -> Status {
        if self.pending_approval().is_some() { Status::NeedsApproval } else { self.status }
    }

    /// For a task that has ended.
    pub fn has_started(&self) -> bool {
        self.sent_to.is_some()
            && !self.details.as_ref().is_some_and(|details| details.get("started") == Some(&false.into()))
    }

    pub fn pending_approval(&self) -> Option<&Approval> {
        let can_be_answered = !self.status.is_final() && !self.cancel_requested;
        self.approval.as_deref().filter(|approval| can_be_answered && Some(approval.id) != self.answered)
    }
}

pub async fn get(db: &PgPool, account: AccountId, id: TaskId) -> Result<Task> {
    sqlx::query_as(concat!("SELECT ", task_columns!(), " FROM tasks t WHERE id = $1 AND account_id = $2"))
        .bind(id)
        .bind(account)
        .fetch_optional(db)
        .await?
        .ok_or_else(|| {
            Code::NotFound
                .because(format!("There is no task {id}. task_status without task_id lists recent ones."))
        })
}

/// Tells waiters on every replica about committed changes.
fn announce(gateway: &Gateway, changes: impl IntoIterator<Item = Snapshot>) {
    let mut ids = Vec::new();
    for change in changes {
        let Task { id, account_id, peer_id, .. } = change.task;
        ids.push(id);
        gateway.onlookers.wake([id.0, account_id.0].into_iter().chain(peer_id.map(|peer| peer.0)));
        gateway.watchers.publish(change);
    }
    if let Some(relay) = gateway.relay.as_ref().filter(|_| !ids.is_empty()) {
        relay.tasks_changed(ids);
    }
}
