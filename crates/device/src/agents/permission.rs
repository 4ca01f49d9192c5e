//! Answers an agent that asks before it acts.

use longarm_agents::{Stance, ToolCall, ToolKind};
use longarm_protocol::{Access, Permission, Question, Result};

use super::{activity::describe, host::Restrictions};
use crate::job::Job;

pub async fn decide(job: &Job, restrictions: &Restrictions, call: &ToolCall) -> bool {
    match (restrictions.stance, call.kind) {
        (_, ToolKind::Edit | ToolKind::Delete) if restrictions.read_only => false,
        (Stance::Sandboxed | Stance::Trusted, _) => true,
        (Stance::Asking, ToolKind::Edit | ToolKind::Delete) if is_an_ordinary_edit(restrictions, call) => {
            true
        }
        (Stance::Asking, _) | (Stance::ReadOnly, ToolKind::Read | ToolKind::Search | ToolKind::Fetch) => {
            job.approve(question(restrictions, call)).await.is_ok()
        }
        (Stance::ReadOnly, _) => false,
    }
}

/// With no sandbox, an agent's own command may run programs without asking.
pub async fn approve_command(job: &Job, restrictions: &Restrictions, message: &str) -> Result<()> {
    if restrictions.stance.is_unasked() {
        return Ok(());
    }
    let summary = format!("Run the agent's own command, with no sandbox: {message}");
    let detail = format!("{summary}\n\nIts definition can run programs without asking again.");
    job.approve(Question::AgentAction { summary, detail, command: None }).await
}

/// It names its files, and each lies in the workspace, by way of links too, and is not protected.
fn is_an_ordinary_edit(restrictions: &Restrictions, call: &ToolCall) -> bool {
    let Ok(folder) = restrictions.workspace.open() else { return false };
    let is_writable = |path| {
        folder.resolve(path).is_ok_and(|real| restrictions.workspace.access_at(&real, Access::Ask).is_ok())
    };
    !call.paths.is_empty()
        && call.paths.iter().all(|path| is_writable(path) && folder.is_protected(path) == Ok(false))
}

fn question(restrictions: &Restrictions, call: &ToolCall) -> Question {
    let mut parts = vec![call.command().unwrap_or_else(|| call.title.clone())];
    parts.extend(call.paths.iter().map(|path| format!("Path: {}", path.display())));
    if call.diffs.is_empty() {
        parts.extend(call.other_arguments().map(|arguments| format!("Arguments: {arguments}")));
    }
    parts.extend(call.diffs.iter().map(|diff| diff.unified()));
    Question::AgentAction {
        summary: describe(call, &restrictions.workspace.path),
        detail: parts.join("\n\n"),
        command: exact_command(call),
    }
}

/// What "allow always" would cover. A title can be as little as the tool's name, so it never counts.
fn exact_command(call: &ToolCall) -> Option<Permission> {
    let line = call.command().filter(|line| call.kind == ToolKind::Execute && !line.is_empty())?;
    Some(Permission::Command { line, options: call.command_options() })
}
