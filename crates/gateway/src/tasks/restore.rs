//! Notices that the database was restored from a dump, in which tasks may be unfinished that have since run.

use longarm_protocol::Result;

use crate::Gateway;

/// Interrupts every unfinished task if so. It runs before anything can expire, cancel or deliver one.
///
/// A marker row holds the number of the transaction that wrote it. A restore writes the row again, in another.
pub async fn settle_after_restore(gateway: &Gateway) -> Result<()> {
    let mut transaction = gateway.db.begin().await?;
    let was_rewritten =
        sqlx::query_scalar("SELECT value <> xmin::text FROM settings WHERE name = 'written_by' FOR UPDATE");
    let was_rewritten: Option<bool> = was_rewritten.fetch_optional(&mut *transaction).await?;
    if was_rewritten == Some(true) {
        let unfinished = sqlx::query_scalar("SELECT id FROM tasks WHERE finished_at IS NULL")
            .fetch_all(&gateway.db)
            .await?;
        tracing::warn!(
            tasks = unfinished.len(),
            "the database was restored; its unfinished tasks are interrupted"
        );
        super::interrupt(gateway, unfinished).await?;
    }
    if was_rewritten != Some(false) {
        sqlx::query(
            "INSERT INTO settings VALUES ('written_by', pg_current_xact_id()::xid::text)
             ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        )
        .execute(&mut *transaction)
        .await?;
    }
    Ok(transaction.commit().await?)
}
