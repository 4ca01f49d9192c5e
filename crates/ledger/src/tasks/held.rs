//! Tasks that wait for their `start_at`.

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, DeviceId, PeerId, Result};

use super::{Snapshot, Task, Tasks};

impl Tasks {
    /// Gives the earliest one whose time has come its place in order, as if it had been stored at that time.
    pub(crate) async fn release_next(&self) -> Result<Option<(AccountId, DeviceId)>> {
        let release = query_tasks!(
            "UPDATE tasks t SET number = DEFAULT, created_at = held_until, held_until = NULL, updated_at = now()
             WHERE id = (SELECT id FROM tasks WHERE held_until <= now() AND finished_at IS NULL ORDER BY held_until, number LIMIT 1 FOR UPDATE)
             RETURNING",
            ""
        );
        let Some(task) = release.fetch_optional(&self.db).await? else { return Ok(None) };
        let Task { account_id, device_id, .. } = task;
        self.links.request_sync(device_id);
        self.announce([Snapshot::from(task)]);
        Ok(Some((account_id, device_id)))
    }

    /// When the task that opens this peer starts, if that is still held.
    pub async fn opening_time(&self, peer: PeerId) -> Result<Option<DateTime<Utc>>> {
        let first = sqlx::query_scalar!(
            "SELECT CASE WHEN finished_at IS NULL THEN held_until END FROM tasks WHERE peer_id = $1 ORDER BY id LIMIT 1",
            peer.0
        );
        Ok(first.fetch_optional(&self.db).await?.flatten())
    }
}
