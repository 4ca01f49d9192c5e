//! Recognises a call that repeats an earlier one.

use chrono::{TimeDelta, Utc};
use longarm_protocol::{AccountId, AiSessionId, Result, frames::Operation, refuse};
use longarm_store::first_id_at;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Admitted, NewTask, Task, Tasks};

/// How long after its task ends a token stays taken.
const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(24);

/// Ids start with the time of the replica that made them, which may be this far from the database's.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(1);

/// Equal for calls that are the same operation. Ids that were made up for this call are left out.
pub fn fingerprint(new: &NewTask) -> Uuid {
    if !new.joins_twin && new.retry_token.is_none() {
        return Uuid::new_v4();
    }
    fingerprint_of(new, &new.operation, stated_session(new))
}

fn stated_session(new: &NewTask) -> Option<AiSessionId> {
    new.ai_session_id.filter(|_| !new.new_peer.as_ref().is_some_and(|peer| peer.session_given))
}

/// `new`'s ids, with the tool and arguments of `spelling`.
fn fingerprint_of(new: &NewTask, spelling: &Operation, session: Option<AiSessionId>) -> Uuid {
    let peer = new.operation.peer_id.filter(|_| new.new_peer.is_none());
    let ids =
        [Some(new.device_id.0), new.workspace_id.map(|id| id.0), peer.map(|id| id.0), session.map(|id| id.0)];
    let mut hash = Sha256::new();
    ids.iter().for_each(|id| hash.update(id.unwrap_or_default()));
    hash.update(&spelling.tool);
    hash.update(spelling.arguments.get());
    new.start_at.inspect(|time| hash.update(time.timestamp_micros().to_be_bytes()));
    Uuid::from_slice(&hash.finalize()[..16]).expect("16 bytes")
}

/// The first call may have been given the AI session that this one states.
fn is_same(task: &Task, new: &NewTask, spelling: &Operation) -> bool {
    task.fingerprint == fingerprint_of(new, spelling, stated_session(new))
        || (task.ai_session_id == new.ai_session_id
            && task.fingerprint == fingerprint_of(new, spelling, None))
}

impl Tasks {
    /// Notes that a call has returned this unfinished task, so that its caller knows of it.
    pub async fn mark_caller_told(&self, task: &Task) -> Result<()> {
        if !task.caller_told && !task.stored_status.is_final() {
            let mark = sqlx::query!(
                "UPDATE tasks SET caller_told = true WHERE id = $1 AND finished_at IS NULL",
                task.id.0
            );
            Box::pin(mark.execute(&self.db)).await?;
        }
        Ok(())
    }

    /// The task that `new` repeats. Refuses a token that stands for another operation.
    pub(super) async fn find_original(&self, new: &NewTask, fingerprint: Uuid) -> Result<Option<Admitted>> {
        let original = match &new.retry_token {
            Some(token) => self.find_by_token(new, token).await?,
            None if new.joins_twin => self.find_twin(new, fingerprint).await?,
            None => None,
        };
        let Some(mut task) = original else { return Ok(None) };
        let watch = self.watch(task.id);
        if !task.stored_status.is_final() {
            // It may have changed before the watch began.
            task = self.get(task.account_id, task.id).await?;
        }
        Ok(Some(Admitted { task, watch, replayed: true }))
    }

    /// However long ago it ended.
    pub async fn holder_of(&self, account: AccountId, token: &str) -> Result<Option<Task>> {
        let find = query_tasks!(
            "SELECT",
            "FROM tasks t WHERE account_id = $1 AND retry_token = $2",
            account.0,
            token.as_bytes()
        );
        Ok(find.fetch_optional(&self.db).await?)
    }

    async fn find_by_token(&self, new: &NewTask, token: &str) -> Result<Option<Task>> {
        let Some(holder) = self.holder_of(new.account_id, token).await? else { return Ok(None) };
        if holder.finished_at.is_some_and(|time| Utc::now() - time > TOKEN_LIFETIME) {
            sqlx::query!("UPDATE tasks SET retry_token = NULL WHERE id = $1", holder.id.0)
                .execute(&self.db)
                .await?;
            return Ok(None);
        }
        if is_same(&holder, new, &new.operation) || self.is_same_as_once_spelt(&holder, new).await? {
            return Ok(Some(holder));
        }
        // An agent that has gone since is no longer spelt as the device spelt it.
        if new.new_peer.is_some() && new.obstacle.is_some() {
            return Ok(None);
        }
        refuse!(
            RetryTokenConflict,
            "That retry_token was already used for a different operation, and nothing ran. Repeat this call with a fresh UUID as its retry_token."
        )
    }

    /// An upgrade may have given the tool more optional arguments since the task was stored.
    async fn is_same_as_once_spelt(&self, task: &Task, new: &NewTask) -> Result<bool> {
        let stored = self.operation(task).await?;
        let [then, now] = [&stored, &new.operation].map(|operation| {
            let mut stated = operation.used_arguments();
            stated.retain(|name, _| Some(*name) != new.left_to_us);
            stated
        });
        Ok(stored.tool == new.operation.tool && then == now && is_same(task, new, &stored))
    }

    /// The unfinished task of the same operation, unless the caller has moved on from it.
    async fn find_twin(&self, new: &NewTask, fingerprint: Uuid) -> Result<Option<Task>> {
        let twins = query_tasks!(
            "SELECT",
            "FROM tasks t WHERE device_id = $1 AND fingerprint IN ($2, $3) AND finished_at IS NULL AND joinable ORDER BY number DESC",
            new.device_id.0,
            fingerprint,
            fingerprint_of(new, &new.operation, None)
        );
        for twin in twins.fetch_all(&self.db).await? {
            if !is_same(&twin, new, &new.operation) {
                continue;
            }
            let has_moved_on = twin.cancel_requested || (twin.caller_told && self.is_followed(&twin).await?);
            if !has_moved_on {
                return Ok(Some(twin));
            }
            // With no token, the fingerprint is what would keep the new task out.
            sqlx::query!(
                "UPDATE tasks SET joinable = false, fingerprint = CASE WHEN retry_token IS NULL THEN gen_random_uuid() ELSE fingerprint END
                 WHERE id = $1",
                twin.id.0
            )
            .execute(&self.db)
            .await?;
        }
        Ok(None)
    }

    /// Whether something was stored after `task` for its peer, or for its workspace or one in or around that. Tasks
    /// that have neither, such as calls to local MCP servers, share their device.
    async fn is_followed(&self, task: &Task) -> Result<bool> {
        let is_followed = sqlx::query_scalar!(
            r#"WITH folders AS NOT MATERIALIZED (SELECT id, device_id, rtrim(translate(path, '\', '/'), '/') || '/' AS path FROM workspaces)
               SELECT EXISTS (
                       SELECT FROM folders own JOIN folders near USING (device_id) JOIN tasks ON workspace_id = near.id
                       WHERE own.id = t.workspace_id AND (starts_with(own.path, near.path) OR starts_with(near.path, own.path))
                         AND tasks.id > $2 AND number > t.number)
                   OR EXISTS (SELECT FROM tasks WHERE peer_id = t.peer_id AND id > $2 AND number > t.number)
                   OR t.workspace_id IS NULL AND t.peer_id IS NULL AND EXISTS (
                       SELECT FROM tasks WHERE account_id = t.account_id AND id > $2 AND number > t.number
                                           AND device_id = t.device_id AND workspace_id IS NULL) AS "is_followed!"
               FROM tasks t WHERE id = $1"#,
            task.id.0,
            first_id_at(task.created_at - CLOCK_SKEW)
        );
        Ok(is_followed.fetch_one(&self.db).await?)
    }
}
