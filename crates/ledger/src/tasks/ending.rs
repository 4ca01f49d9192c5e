//! The ways in which the gateway ends a task, or asks for its end.
//!
//! It may say `cancelled` or `expired` only of a task that it never sent. For any other it stores the wish, and
//! the device's word decides.

use chrono::Utc;
use longarm_protocol::{Code, PeerId, Result, TaskId};
use longarm_store::Json;

use super::{Snapshot, Task, Tasks};

macro_rules! cancel_where {
    ($condition:literal $(, $argument:expr)*) => {
        query_tasks!(
            "UPDATE tasks t SET cancel_requested = sent_to IS NOT NULL, updated_at = now(),
                 status = CASE WHEN sent_to IS NULL THEN 'cancelled' ELSE status END,
                 finished_at = CASE WHEN sent_to IS NULL THEN now() END
             WHERE finished_at IS NULL AND NOT cancel_requested AND " $condition " RETURNING",
            ""
            $(, $argument)*
        )
    };
}

/// Gives up on tasks whose device can no longer say how they ended. `$1` is the error to show.
macro_rules! interrupt_where {
    ($condition:literal $(, $argument:expr)*) => {
        query_tasks!(
            "UPDATE tasks t SET status = 'interrupted', error = $1, watched = false, updated_at = now(), finished_at = now()
             WHERE finished_at IS NULL AND " $condition " RETURNING",
            ""
            $(, $argument)*
        )
    };
}

impl Tasks {
    pub async fn cancel(&self, task: &Task) -> Result<()> {
        self.pass_on(cancel_where!("id = $1", task.id.0).fetch_all(&self.db).await)
    }

    /// Cancels the peer's unfinished tasks, but for those of the tool that closes it.
    pub async fn cancel_turns(&self, peer: PeerId, closing_tool: &str) -> Result<()> {
        self.pass_on(
            cancel_where!("peer_id = $1 AND tool <> $2", peer.0, closing_tool).fetch_all(&self.db).await,
        )
    }

    /// Stops the work of revoked grants and removed devices.
    pub(crate) async fn stop_revoked(&self) -> Result<()> {
        let revoked = cancel_where!(
            "(EXISTS (SELECT FROM grants WHERE id = t.grant_id AND revoked_at IS NOT NULL)
              OR sent_to IS NULL AND EXISTS (SELECT FROM devices WHERE id = t.device_id AND removed_at IS NOT NULL))"
        );
        self.pass_on(revoked.fetch_all(&self.db).await)?;
        let error =
            Code::Unavailable.because("The computer was removed before it reported how this task ended.");
        let removed = interrupt_where!(
            "sent_to IS NOT NULL AND EXISTS (SELECT FROM devices WHERE id = t.device_id AND removed_at IS NOT NULL)",
            Json(error) as _
        );
        self.pass_on(removed.fetch_all(&self.db).await)
    }

    pub(crate) async fn interrupt(&self, tasks: Vec<TaskId>) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let error = Code::Unavailable.because(
            "The computer's journal or the gateway's database was lost or restored, so whether this task ran is unknown. It will not be run again.",
        );
        self.pass_on(
            interrupt_where!("id = ANY ($2)", Json(error) as _, tasks as _).fetch_all(&self.db).await,
        )
    }

    pub(crate) async fn expire_unsent(&self) -> Result<()> {
        let expire = query_tasks!(
            "UPDATE tasks t SET status = 'expired', watched = false, updated_at = now(), finished_at = now()
             WHERE finished_at IS NULL AND sent_to IS NULL AND expires_at < $1 RETURNING",
            "",
            Utc::now()
        );
        self.pass_on(expire.fetch_all(&self.db).await)
    }

    /// Tells devices and waiters of what a statement changed.
    fn pass_on(&self, changed: sqlx::Result<Vec<Task>>) -> Result<()> {
        let changed = changed?;
        let mut devices: Vec<_> =
            changed.iter().filter(|task| task.cancel_requested).map(|task| task.device_id).collect();
        devices.sort();
        devices.dedup();
        devices.into_iter().for_each(|device| self.links.request_sync(device));
        self.announce(changed.into_iter().map(Snapshot::from));
        Ok(())
    }
}
