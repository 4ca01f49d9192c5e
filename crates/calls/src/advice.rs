//! A task's `next`: what the calling model should do about it now.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use longarm_ledger::{peers::Peer, tasks::Task};
use longarm_protocol::{
    Code, Status, TaskId,
    tools::{Highlights, Shortfall},
};
use serde_json::json;

use crate::start_time::in_words;

/// A task that an online computer has not started in this time is waiting for others.
const PROMPT_START: TimeDelta = TimeDelta::seconds(2);

const HOSTS_NOT_APPROVED: &str = "The sandbox kept it from the hosts in hosts_not_approved. If the user denied them, do \
                                  not try again; if they were away, run it again when they can approve.";

pub const GO_ON: &str = "Go on where the usage limit stopped you.";

/// What is known beside the task's own row.
pub struct Circumstances {
    pub highlights: Highlights,
    pub replayed: bool,
    pub online: bool,
    /// Its output goes on after this page.
    pub more: bool,
    pub open_peer: Option<Arc<Peer>>,
    /// The turn ahead of it, if that waits for a person.
    pub held_by: Option<TaskId>,
    /// What the computer has to add.
    pub advice: Option<String>,
}

pub fn is_held_up(task: &Task) -> bool {
    task.status() == Status::Queued
        && task.held_until.is_none()
        && Utc::now() - task.created_at > PROMPT_START
}

pub fn next(task: &Task, circumstances: &Circumstances) -> String {
    let first = in_words(task.created_at);
    let repeat = circumstances.replayed.then(|| {
        format!("This repeats the call made at {first}, and running it again takes a new retry_token.")
    });
    let paging = (circumstances.more && task.status().is_final())
        .then(|| "It has ended, and tail is how the output ends; call task_status with task_id and cursor for the rest.".into());
    [repeat, paging, about(task, circumstances), circumstances.advice.clone()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

fn about(task: &Task, circumstances: &Circumstances) -> Option<String> {
    let advice = match task.status() {
        Status::NeedsApproval => {
            "Show the user approval.summary and approval.url, then call task_status with task_id and cursor."
        }
        Status::NeedsInput => {
            "Put question.text and its options to the user, who can also answer at question.url. Pass their own answer to task_input with task_id and question_id, then call task_status with task_id and cursor."
        }
        Status::Queued | Status::Running if task.cancel_requested && !circumstances.online => {
            "The computer is offline, and is told of the cancel when it returns; until then the task may still be running."
        }
        Status::Queued | Status::Running if task.cancel_requested => {
            "It is being cancelled; call task_status with task_id and cursor to see how it ends."
        }
        Status::Queued if task.held_until.is_some() => {
            "It starts at start_at, and the user is notified when it ends. Tell them that time, and do not wait for it. task_cancel withdraws it."
        }
        Status::Queued | Status::Running if !circumstances.online => {
            "The computer is offline; the task is safe and goes on when it returns, so tell the user and check task_status later."
        }
        Status::Queued if let Some(turn) = circumstances.held_by => {
            return Some(format!(
                "It waits behind the task {turn}, which needs the user. Call task_status with that task_id, and show them its approval or question; do not send this one again."
            ));
        }
        Status::Queued if is_held_up(task) => {
            "It is waiting behind earlier tasks, which task_status without task_id lists; task_cancel on one that never ends frees it. Call task_status with task_id and cursor to wait for it; do not send it again."
        }
        Status::Running if task.progress().waits_until.is_some() => {
            "The agent is at its usage limit, and goes on by itself at waits_until. Tell the user, and do not wait for it."
        }
        Status::Running if !task.progress().ports.is_empty() => {
            "It listens on ports, which the workspace's other tasks reach on localhost. If it is a server, go on with those and end it with task_cancel; otherwise call task_status with task_id and cursor to wait for it."
        }
        Status::Queued | Status::Running => {
            "Call task_status with task_id and cursor to wait for it; do not send it again."
        }
        Status::Completed => return completed(circumstances),
        Status::Failed => match task.error.as_ref().map(|error| error.code) {
            Some(Code::NotAllowed) => {
                "It was not allowed; tell the user what error.message says, and do not work around it."
            }
            Some(Code::AgentLimit) if let Some(call) = call_after_reset(task, circumstances) => {
                return Some(format!(
                    "The agent has reached its usage limit; tell the user. To go on when it is lifted, call agent_send_peer with {call}. Or give the work to another agent now."
                ));
            }
            Some(Code::AgentLimit) => {
                "The agent has reached its usage limit. Tell the user, with error.resets_at if it is given. Then send to this peer again, or give the work to another agent now."
            }
            Some(Code::Internal) => "Longarm itself failed; tell the user what error.message says.",
            _ if circumstances.highlights.shortfall == Some(Shortfall::HostsNotApproved) => {
                HOSTS_NOT_APPROVED
            }
            _ => "Mend what error.message names, then call again with a new retry_token.",
        },
        Status::Cancelled if !task.has_started() => "It was cancelled before it started.",
        Status::Cancelled | Status::Interrupted if circumstances.highlights.has_no_winner => {
            "It stopped before there was a winner. Each of attempts has its work in its own workspace_id, or else on its branch: look with git_review, and drop it with workspace_close."
        }
        Status::Cancelled if task.progress().changes.changed_files.is_some_and(|files| !files.is_empty()) => {
            "It was cancelled; its changed_files stay changed unless you call workspace_undo."
        }
        Status::Cancelled => "It was cancelled; whatever it had already changed stays changed.",
        Status::Expired => {
            "It waited too long and never started; call again with a new retry_token if it is still wanted."
        }
        Status::Interrupted if task.workspace_id.is_some() => {
            "It may have run in part. Before calling again with a new retry_token, see what changed with git_review and task_id; workspace_undo takes it back."
        }
        Status::Interrupted => {
            "It may have run in part; check what changed before calling again with a new retry_token."
        }
    };
    Some(advice.into())
}

fn call_after_reset(task: &Task, circumstances: &Circumstances) -> Option<serde_json::Value> {
    let peer = circumstances.open_peer.as_ref()?;
    // A turn with start_at waits for a limit that is still there, so any time will do if the agent gave none.
    let start_at = in_words(task.error.as_ref()?.resets_at.or(task.finished_at)?);
    let mut call = json!({
        "workspace_id": peer.workspace_id?, "peer_id": peer.id, "ai_session_id": peer.ai_session_id,
        "workflow_id": peer.workflow_id.as_deref(), "message": GO_ON, "start_at": start_at,
    });
    call.as_object_mut()?.retain(|_, value| !value.is_null());
    Some(call)
}

fn completed(Circumstances { highlights, more, open_peer, advice, .. }: &Circumstances) -> Option<String> {
    let failure = highlights.exit_code.filter(|&code| code != 0);
    let failure = failure.map(|code| {
        format!("The command exited with code {code}, which usually means that it failed; read its output.")
    });
    let shortfall = highlights.shortfall.map(|shortfall| match shortfall {
        Shortfall::HostsNotApproved => HOSTS_NOT_APPROVED,
        Shortfall::StoppedEarly => "The agent did not finish; stopped_early says why and what to do.",
        Shortfall::Denied => "The agent was not allowed what denied lists, so check what is left undone.",
        Shortfall::CutOff => "The answer is incomplete; cut_off says why.",
        Shortfall::PartlyUndone => "Not all was undone. Tell the user what conflicts and not_undoable list; those are left as they are.",
        Shortfall::NothingToUndo => "Nothing was restored: it is undone already, or that task changed nothing that is kept. See that task's not_undoable.",
        Shortfall::NothingToMerge => "The base already has all that is committed, so nothing was merged. Commit any other work with git_publish first.",
        Shortfall::NothingCommitted => "There was nothing to commit, so no commit was made.",
    });
    match (failure, shortfall) {
        (Some(failure), Some(shortfall)) => Some(format!("{failure} {shortfall}")),
        (None, None) if *more || advice.is_some() => None,
        (None, None) if open_peer.is_some() => {
            Some("It is done; the conversation keeps its history for your next message.".into())
        }
        (None, None) => Some("It is done.".into()),
        (failure, shortfall) => failure.or(shortfall.map(Into::into)),
    }
}
