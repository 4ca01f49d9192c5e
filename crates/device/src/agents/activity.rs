//! What an agent did in a turn, in few enough words for a phone.

use std::{collections::VecDeque, path::Path};

use longarm_agents::{Diff, Permission, Stop, ToolCall, ToolKind, ToolStatus};
use longarm_protocol::{Fields, Note, budget, fields};

use serde_json::json;

use super::host::Hold;
use crate::tasks::Job;

const LINE_WEIGHT: usize = 240;
const LATEST_CALLS: usize = 6;
const LATEST_DENIALS: usize = 3;
const FILES_WEIGHT: usize = 2_400;
const DIFF_WEIGHT: usize = 128 * 1024;

pub struct Activity<'a> {
    job: &'a Job,
    workspace: &'a Path,
    /// Otherwise the job has a result of its own, and only its notes and progress tell of the turn.
    is_the_result: bool,
    /// Each call's id and line.
    latest: VecDeque<(String, String)>,
    finished: usize,
    changed_files: Vec<String>,
    denied: VecDeque<String>,
}

impl<'a> Activity<'a> {
    pub fn new(job: &'a Job, hold: &'a Hold, is_the_result: bool) -> Self {
        let (latest, changed_files, denied) = Default::default();
        let workspace = &hold.workspace.path;
        let activity = Self { job, workspace, is_the_result, latest, finished: 0, changed_files, denied };
        activity.show_phase(None);
        activity.set(fields! { "sandboxed": hold.is_sandboxed() });
        activity
    }

    pub fn tool(&mut self, call: &ToolCall) {
        let mut line = budget::brief(&describe(call, self.workspace), LINE_WEIGHT);
        if call.status == ToolStatus::Failed {
            line += " (failed)";
        }
        let is_open = call.status == ToolStatus::Open;
        self.show_phase(is_open.then_some(&line));
        if !is_open {
            self.finished += 1;
            self.record(call, line.clone());
        }
        match self.latest.iter_mut().find(|(id, _)| *id == call.id) {
            Some((_, known)) => *known = line,
            None => keep_latest(&mut self.latest, (call.id.clone(), line), LATEST_CALLS),
        }
        let lines: Vec<_> = self.latest.iter().map(|(_, line)| line).collect();
        self.set(fields! { "activity": lines, "tool_calls": self.finished });
    }

    fn record(&mut self, call: &ToolCall, title: String) {
        let changed =
            call.status == ToolStatus::Completed && (call.kind == ToolKind::Edit || !call.diffs.is_empty());
        let diff = Some(call.diffs.iter().filter(|_| changed).map(Diff::unified).collect::<String>());
        let diff = diff.filter(|diff| !diff.is_empty()).map(|diff| budget::brief(&diff, DIFF_WEIGHT));
        self.job.note(Note { title, diff });
        if !changed {
            return;
        }
        for path in call.paths.iter().map(|path| relative(path, self.workspace)) {
            if self.changed_files.contains(&path) {
                continue;
            }
            self.changed_files.push(path);
            if budget::weight_of_json(&self.changed_files) > FILES_WEIGHT {
                self.changed_files.pop();
                self.set(fields! { "more_changed_files": true });
            }
        }
        self.set(fields! { "changed_files": self.changed_files });
    }

    pub fn decided(&mut self, request: &Permission, allowed: bool) {
        if !allowed {
            let line = budget::brief(&describe(&request.call, self.workspace), LINE_WEIGHT);
            keep_latest(&mut self.denied, line, LATEST_DENIALS);
            self.set(fields! { "denied": self.denied });
        }
    }

    pub fn usage(&self, used: u64, size: u64) {
        self.set(fields! { "context": json!({ "used": used, "size": size }) });
    }

    pub fn ended(&self, stop: Stop) {
        let reason = match stop {
            Stop::Finished => return,
            Stop::Limit => "The agent reached its limit for one turn. Tell it to go on.",
            Stop::Refused => "The agent's model refused the request.",
            Stop::Abandoned if self.denied.is_empty() => "The agent broke off its turn.",
            Stop::Abandoned => "The agent stopped at the denial. Tell it how to go on.",
        };
        self.set(fields! { "stopped_early": reason });
    }

    fn show_phase(&self, phase: Option<&str>) {
        self.job.set(Fields::from_iter([("phase".to_owned(), phase.into())]));
    }

    fn set(&self, fields: Fields) {
        if self.is_the_result {
            self.job.set(fields);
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
