//! The ways in which the gateway ends a task, or asks for its end.
//!
//! It may say `cancelled` or `expired` only of a task that it never sent. For any other it stores the wish, and
//! the device's word decides.

use chrono::{DateTime, Utc};
use longarm_protocol::{Code, PeerId, Result, TaskId};
use sqlx::{PgPool, Postgres, postgres::PgArguments, query::QueryAs};

use super::{Snapshot, Task};
use crate::{
    Gateway,
    db::{Json, first_id_at},
    devices,
};

macro_rules! cancel_where {
    ($condition:literal) => {
        sqlx::query_as(concat!(
            "UPDATE tasks t SET cancel_requested = sent_to IS NOT NULL, updated_at = now(),
                 status = CASE WHEN sent_to IS NULL THEN 'cancelled' ELSE status END,
                 finished_at = CASE WHEN sent_to IS NULL THEN now() END
             WHERE finished_at IS NULL AND NOT cancel_requested AND ",
            $condition,
            " RETURNING ",
            task_columns!()
        ))
    };
}

/// Gives up on tasks whose device can no longer say how they ended. `$1` is the error to show.
macro_rules! interrupt_where {
    ($condition:literal) => {
        sqlx::query_as(concat!(
            "UPDATE tasks t SET status = 'interrupted', error = $1, watched = false, updated_at = now(), finished_at = now()
             WHERE finished_at IS NULL AND ",
            $condition,
            " RETURNING ",
            task_columns!()
        ))
    };
}

async fn change(gateway: &Gateway, update: QueryAs<'_, Postgres, Task, PgArguments>) -> Result<()> {
    let changed = update.fetch_all(&gateway.db).await?;
    let mut devices: Vec<_> =
        changed.iter().filter(|task| task.cancel_requested).map(|task| task.device_id).collect();
    devices.sort();
    devices.dedup();
    devices.into_iter().for_each(|device| devices::request_sync(gateway, device));
    super::announce(gateway, changed.into_iter().map(Snapshot::from));
    Ok(())
}

pub async fn cancel(gateway: &Gateway, task: &Task) -> Result<()> {
    change(gateway, cancel_where!("id = $1").bind(task.id)).await
}

/// Cancels the peer's unfinished tasks, but for those of the tool that closes it.
pub async fn cancel_turns(gateway: &Gateway, peer: PeerId, closing_tool: &str) -> Result<()> {
    change(gateway, cancel_where!("peer_id = $1 AND tool <> $2").bind(peer).bind(closing_tool)).await
}

/// Stops the work of revoked grants and removed devices.
pub async fn stop_revoked(gateway: &Gateway) -> Result<()> {
    let revoked = cancel_where!(
        "(EXISTS (SELECT FROM grants WHERE id = t.grant_id AND revoked_at IS NOT NULL)
          OR sent_to IS NULL AND EXISTS (SELECT FROM devices WHERE id = t.device_id AND removed_at IS NOT NULL))"
    );
    change(gateway, revoked).await?;
    let error = Code::Unavailable.because("The computer was removed before it reported how this task ended.");
    let removed = interrupt_where!(
        "sent_to IS NOT NULL AND EXISTS (SELECT FROM devices WHERE id = t.device_id AND removed_at IS NOT NULL)"
    );
    change(gateway, removed.bind(Json(error))).await
}

pub async fn interrupt(gateway: &Gateway, tasks: Vec<TaskId>) -> Result<()> {
    if tasks.is_empty() {
        return Ok(());
    }
    let error = Code::Unavailable.because(
        "The computer's journal or the gateway's database was lost or restored, so whether this task ran is unknown. It will not be run again.",
    );
    change(gateway, interrupt_where!("id = ANY ($2)").bind(Json(error)).bind(tasks)).await
}

pub async fn expire_unsent(gateway: &Gateway) -> Result<()> {
    let expire = sqlx::query_as(concat!(
        "UPDATE tasks t SET status = 'expired', watched = false, updated_at = now(), finished_at = now()
         WHERE finished_at IS NULL AND sent_to IS NULL AND expires_at < $1 RETURNING ",
        task_columns!()
    ));
    change(gateway, expire.bind(Utc::now())).await
}

pub async fn delete_finished_before(db: &PgPool, time: DateTime<Utc>) -> Result<()> {
    // In steps, so that no transaction is long.
    let step = "WITH old AS (SELECT id FROM tasks WHERE id < $1 AND finished_at < $2 ORDER BY id LIMIT 1000),
                     events AS (DELETE FROM task_events WHERE task_id = ANY (ARRAY(SELECT id FROM old)))
                DELETE FROM tasks WHERE id = ANY (ARRAY(SELECT id FROM old))";
    while sqlx::query(step).bind(first_id_at(time)).bind(time).execute(db).await?.rows_affected() > 0 {}
    Ok(())
}
