//! `shell_run` and `task_input`.

use longarm_ledger::tasks::Task;
use longarm_protocol::{
    ApprovalId, Code, Result, Status,
    frames::Operation,
    refuse,
    tools::{
        AgentAttempt, AgentFollowUp, AgentInput, AgentRunLoop, AgentSend, AgentSendPeer, ShellRun, TaskInput,
        Tool,
    },
};

use crate::{call::Call, handlers::Route, plan::Plan};

/// An interactive command waits for its caller, so its caller should not wait long for it.
const FIRST_PROMPT_SECONDS: f64 = 3.0;

impl Route for ShellRun {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        let mut plan = call.plan(&self).await?;
        plan.usual_wait_seconds = (self.interactive == Some(true)).then_some(FIRST_PROMPT_SECONDS);
        Ok(plan)
    }
}

impl Route for TaskInput {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        let target = call.get_task(self.task_id).await?;
        let is_turn = [
            AgentSend::NAME,
            AgentSendPeer::NAME,
            AgentRunLoop::NAME,
            AgentAttempt::NAME,
            AgentFollowUp::NAME,
        ]
        .contains(&target.tool.as_str());
        let obstacle = obstacle(&target, is_turn, self.question_id);
        let operation = match self {
            Self { text, .. } if is_turn && text.trim().is_empty() => {
                refuse!(InvalidArgument, "text is blank. Pass what the agent should hear.")
            }
            Self { task_id, text, question_id } if is_turn => {
                Operation::new(&AgentInput { task_id, text, question_id })
            }
            _ if target.tool == ShellRun::NAME => Operation::new(&self),
            _ => refuse!(
                InvalidArgument,
                "That task is a {}. Only an agent's turn or an interactive shell_run takes input.",
                target.tool
            ),
        };
        let mut plan = call.plan_in(target.workspace_id, operation).await?;
        // Typing "y" twice is two answers.
        plan.joins_twin = is_turn;
        Ok(plan.obstructed_by(obstacle.map(|reason| Code::Conflict.because(reason))))
    }
}

fn obstacle(target: &Task, is_turn: bool, question: Option<ApprovalId>) -> Option<&'static str> {
    let open = target.pending_approval().filter(|it| it.options.is_some()).map(|it| it.id);
    match target.status() {
        _ if question.is_some() && question != open => {
            Some("That question is no longer open. task_status shows how the task stands.")
        }
        Status::Queued if target.held_until.is_some() => {
            Some("That task waits for its start_at. To change it, cancel it and send it anew.")
        }
        status if !status.is_final() => None,
        _ if is_turn => Some("That turn has ended. Send the text with agent_send_peer."),
        _ => Some("That command has ended. task_status has its output."),
    }
}
