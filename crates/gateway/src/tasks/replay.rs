//! Recognises a call that repeats an earlier one.

use chrono::{TimeDelta, Utc};
use longarm_protocol::{AiSessionId, Result, TaskId, refuse};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Admitted, NewTask, Task, Watch};
use crate::Gateway;

/// How long after its task ends a token stays taken.
const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(24);

/// Equal for calls that are the same operation. Ids that were made up for this call are left out.
pub fn fingerprint(new: &NewTask) -> Uuid {
    if !new.joins_twin && new.retry_token.is_none() {
        return Uuid::new_v4();
    }
    let given_session = new.new_peer.as_ref().is_some_and(|peer| peer.session_given);
    fingerprint_in(new, new.ai_session_id.filter(|_| !given_session))
}

fn fingerprint_in(new: &NewTask, session: Option<AiSessionId>) -> Uuid {
    let peer = new.operation.peer_id.filter(|_| new.new_peer.is_none());
    let ids =
        [Some(new.device_id.0), new.workspace_id.map(|id| id.0), peer.map(|id| id.0), session.map(|id| id.0)];
    let mut hash = Sha256::new();
    ids.iter().for_each(|id| hash.update(id.unwrap_or_default()));
    hash.update(&new.operation.tool);
    hash.update(new.operation.arguments.get());
    Uuid::from_slice(&hash.finalize()[..16]).expect("16 bytes")
}

/// The task that `new` repeats. Refuses a token that stands for another operation.
pub async fn find(gateway: &Gateway, new: &NewTask, fingerprint: Uuid) -> Result<Option<Admitted>> {
    // The first call may have been given the AI session that this one states.
    let without_session = fingerprint_in(new, None);
    let is_same = |task: &Task| {
        task.fingerprint == fingerprint
            || (task.fingerprint == without_session && task.ai_session_id == new.ai_session_id)
    };
    let original = match &new.retry_token {
        Some(token) => match holder_of(gateway, new, token).await? {
            // The agent that the first call left out can no longer be worked out. Once it is stated, the two match.
            Some(task) if !is_same(&task) && new.new_peer.is_some() && new.obstacle.is_some() => None,
            Some(task) if !is_same(&task) => refuse!(
                RetryTokenConflict,
                "That retry_token was already used for a different operation, and nothing ran. Repeat this call with a fresh UUID as its retry_token."
            ),
            holder => holder,
        },
        None if new.joins_twin => sqlx::query_as(concat!(
            "SELECT ",
            task_columns!(),
            " FROM tasks t WHERE device_id = $1 AND fingerprint IN ($2, $3) AND finished_at IS NULL ORDER BY id"
        ))
        .bind(new.device_id)
        .bind(fingerprint)
        .bind(without_session)
        .fetch_all(&gateway.db)
        .await?
        .into_iter()
        .find(is_same),
        None => None,
    };
    let Some(mut task) = original else { return Ok(None) };
    let watch = Watch::new(gateway, task.id);
    if !task.status.is_final() {
        // It may have changed before the watch began.
        task = super::get(&gateway.db, task.account_id, task.id).await?;
    }
    Ok(Some(Admitted { task, watch, replayed: true }))
}

async fn holder_of(gateway: &Gateway, new: &NewTask, token: &str) -> Result<Option<Task>> {
    let holder: Option<Task> = sqlx::query_as(concat!(
        "SELECT ",
        task_columns!(),
        " FROM tasks t WHERE account_id = $1 AND retry_token = $2"
    ))
    .bind(new.caller.account_id)
    .bind(token.as_bytes())
    .fetch_optional(&gateway.db)
    .await?;
    match holder {
        Some(task) if task.finished_at.is_some_and(|time| Utc::now() - time > TOKEN_LIFETIME) => {
            release(gateway, task.id).await.map(|()| None)
        }
        holder => Ok(holder),
    }
}

async fn release(gateway: &Gateway, task: TaskId) -> Result<()> {
    sqlx::query("UPDATE tasks SET retry_token = NULL WHERE id = $1").bind(task).execute(&gateway.db).await?;
    Ok(())
}
