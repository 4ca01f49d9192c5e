//! A person's answers to what tasks ask. The question travels in the task's reports.

use longarm_protocol::{Approval, ApprovalId, Decision, GrantId, Result, refuse};
use longarm_store::Json;

use super::{Task, Tasks};

impl Tasks {
    /// An approval that was answered, and how.
    pub async fn answered(&self, task: &Task, id: ApprovalId) -> Result<Option<(Approval, Decision)>> {
        let find = sqlx::query!(
            "SELECT approval, decision FROM approval_answers WHERE task_id = $1 AND approval_id = $2",
            task.id.0,
            id.0
        );
        Ok(find.fetch_optional(&self.db).await?.map(|answer| (answer.approval.0, answer.decision)))
    }

    /// Stores the answer and passes it on. Giving the same answer again is harmless.
    pub async fn answer(
        &self,
        task: &Task,
        id: ApprovalId,
        decision: Decision,
        by: Option<GrantId>,
    ) -> Result<()> {
        if let Some(approval) = task.pending_approval().filter(|approval| approval.id == id) {
            if approval.options.is_some() && decision != Decision::Deny {
                refuse!(InvalidArgument, "That is a question. Answer it with task_input and question_id.");
            }
            let stored = query_tasks!(
                "WITH answer AS (
                     INSERT INTO approval_answers (task_id, approval_id, approval, decision, grant_id) VALUES ($1, $2, $3, $4, $5)
                     ON CONFLICT DO NOTHING RETURNING task_id
                 )
                 UPDATE tasks t SET answered = $2, updated_at = now() FROM answer WHERE t.id = answer.task_id RETURNING",
                "",
                task.id.0,
                id.0,
                Json(approval) as _,
                decision as _,
                by as _
            )
            .fetch_optional(&self.db)
            .await?;
            self.links.request_sync(task.device_id);
            self.announce(stored.map(Into::into));
        }
        match self.answered(task, id).await? {
            Some((_, earlier)) if earlier == decision => Ok(()),
            Some((_, earlier)) => {
                refuse!(Conflict, "That approval was already answered with {earlier}, which stands.")
            }
            None => refuse!(
                NotFound,
                "The task is not waiting for approval {id}; it may have expired. task_status shows what it waits for now."
            ),
        }
    }
}
