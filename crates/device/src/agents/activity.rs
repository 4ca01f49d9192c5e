//! What an agent did in a turn, in few enough words for a phone.

use std::{collections::VecDeque, path::Path};

use longarm_agents::{Diff, Permission, Stop, ToolCall, ToolKind, ToolStatus};
use longarm_protocol::{
    Note, budget,
    tools::{ModelContext, PeerTurn},
};

use super::host::Restrictions;
use crate::job::{Job, Output};

const LINE_WEIGHT: usize = 240;
const LATEST_CALLS: usize = 6;
const LATEST_DENIALS: usize = 3;
const DIFF_WEIGHT: usize = 128 * 1024;

pub struct Activity<'a> {
    job: &'a Job,
    workspace: &'a Path,
    /// `None` if the job has a result of its own, and only its notes and progress tell of the turn.
    output: Option<&'a Output<PeerTurn>>,
    /// Each call's id and line.
    latest: VecDeque<(String, String)>,
    finished: usize,
    denied: VecDeque<String>,
}

impl<'a> Activity<'a> {
    pub fn new(job: &'a Job, restrictions: &'a Restrictions, output: Option<&'a Output<PeerTurn>>) -> Self {
        let (latest, denied) = Default::default();
        let workspace = &restrictions.workspace.path;
        let activity = Self { job, workspace, output, latest, finished: 0, denied };
        job.show_phase(None);
        activity.edit(|turn| turn.sandboxed = Some(restrictions.is_sandboxed()));
        activity
    }

    pub fn tool(&mut self, call: &ToolCall) {
        let mut line = budget::brief(&describe(call, self.workspace), LINE_WEIGHT);
        if call.status == ToolStatus::Failed {
            line += " (failed)";
        }
        let is_open = call.status == ToolStatus::Open;
        self.job.show_phase(is_open.then(|| line.clone()));
        if !is_open {
            self.finished += 1;
            self.record(call, line.clone());
        }
        match self.latest.iter_mut().find(|(id, _)| *id == call.id) {
            Some((_, known)) => *known = line,
            None => keep_latest(&mut self.latest, (call.id.clone(), line), LATEST_CALLS),
        }
        let lines = self.latest.iter().map(|(_, line)| line.clone()).collect();
        self.edit(|turn| (turn.activity, turn.tool_calls) = (Some(lines), Some(self.finished)));
    }

    fn record(&self, call: &ToolCall, title: String) {
        let changed =
            call.status == ToolStatus::Completed && (call.kind == ToolKind::Edit || !call.diffs.is_empty());
        let diff = Some(call.diffs.iter().filter(|_| changed).map(Diff::unified).collect::<String>());
        let diff = diff.filter(|diff| !diff.is_empty()).map(|diff| budget::brief(&diff, DIFF_WEIGHT));
        self.job.note(Note { title, diff });
    }

    pub fn decided(&mut self, request: &Permission, allowed: bool) {
        if !allowed {
            let line = budget::brief(&describe(&request.call, self.workspace), LINE_WEIGHT);
            keep_latest(&mut self.denied, line, LATEST_DENIALS);
            self.edit(|turn| turn.denied = Some(self.denied.clone().into()));
        }
    }

    pub fn usage(&self, used: u64, size: u64) {
        self.edit(|turn| turn.answer.context = Some(ModelContext::counted(used, size)));
    }

    pub fn ended(&self, stop: Stop) {
        let reason = match stop {
            Stop::Finished => return,
            Stop::Limit => "The agent reached its limit for one turn. Tell it to go on.",
            Stop::Refused => "The agent's model refused the request.",
            Stop::Abandoned if self.denied.is_empty() => "The agent broke off its turn.",
            Stop::Abandoned => "The agent stopped at the denial. Tell it how to go on.",
        };
        self.edit(|turn| turn.stopped_early = Some(reason.into()));
    }

    fn edit(&self, change: impl FnOnce(&mut PeerTurn)) {
        if let Some(output) = self.output {
            output.edit(change);
        }
    }
}

/// Agents' own titles range from the whole command to the bare name of a tool.
pub fn describe(call: &ToolCall, workspace: &Path) -> String {
    let named =
        call.command().filter(|_| call.kind == ToolKind::Execute).unwrap_or_else(|| call.title.clone());
    match call.kind {
        ToolKind::Edit | ToolKind::Read if !call.paths.is_empty() => {
            let paths: Vec<_> = call.paths.iter().map(|path| relative(path, workspace)).collect();
            format!("{:?}: {}", call.kind, paths.join(", "))
        }
        _ if named.is_empty() => "Use a tool that the agent did not name".to_owned(),
        ToolKind::Execute => format!("Run: {named}"),
        _ => named,
    }
}

fn relative(path: &Path, workspace: &Path) -> String {
    path.strip_prefix(workspace).unwrap_or(path).display().to_string()
}

fn keep_latest<T>(list: &mut VecDeque<T>, item: T, count: usize) {
    if list.len() == count {
        list.pop_front();
    }
    list.push_back(item);
}
