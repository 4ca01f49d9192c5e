//! Turns an agent's messages into events, and keeps track of how it stands, in turns and between them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use longarm_protocol::budget;
use serde_json::{Value, value::RawValue};
use tokio_util::sync::CancellationToken;

use crate::{
    Ask, Event, Form, Picture, Request, ToolCall, ToolKind, ToolStatus,
    acp::{
        Wish,
        messages::{Block, Update, UpdateKind, items},
    },
    knobs::Knobs,
    meter::Meter,
    tool_call::OpenCalls,
};

const MAX_SUBAGENTS: usize = 1024;
const SUBAGENT_WEIGHT: usize = 16_000;

/// Claude Code's tool for going on later, and the longest that it waits.
const WAKE_UP_TOOL: &str = "ScheduleWakeup";
const LONGEST_WAKE_UP: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(crate) struct Listener {
    pub calls: OpenCalls,
    pub knobs: Knobs,
    pub meter: Meter,
    /// The names of its slash commands, once it has given them.
    pub commands: Option<Vec<String>>,
    pub answering_model: Option<String>,
    /// `None` for an agent that does not say.
    pub is_working: Option<bool>,
    pub wakes_at: Option<Instant>,
    /// Codex tells of a failed turn only in words, and by a mark.
    pub is_marked_failed: bool,
    pub ran_a_command: bool,
    pub speech: Speech,
    pub unanswered: Vec<Unanswered>,
    background: Vec<String>,
    /// By their own session ids.
    subagents: HashMap<String, Subagent>,
}

pub(crate) struct Unanswered {
    pub id: Box<RawValue>,
    pub withdrawn: CancellationToken,
    pub withdrawal: Value,
    /// A form can stay open after the turn that sent it.
    pub is_form: bool,
}

#[derive(Default)]
struct Subagent {
    title: Option<String>,
    is_running: bool,
    said: String,
    speech: Speech,
}

/// Keeps an agent's separate messages from running into one another.
#[derive(Default)]
pub(crate) struct Speech {
    message_id: Option<String>,
    mid_line: bool,
    pub interrupted: bool,
}

impl Listener {
    pub fn has_running_subagents(&self) -> bool {
        self.subagents.values().any(|subagent| subagent.is_running)
    }

    /// The commands that it has left running.
    pub fn background(&self) -> Vec<String> {
        self.background.iter().cloned().chain(self.calls.in_background()).collect()
    }

    pub fn own_update(&mut self, update: Update) -> Option<Event> {
        match update.session_update {
            UpdateKind::AgentMessageChunk => {
                let block: Block = serde_json::from_str(update.content?.get()).ok()?;
                if let Some(picture @ Picture::Bytes { .. }) = Picture::of(&block) {
                    return Some(Event::Picture(picture));
                }
                let text =
                    block.text.or(block.uri).unwrap_or_else(|| format!("[{} not shown]", block.r#type));
                (!text.is_empty()).then(|| Event::Text(self.speech.go_on(update.message_id, text)))
            }
            UpdateKind::ToolCall | UpdateKind::ToolCallUpdate => {
                self.speech.interrupted |= matches!(update.session_update, UpdateKind::ToolCall);
                let call = self.changed_call(update, None)?;
                if call.status == ToolStatus::Completed && call.name == WAKE_UP_TOOL {
                    let delay = call.arguments::<Value>().and_then(|input| input["delaySeconds"].as_u64());
                    let delay = delay.map_or(LONGEST_WAKE_UP, Duration::from_secs).min(LONGEST_WAKE_UP);
                    self.wakes_at = Some(Instant::now() + delay);
                }
                Some(call.to_do_list().map_or(Event::Tool(call), Event::Plan))
            }
            UpdateKind::Plan => serde_json::from_value(update.entries).ok().map(Event::Plan),
            UpdateKind::UsageUpdate => {
                self.meter.count_cost(&update.cost);
                self.note_model(&update.meta.unwrap_or_default().model);
                Some(Event::Context { used: update.used?, size: update.size? })
            }
            UpdateKind::Notice => Some(Event::Notice(match update.description.as_str() {
                Some(description) => format!("{}: {description}", update.title?),
                None => update.title?,
            })),
            UpdateKind::SessionInfoUpdate => self.codex_news(&update.meta?.codex),
            UpdateKind::AvailableCommandsUpdate => {
                let names = items(&update.available_commands).filter_map(|command| command["name"].as_str());
                self.commands = Some(names.map(str::to_owned).collect());
                None
            }
            UpdateKind::ConfigOptionUpdate => {
                self.knobs.update(update.config_options);
                None
            }
            UpdateKind::SubagentUpdate => self.subagent_changed(update),
            UpdateKind::UserMessageChunk | UpdateKind::Other => None,
        }
    }

    /// For an update under another session's id.
    pub fn subagents_update(&mut self, session: &str, update: Update) -> Option<Event> {
        let subagent = self.subagents.get_mut(session)?;
        match update.session_update {
            UpdateKind::AgentMessageChunk => {
                let block: Block = serde_json::from_str(update.content?.get()).ok()?;
                subagent.said += &subagent.speech.go_on(update.message_id, block.text?);
                if subagent.said.len() > SUBAGENT_WEIGHT {
                    subagent.said = format!("…{}", budget::tail(&subagent.said, SUBAGENT_WEIGHT));
                }
                None
            }
            UpdateKind::ToolCall | UpdateKind::ToolCallUpdate => {
                let by = subagent.name();
                self.changed_call(update, Some(by)).map(Event::Tool)
            }
            UpdateKind::SubagentUpdate => self.subagent_changed(update),
            _ => None,
        }
    }

    pub fn request(&mut self, id: Box<RawValue>, wish: Wish) -> Event {
        let (withdrawn, is_form) = (CancellationToken::new(), matches!(wish, Wish::Form(_)));
        self.unanswered.push(Unanswered {
            id: id.clone(),
            withdrawn: withdrawn.clone(),
            withdrawal: wish.withdrawal(),
            is_form,
        });
        let (ask, options) = match wish {
            Wish::Permission(request) => {
                let (call, _) = self.track(request.tool_call, None);
                let ask = if call.kind == ToolKind::SwitchMode {
                    Ask::Plan(call.plan())
                } else {
                    Ask::Permission(call)
                };
                (ask, request.options)
            }
            Wish::Form(params) => (Ask::Form(Form::read(&params)), Vec::new()),
            Wish::RunOutside(line) => (Ask::RunOutside(line), Vec::new()),
        };
        Event::Request(Request { ask, withdrawn, id, options })
    }

    pub fn news(&mut self, method: &str, params: &Value) -> Option<Event> {
        let message = &params["message"];
        match (method, message["subtype"].as_str()) {
            ("quota/status_update", _) => self.meter.note_limits(params),
            ("_claude/sdkMessage", Some("session_state_changed")) => {
                return self.set_working(message["state"] != "idle");
            }
            ("_claude/sdkMessage", Some("background_tasks_changed")) => {
                let described = items(&message["tasks"]).filter_map(|task| task["description"].as_str());
                self.background = described.map(str::to_owned).collect();
            }
            _ => {}
        }
        None
    }

    pub fn prompt_ended(&mut self, result: &Value) {
        self.meter.count_tokens(&result["usage"]);
        // Claude Code has named its model by now, and lists here those of its side requests too.
        if self.answering_model.is_none() {
            self.note_model(&result["_meta"]["quota"]["model_usage"][0]["model"]);
        }
    }

    fn note_model(&mut self, name: &Value) {
        // Claude Code's own messages come from "<synthetic>".
        if let Some(name) = name.as_str().filter(|name| !name.is_empty() && !name.starts_with('<')) {
            self.answering_model = Some(name.into());
        }
    }

    fn codex_news(&mut self, news: &Value) -> Option<Event> {
        if news["error"]["willRetry"] == true {
            let said =
                ["message", "additionalDetails"].into_iter().filter_map(|name| news["error"][name].as_str());
            return Some(Event::Retrying(Vec::from_iter(said).join(": ")));
        }
        let status = news["threadStatus"]["type"].as_str()?;
        self.is_marked_failed |= status == "systemError";
        self.set_working(status == "active")
    }

    fn set_working(&mut self, is_working: bool) -> Option<Event> {
        (self.is_working.replace(is_working) != Some(true) && is_working).then_some(Event::Began)
    }

    fn subagent_changed(&mut self, update: Update) -> Option<Event> {
        if self.subagents.len() >= MAX_SUBAGENTS {
            self.subagents.retain(|_, subagent| subagent.is_running);
        }
        let subagent = self.subagents.entry(update.session_id.as_str()?.to_owned()).or_default();
        subagent.title = update.title.or(subagent.title.take());
        let is_running = matches!(update.state["state"].as_str()?, "running" | "requires_action");
        match (std::mem::replace(&mut subagent.is_running, is_running), is_running) {
            (false, true) => Some(Event::Began),
            (true, false) => {
                subagent.speech = Speech::default();
                Some(Event::SubagentEnded {
                    title: subagent.name(),
                    said: std::mem::take(&mut subagent.said),
                })
            }
            _ => None,
        }
    }

    fn changed_call(&mut self, update: Update, by: Option<String>) -> Option<Arc<ToolCall>> {
        let (call, has_changed) = self.track(update, by);
        has_changed.then_some(call)
    }

    fn track(&mut self, update: Update, by: Option<String>) -> (Arc<ToolCall>, bool) {
        self.ran_a_command |= update.kind == Some(ToolKind::Execute);
        self.calls.apply(update, by)
    }
}

impl Subagent {
    fn name(&self) -> String {
        self.title
            .as_ref()
            .map_or("Sub-agent".into(), |title| format!("Sub-agent “{}”", budget::brief(title, 100)))
    }
}

impl Speech {
    fn go_on(&mut self, message_id: Option<String>, mut text: String) -> String {
        if self.mid_line && (self.interrupted || message_id != self.message_id) {
            text.insert_str(0, "\n\n");
        }
        *self = Self { message_id, mid_line: !text.ends_with('\n'), interrupted: false };
        text
    }
}
