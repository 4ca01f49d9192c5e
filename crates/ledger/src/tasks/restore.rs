//! Notices that the database was restored from a dump, in which tasks may be unfinished that have since run.

use chrono::Utc;
use longarm_protocol::{DeviceId, Result};

use super::{Tasks, Unfinished};
use crate::schedules;

impl Tasks {
    /// Interrupts every unfinished task if so, and pauses every schedule. Call it whenever the database comes into sight, before anything can
    /// expire, cancel or deliver one.
    ///
    /// A marker row holds the number of the transaction that wrote it. A restore writes the row again, in another.
    pub(crate) async fn settle_after_restore(&self) -> Result<()> {
        *self.database_since.lock() = Utc::now();
        let mut transaction = self.db.begin().await?;
        let was_rewritten = sqlx::query_scalar!(
            r#"SELECT value <> xmin::text AS "was_rewritten!" FROM settings WHERE name = 'written_by' FOR UPDATE"#
        );
        let was_rewritten = was_rewritten.fetch_optional(&mut *transaction).await?;
        if was_rewritten == Some(true) {
            let unfinished = sqlx::query_scalar!("SELECT id FROM tasks WHERE finished_at IS NULL");
            let unfinished = unfinished.fetch_all(&mut *transaction).await?;
            tracing::warn!(
                tasks = unfinished.len(),
                "the database was restored; its unfinished tasks are interrupted"
            );
            self.interrupt(unfinished).await?;
            schedules::pause_after_restore(&mut *transaction, None, Utc::now()).await?;
        }
        if was_rewritten != Some(false) {
            sqlx::query!(
                "INSERT INTO settings VALUES ('written_by', pg_current_xact_id()::xid::text)
                 ON CONFLICT (name) DO UPDATE SET value = excluded.value"
            )
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// For a device that has seen more than the database holds.
    pub(crate) async fn note_database_went_back(&self, device: DeviceId) -> Result<()> {
        let since = *self.database_since.lock();
        schedules::pause_after_restore(&self.db, Some(device), since).await
    }

    pub(crate) fn may_be_from_a_backup(&self, task: &Unfinished) -> bool {
        task.created_at < *self.database_since.lock()
    }
}
