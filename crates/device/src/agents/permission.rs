//! Answers an agent that asks before it acts.

use longarm_agents::{Stance, ToolCall, ToolKind};
use longarm_protocol::Access;

use super::{activity::describe, host::Hold};
use crate::tasks::{Ask, Job};

pub async fn decide(job: &Job, hold: &Hold, read_only: bool, call: &ToolCall) -> bool {
    match (hold.stance, call.kind) {
        (_, ToolKind::Edit) if read_only => false,
        (Stance::Unasked, _) => true,
        (Stance::Asking, ToolKind::Edit) if is_an_ordinary_edit(hold, call) => true,
        (Stance::Asking, _) | (Stance::ReadOnly, ToolKind::Read | ToolKind::Search | ToolKind::Fetch) => {
            job.approve(question(hold, call)).await.is_ok()
        }
        (Stance::ReadOnly, _) => false,
    }
}

/// It names its files, and each lies in the workspace, by way of links too, and is not protected.
fn is_an_ordinary_edit(hold: &Hold, call: &ToolCall) -> bool {
    let Ok(folder) = hold.workspace.open() else { return false };
    let is_writable =
        |path| folder.resolve(path).is_ok_and(|real| hold.workspace.access_at(&real, Access::Ask).is_ok());
    !call.paths.is_empty()
        && call.paths.iter().all(|path| is_writable(path) && folder.is_protected(path) == Ok(false))
}

fn question(hold: &Hold, call: &ToolCall) -> Ask {
    let mut parts = vec![call.command().unwrap_or_else(|| call.title.clone())];
    parts.extend(call.paths.iter().map(|path| format!("Path: {}", path.display())));
    if call.diffs.is_empty() {
        parts.extend(call.other_arguments().map(|arguments| format!("Arguments: {arguments}")));
    }
    parts.extend(call.diffs.iter().map(|diff| diff.unified()));
    Ask {
        summary: describe(call, &hold.workspace.path),
        detail: parts.join("\n\n"),
        always: exact_command(hold, call),
    }
}

/// What "allow always" would cover. A title can be as little as the tool's name, so it never counts.
fn exact_command(hold: &Hold, call: &ToolCall) -> Option<String> {
    let line = call.command().filter(|line| call.kind == ToolKind::Execute && !line.is_empty())?;
    let command = Ask::to_run(&line, &hold.workspace.path).always?;
    Some(match call.command_options() {
        Some(options) => format!("{command}, with {options}"),
        None => command,
    })
}
