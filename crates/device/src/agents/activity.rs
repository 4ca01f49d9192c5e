//! What an agent did in a turn, in few enough words for a phone.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use longarm_agents::{Diff, Event, Stop, ToolCall, ToolKind, ToolStatus};
use longarm_protocol::{
    Note, Result, budget,
    tools::{ModelContext, PeerTurn, PlanStep},
};

use super::{follow::Ending, live::Live, pictures::Pictures, planning};
use crate::job::{Job, Output};

const LINE_WEIGHT: usize = 240;
const LATEST_CALLS: usize = 6;
const LATEST_DENIALS: usize = 3;
const DIFF_WEIGHT: usize = 128 * 1024;
const LIST_WEIGHT: usize = 1_200;
const PLAN_WEIGHT: usize = 5_000;
const MAX_HEARD_BYTES: usize = 256 * 1024;

const RETRYING: &str =
    "The agent cannot reach its model and keeps trying; phase says why. Tell the user if that lasts.";

const IN_BACKGROUND: &str = "The agent has left what background lists running. Whatever it says or does when that ends \
    becomes a new task of this peer, of which the user is notified; agent_list_peers shows it.";

/// Where what a peer says and does in a turn goes.
pub enum Destination<'a> {
    /// It is the job's own result.
    Result(&'a Output<PeerTurn>),
    /// The job has other things to say. This gets the end of what the peer says.
    Text(&'a mut String),
}

impl<'a> Destination<'a> {
    pub(super) fn output(&self) -> Option<&'a Output<PeerTurn>> {
        match self {
            Self::Result(output) => Some(output),
            Self::Text(_) => None,
        }
    }
}

pub struct Activity<'a> {
    job: &'a Job,
    destination: Destination<'a>,
    workspace: PathBuf,
    /// Each call's id and line.
    latest: VecDeque<(String, String)>,
    finished: usize,
    denied: VecDeque<String>,
    /// While it plans: the end of what it has said, and its steps.
    plan: Option<(String, Vec<PlanStep>)>,
    pictures: Pictures,
    is_retrying: bool,
}

impl<'a> Activity<'a> {
    pub fn new(job: &'a Job, destination: Destination<'a>) -> Self {
        let (workspace, latest, denied, pictures) = Default::default();
        Self {
            job,
            destination,
            workspace,
            latest,
            finished: 0,
            denied,
            plan: None,
            pictures,
            is_retrying: false,
        }
    }

    pub fn begin(&mut self, live: &Live) {
        self.workspace.clone_from(&live.peer.workspace);
        self.plan = live.is_planning.then(Default::default);
        self.destination.output().inspect(|output| describe_peer(live, output));
    }

    pub async fn record(&mut self, event: Event) {
        if matches!(event, Event::Text(_) | Event::Tool(_)) {
            self.stop_retrying();
        }
        match event {
            Event::Text(text) => self.say(&text).await,
            Event::Picture(picture) => self.pictures.add(picture),
            Event::Notice(text) => self.job.note(Note::new(budget::brief(&text, 1_000))),
            Event::Retrying(cause) => self.retrying(&cause),
            Event::Tool(call) => self.tool(&call),
            Event::Plan(steps) => self.show_plan(steps),
            Event::SubagentEnded { title, said } => {
                self.job.note(Note::new(format!("{title} has ended")).with_output(&said))
            }
            Event::Context { used, size } => {
                self.edit(|turn| turn.answer.context = Some(ModelContext::counted(used, size)))
            }
            Event::Began | Event::Request(_) | Event::Heard(_) | Event::End(_) => {}
        }
    }

    pub async fn say(&mut self, text: &str) {
        self.plan.iter_mut().for_each(|(said, _)| keep_end(said, text));
        match &mut self.destination {
            Destination::Text(heard) => keep_end(heard, text),
            Destination::Result(_) => self.job.say(text).await,
        }
    }

    pub async fn new_paragraph(&mut self) {
        self.say("\n\n").await;
    }

    pub fn take_plan(&mut self) -> String {
        let (said, steps) = self.plan.take().unwrap_or_default();
        let steps: String = steps.iter().map(|step| format!("\n- {}", step.text)).collect();
        format!("{}\n{steps}", budget::tail(&said, 40_000))
    }

    pub fn denied(&mut self, what: &str) {
        keep_latest(&mut self.denied, budget::brief(what, LINE_WEIGHT), LATEST_DENIALS);
        self.edit(|turn| turn.denied = Some(self.denied.clone().into()));
    }

    /// `is_spent` says that the process is about to be ended, with all that it has left running.
    pub fn end(&mut self, live: &mut Live, is_spent: bool) {
        self.stop_retrying();
        let (usage, Some(output)) = (live.conversation.take_usage(), self.destination.output()) else {
            return;
        };
        describe_peer(live, output);
        let background = live.conversation.background().into_iter().filter(|_| !is_spent);
        let background =
            budget::fitted(background.map(|line| budget::brief(&line, LINE_WEIGHT)), LIST_WEIGHT);
        if !background.is_empty() {
            self.job.advise(IN_BACKGROUND.into());
        }
        output.edit(|turn| {
            turn.background = Some(background).filter(|lines| !lines.is_empty());
            turn.usage =
                turn.usage.take().into_iter().chain(usage).reduce(|earlier, later| earlier.and(later));
        });
    }

    pub async fn conclude(self, outcome: Result<Ending>) -> Result<()> {
        let reason = match outcome {
            Ok(Ending::PlanRejected) => Some(planning::NOT_ACCEPTED),
            Ok(Ending::Stopped(Stop::Limit)) => {
                Some("The agent reached its limit for one turn. Tell it to go on.")
            }
            Ok(Ending::Stopped(Stop::Refused)) => Some("The agent's model refused the request."),
            Ok(Ending::Stopped(Stop::Abandoned)) if self.denied.is_empty() => {
                Some("The agent broke off its turn.")
            }
            Ok(Ending::Stopped(Stop::Abandoned)) => {
                Some("The agent stopped at the denial. Tell it how to go on.")
            }
            _ => None,
        };
        if let Some(reason) = reason {
            self.edit(|turn| turn.stopped_early = Some(reason.into()));
        }
        self.pictures.attach(self.job, &self.workspace).await;
        outcome.map(drop)
    }

    fn tool(&mut self, call: &ToolCall) {
        let by = call.by.as_ref().map(|by| format!("{by}: ")).unwrap_or_default();
        let mut line = by + &budget::brief(&describe(call, &self.workspace), LINE_WEIGHT);
        match call.exit_code.filter(|&code| code != 0) {
            Some(code) => line += &format!(" (exit code {code})"),
            None if call.status == ToolStatus::Failed => line += " (failed)",
            None => {}
        }
        let is_open = call.status == ToolStatus::Open;
        self.job.show_phase(is_open.then(|| line.clone()));
        if !is_open {
            self.finished += 1;
            self.job.note(note_of(call, line.clone()));
            call.pictures.iter().for_each(|picture| self.pictures.add(picture.clone()));
        }
        match self.latest.iter_mut().find(|(id, _)| *id == call.id) {
            Some((_, known)) => *known = line,
            None => keep_latest(&mut self.latest, (call.id.clone(), line), LATEST_CALLS),
        }
        let lines = self.latest.iter().map(|(_, line)| line.clone()).collect();
        self.edit(|turn| (turn.activity, turn.tool_calls) = (Some(lines), Some(self.finished)));
    }

    fn show_plan(&mut self, mut steps: Vec<PlanStep>) {
        steps.iter_mut().for_each(|step| step.text = budget::brief(&step.text, 2 * LINE_WEIGHT));
        steps.truncate(budget::count_within(&steps, PLAN_WEIGHT));
        self.plan.iter_mut().for_each(|(_, known)| known.clone_from(&steps));
        self.edit(|turn| turn.plan = Some(steps).filter(|steps| !steps.is_empty()));
    }

    fn retrying(&mut self, cause: &str) {
        let line =
            format!("The agent cannot reach its model, and tries again: {}", budget::brief(cause, 600));
        if !std::mem::replace(&mut self.is_retrying, true) {
            self.job.note(Note::new(&line));
            self.job.advise(RETRYING.into());
        }
        self.job.show_phase(line);
    }

    fn stop_retrying(&mut self) {
        if std::mem::take(&mut self.is_retrying) {
            self.job.retract_advice(RETRYING);
            self.job.show_phase(None);
        }
    }

    fn edit(&self, change: impl FnOnce(&mut PeerTurn)) {
        if let Some(output) = self.destination.output() {
            output.edit(change);
        }
    }
}

pub fn describe_peer(live: &Live, output: &Output<PeerTurn>) {
    let (conversation, brief) = (&live.conversation, |name: &str| budget::brief(name, LINE_WEIGHT));
    output.edit(|turn| {
        (turn.agent, turn.sandboxed) =
            (Some(brief(&live.peer.agent)), Some(live.restrictions.is_sandboxed()));
        (turn.answer.model, turn.effort) =
            (conversation.model().map(brief), conversation.effort().map(brief));
        turn.resume_command = live.peer.conversation.as_ref().and_then(|_| conversation.resume_command());
    });
}

/// What it read is left out, since the files have that.
fn note_of(call: &ToolCall, title: String) -> Note {
    let changed = call.status == ToolStatus::Completed && !call.diffs.is_empty();
    let diff = Some(call.diffs.iter().filter(|_| changed).map(Diff::unified).collect::<String>());
    let diff = diff.filter(|diff| !diff.is_empty()).map(|diff| budget::brief(&diff, DIFF_WEIGHT));
    let is_worth_keeping = call.status == ToolStatus::Failed
        || !matches!(
            call.kind,
            ToolKind::Read | ToolKind::Search | ToolKind::Edit | ToolKind::Delete | ToolKind::Fetch
        );
    Note { diff, ..Note::new(title).with_output(if is_worth_keeping { &call.output } else { "" }) }
}

/// Agents' own titles range from the whole command to the bare name of a tool.
pub fn describe(call: &ToolCall, workspace: &Path) -> String {
    let named =
        call.command().filter(|_| call.kind == ToolKind::Execute).unwrap_or_else(|| call.title.clone());
    match call.kind {
        ToolKind::Edit | ToolKind::Delete | ToolKind::Read if !call.paths.is_empty() => {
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

fn keep_end(heard: &mut String, text: &str) {
    heard.push_str(text);
    if heard.len() > MAX_HEARD_BYTES {
        heard.replace_range(..heard.ceil_char_boundary(heard.len() - MAX_HEARD_BYTES / 2), "…");
    }
}
