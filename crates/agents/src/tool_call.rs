//! An agent's tool calls, put together from the updates that describe them piece by piece.

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use longarm_protocol::{budget, tools::PlanStep};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{
    Picture,
    acp::messages::{Block, Update},
};

const MAX_OPEN_CALLS: usize = 256;
const MAX_OPEN_BYTES: usize = 16 << 20;

/// How much is kept of the end of a call's output.
const OUTPUT_WEIGHT: usize = 24_000;

const COMMAND_NAMES: [&str; 2] = ["command", "cmd"];

/// Arguments that do not change what a command does.
const NO_OPTIONS: [&str; 2] = ["description", "timeout"];

#[derive(Clone, Debug, Default)]
pub struct ToolCall {
    pub id: String,
    pub title: String,
    pub kind: ToolKind,
    pub status: ToolStatus,
    /// Every file that it names.
    pub paths: Vec<PathBuf>,
    pub diffs: Vec<Diff>,
    /// The tool's arguments, as the agent gave them.
    pub input: Option<Box<RawValue>>,
    /// The end of what it printed or returned.
    pub output: String,
    pub exit_code: Option<i64>,
    pub pictures: Vec<Picture>,
    /// The sub-agent that made it.
    pub by: Option<String>,
    pub(crate) name: String,
    /// Its command can outlive the turn.
    has_terminal: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Search,
    Think,
    #[serde(alias = "move")]
    Edit,
    Delete,
    Execute,
    Fetch,
    SwitchMode,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Completed,
    Failed,
    #[default]
    #[serde(other)]
    Open,
}

#[derive(Clone, Debug)]
pub struct Diff {
    pub path: PathBuf,
    old: String,
    new: String,
}

impl Diff {
    pub fn unified(&self) -> String {
        let path = self.path.to_string_lossy();
        let diff = similar::TextDiff::configure()
            .timeout(Duration::from_millis(50))
            .diff_lines(&self.old, &self.new);
        diff.unified_diff().header(&path, &path).to_string()
    }
}

impl ToolCall {
    /// The command line, if its arguments have one.
    pub fn command(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Input {
            #[serde(alias = "cmd")]
            command: String,
        }
        self.arguments().map(|Input { command }| command)
    }

    /// The plan that it asks to carry out.
    pub(crate) fn plan(&self) -> String {
        #[derive(Deserialize)]
        struct Input {
            plan: String,
        }
        let shown = if self.output.is_empty() { &self.title } else { &self.output };
        self.arguments().map_or_else(|| shown.clone(), |Input { plan }| plan)
    }

    /// OpenCode tells of its plan only as a tool's arguments.
    pub(crate) fn to_do_list(&self) -> Option<Vec<PlanStep>> {
        #[derive(Deserialize)]
        struct Input {
            todos: Vec<PlanStep>,
        }
        self.arguments().map(|Input { todos }| todos)
    }

    pub(crate) fn arguments<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.input.as_ref()?.get()).ok()
    }

    /// Its arguments, less the command line if they have one, as JSON.
    pub fn other_arguments(&self) -> Option<String> {
        match self.command() {
            Some(_) => self.beside_command(&[]),
            None => self.input.as_ref().map(ToString::to_string),
        }
    }

    /// Those that can change what its command does, such as the working folder.
    pub fn command_options(&self) -> Option<String> {
        self.beside_command(&NO_OPTIONS)
    }

    /// The values stay unparsed, so that an odd one cannot hide them all.
    fn beside_command(&self, left_out: &[&str]) -> Option<String> {
        let mut rest: BTreeMap<String, &RawValue> = serde_json::from_str(self.input.as_ref()?.get()).ok()?;
        rest.retain(|name, _| !COMMAND_NAMES.iter().chain(left_out).any(|other| other == name));
        serde_json::to_string(&rest).ok().filter(|_| !rest.is_empty())
    }

    fn merge(&mut self, update: Update) {
        if let Some(title) = update.title {
            self.title = title;
        }
        self.kind = update.kind.filter(|_| self.kind != ToolKind::Delete).unwrap_or(self.kind);
        self.status = update.status.unwrap_or(self.status);
        // A request for permission can name its call with empty arguments.
        self.input = update.raw_input.filter(|input| input.get() != "{}").or(self.input.take());
        if let Some(name) = update.name.as_str() {
            self.name = name.into();
        }
        let content =
            update.content.and_then(|content| serde_json::from_str::<Vec<Block>>(content.get()).ok());
        let (shown, changes): (Vec<_>, Vec<_>) =
            content.into_iter().flatten().partition(|block| block.content.is_some());
        self.show(shown.into_iter().filter_map(|block| Some(*block.content?)).collect());
        if let Some(meta) = update.meta {
            self.has_terminal |= meta.terminal_info.is_object();
            self.exit_code = meta.terminal_exit["exit_code"].as_i64().or(self.exit_code);
            self.output += meta.terminal_output_delta["data"].as_str().unwrap_or_default();
        }
        if self.output.len() > OUTPUT_WEIGHT {
            self.output = format!("…{}", budget::tail(&self.output, OUTPUT_WEIGHT));
        }
        // Codex calls a deletion an edit, and says otherwise only here.
        if !changes.is_empty() && changes.iter().all(|block| block.meta["kind"] == "delete") {
            self.kind = ToolKind::Delete;
        }
        let diffs: Vec<_> = changes.into_iter().filter_map(diff).collect();
        let locations = update.locations.into_iter().flatten().filter_map(|location| location.path);
        self.paths.extend(locations.map(PathBuf::from).chain(diffs.iter().map(|diff| diff.path.clone())));
        self.paths.sort();
        self.paths.dedup();
        // The update that ends an edit often holds only a word of success.
        if !diffs.is_empty() {
            self.diffs = diffs;
        }
    }

    fn show(&mut self, blocks: Vec<Block>) {
        let texts: Vec<_> =
            blocks.iter().filter_map(|block| block.text.as_deref().map(without_fence)).collect();
        if !texts.is_empty() {
            self.output = texts.join("\n");
        }
        // They are shown at the call's end, which names them again.
        if self.status != ToolStatus::Open {
            self.pictures = blocks.iter().filter_map(Picture::of).collect();
        }
    }

    fn bytes(&self) -> usize {
        let paths: usize = self.paths.iter().map(|path| path.as_os_str().len() + size_of::<PathBuf>()).sum();
        let diffs: usize =
            self.diffs.iter().map(|diff| diff.old.len() + diff.new.len() + size_of::<Diff>()).sum();
        self.id.len()
            + self.title.len()
            + self.output.len()
            + paths
            + diffs
            + self.input.as_ref().map_or(0, |input| input.get().len())
    }
}

/// Claude Code's adapter dresses output as Markdown.
fn without_fence(text: &str) -> &str {
    let inner = text.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    inner.unwrap_or(text)
}

fn diff(block: Block) -> Option<Diff> {
    let path = block.path.filter(|_| block.r#type == "diff")?.into();
    Some(Diff { path, old: block.old_text.unwrap_or_default(), new: block.new_text.unwrap_or_default() })
}

/// The calls that have not ended. Past the limits the oldest are forgotten.
#[derive(Default)]
pub(crate) struct OpenCalls(VecDeque<Arc<ToolCall>>);

impl OpenCalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a call is open that a turn would wait for.
    pub fn any_in_front(&self) -> bool {
        self.0.iter().any(|call| !call.has_terminal)
    }

    /// Forgets the calls that an agent never closed, but for commands that still run.
    pub fn end_turn(&mut self) {
        self.0.retain(|call| call.has_terminal);
    }

    pub fn in_background(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .filter(|call| call.has_terminal)
            .map(|call| call.command().unwrap_or(call.title.clone()))
    }

    /// Returns the call as it now stands, and whether its title, status or arguments changed.
    pub fn apply(&mut self, update: Update, by: Option<String>) -> (Arc<ToolCall>, bool) {
        let known = self.0.iter().position(|call| call.id == update.tool_call_id);
        let mut call = known.and_then(|index| self.0.remove(index)).unwrap_or_else(|| {
            Arc::new(ToolCall { id: update.tool_call_id.clone(), by, ..ToolCall::default() })
        });
        let changed = update.title.as_ref().is_some_and(|title| *title != call.title)
            || update.status.is_some_and(|status| status != call.status)
            || update.raw_input.is_some();
        Arc::make_mut(&mut call).merge(update);
        if call.status == ToolStatus::Open {
            self.0.push_back(call.clone());
        }
        while self.0.len() > MAX_OPEN_CALLS
            || self.0.iter().map(|call| call.bytes()).sum::<usize>() > MAX_OPEN_BYTES
        {
            self.0.pop_front();
        }
        (call, changed)
    }
}
