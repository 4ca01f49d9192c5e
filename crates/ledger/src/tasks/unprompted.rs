//! Tasks that a device begins, for what a peer does between turns and for the attempts of a loop.

use longarm_protocol::{
    DeviceId, PeerId, Result, TaskId,
    frames::Operation,
    tools::{AgentAttempt, AgentFollowUp, Tool},
};
use longarm_store::Json;

use super::Tasks;

impl Tasks {
    /// It belongs to the grant that last spoke to the peer, and so ends with that. It is stored as running, and is
    /// never delivered.
    pub(crate) async fn record_follow_up(&self, device: DeviceId, task: TaskId, peer: PeerId) -> Result<()> {
        sqlx::query!(
            "INSERT INTO tasks (id, account_id, grant_id, device_id, workspace_id, peer_id, ai_session_id, tool, operation,
                                fingerprint, joinable, sent_to, status, expires_at)
             SELECT $2, p.account_id, (SELECT grant_id FROM tasks WHERE peer_id = p.id ORDER BY id DESC LIMIT 1), d.id,
                    p.workspace_id, p.id, p.ai_session_id, $4, $5, $2, false, d.journal_id, 'running', now()
             FROM peers p JOIN devices d ON d.id = p.device_id
             WHERE p.id = $3 AND d.id = $1 AND (SELECT count(*) FROM tasks WHERE device_id = $1 AND finished_at IS NULL) < 2 * $6::bigint
             ON CONFLICT DO NOTHING",
            device.0,
            task.0,
            peer.0,
            AgentFollowUp::NAME,
            Json(Operation { peer_id: Some(peer), ..Operation::new(&AgentFollowUp {}) }) as _,
            i64::from(self.limits.max_open_tasks)
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }

    /// It belongs to whoever `of` belongs to.
    pub(crate) async fn record_attempt(
        &self,
        device: DeviceId,
        task: TaskId,
        of: TaskId,
        agent: &str,
    ) -> Result<()> {
        sqlx::query!(
            "INSERT INTO tasks (id, account_id, grant_id, device_id, workspace_id, ai_session_id, tool, operation,
                                fingerprint, joinable, sent_to, status, expires_at)
             SELECT $2, account_id, grant_id, device_id, workspace_id, ai_session_id, $4, $5, $2, false, sent_to, 'running', now()
             FROM tasks WHERE id = $3 AND device_id = $1 AND sent_to IS NOT NULL
               AND (SELECT count(*) FROM tasks WHERE device_id = $1 AND finished_at IS NULL) < 5 * $6::bigint
             ON CONFLICT DO NOTHING",
            device.0,
            task.0,
            of.0,
            AgentAttempt::NAME,
            Json(Operation::new(&AgentAttempt { agent: agent.into() })) as _,
            i64::from(self.limits.max_open_tasks)
        )
        .execute(&self.db)
        .await?;
        Ok(())
    }
}
