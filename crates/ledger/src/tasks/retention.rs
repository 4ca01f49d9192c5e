//! Deletes finished tasks, with their output, answers and artifacts.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use longarm_protocol::{AiSessionId, Result};
use longarm_store::first_id_at;

use super::Tasks;

impl Tasks {
    /// Gives the AI sessions that the deleted tasks belonged to.
    pub(crate) async fn delete_finished_before(&self, time: DateTime<Utc>) -> Result<Vec<AiSessionId>> {
        self.subscribers.forget_closed();
        let mut sessions = BTreeSet::new();
        // In steps, so that no transaction is long.
        loop {
            let step = sqlx::query_scalar!(
                "WITH old AS (SELECT id FROM tasks WHERE id < $1 AND finished_at < $2 ORDER BY id LIMIT 1000),
                      events AS (DELETE FROM task_events WHERE task_id = ANY (ARRAY(SELECT id FROM old)))
                 DELETE FROM tasks WHERE id = ANY (ARRAY(SELECT id FROM old)) RETURNING ai_session_id",
                first_id_at(time),
                time
            );
            let deleted = step.fetch_all(&self.db).await?;
            if deleted.is_empty() {
                return Ok(sessions.into_iter().collect());
            }
            sessions.extend(deleted.into_iter().flatten());
        }
    }
}
