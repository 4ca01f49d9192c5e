//! An agent's tool calls, put together from the updates that describe them piece by piece.

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::acp::messages::{Block, Update};

const MAX_OPEN_CALLS: usize = 256;
const MAX_OPEN_BYTES: usize = 16 << 20;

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
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Search,
    Think,
    #[serde(alias = "delete", alias = "move")]
    Edit,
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
        serde_json::from_str::<Input>(self.input.as_ref()?.get()).ok().map(|input| input.command)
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
        self.kind = update.kind.unwrap_or(self.kind);
        self.status = update.status.unwrap_or(self.status);
        self.input = update.raw_input.or(self.input.take());
        let content =
            update.content.and_then(|content| serde_json::from_str::<Vec<Block>>(content.get()).ok());
        let diffs: Vec<_> = content.into_iter().flatten().filter_map(diff).collect();
        let locations = update.locations.into_iter().flatten().filter_map(|location| location.path);
        self.paths.extend(locations.map(PathBuf::from).chain(diffs.iter().map(|diff| diff.path.clone())));
        self.paths.sort();
        self.paths.dedup();
        // The update that ends an edit often holds only a word of success.
        if !diffs.is_empty() {
            self.diffs = diffs;
        }
    }

    fn bytes(&self) -> usize {
        let paths: usize = self.paths.iter().map(|path| path.as_os_str().len() + size_of::<PathBuf>()).sum();
        let diffs: usize =
            self.diffs.iter().map(|diff| diff.old.len() + diff.new.len() + size_of::<Diff>()).sum();
        self.id.len()
            + self.title.len()
            + paths
            + diffs
            + self.input.as_ref().map_or(0, |input| input.get().len())
    }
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

    /// Returns the call as it now stands, and whether its title, status or arguments changed.
    pub fn apply(&mut self, update: Update) -> (Arc<ToolCall>, bool) {
        let known = self.0.iter().position(|call| call.id == update.tool_call_id);
        let mut call = known
            .and_then(|index| self.0.remove(index))
            .unwrap_or_else(|| Arc::new(ToolCall { id: update.tool_call_id.clone(), ..ToolCall::default() }));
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
