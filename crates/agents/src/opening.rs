//! Opening a conversation, new or old, and lending it back to the agent's other processes.

use std::path::Path;

use longarm_protocol::{Code, Result, refuse, tools::EarlierTurn};
use serde_json::{Value, json};

use crate::{Conversation, Runtime, acp::tool_server, knobs::Knobs, replay::Replay};

const MEND: &str = "Start a new peer, and tell it what it needs to know.";

/// Which conversation to open, and how.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    pub cwd: &'a Path,
    /// The agent's id of an earlier conversation. If that cannot be reopened, the error is `peer_lost`.
    pub reopen: Option<&'a str>,
    /// Have it replay that conversation, for [`Conversation::take_earlier_turns`].
    pub wants_history: bool,
    pub is_planning: bool,
    /// Give it a tool with which to ask for that, if it can take one.
    pub may_leave_sandbox: bool,
}

impl<'a> Opening<'a> {
    pub fn new(cwd: &'a Path) -> Self {
        Self { cwd, reopen: None, wants_history: false, is_planning: false, may_leave_sandbox: false }
    }
}

/// What the agent is told each time, since some fall back to their defaults on reopening.
pub(crate) struct Terms {
    params: Value,
    mode: Option<&'static str>,
}

impl Terms {
    pub fn folder(&self) -> &str {
        self.params["cwd"].as_str().unwrap_or_default()
    }
}

impl Runtime {
    pub async fn open(self, opening: Opening<'_>) -> Result<Conversation> {
        let setups = self.profile.setups(self.stance);
        let servers =
            (opening.may_leave_sandbox && self.can("/mcpCapabilities/acp")).then(tool_server::entry);
        let mut params =
            json!({ "cwd": opening.cwd.to_string_lossy(), "mcpServers": Vec::from_iter(servers) });
        for meta in setups.iter().filter_map(|setup| setup.meta) {
            json_patch::merge(
                &mut params["_meta"],
                &serde_json::from_str(meta).expect("a profile holds valid JSON"),
            );
        }
        let planning = self.profile.planning_mode.filter(|_| opening.is_planning);
        let terms = Terms { params, mode: planning.or(setups.iter().find_map(|setup| setup.mode)) };
        let mut conversation = Conversation::new(self, opening.reopen.unwrap_or_default().to_owned(), terms);
        conversation.earlier_turns = conversation.attach(opening.wants_history).await?;
        Ok(conversation)
    }

    /// Loading replays the whole history, and resuming does not.
    pub(crate) fn reopening_method(&self, wants_history: bool) -> Option<&'static str> {
        let load = self.can("/loadSession").then_some("session/load");
        let resume = self.can("/sessionCapabilities/resume").then_some("session/resume");
        if wants_history { load.or(resume) } else { resume.or(load) }
    }

    async fn reopen(&mut self, id: &str, mut params: Value, wants_history: bool) -> Result<Value> {
        let Some(method) = self.reopening_method(wants_history) else {
            refuse!(PeerLost, "The agent {} has stopped, and cannot reopen conversations. {MEND}", self.name);
        };
        params["sessionId"] = id.into();
        let name = self.name.clone();
        self.call(method, params).await?.map_err(|no| {
            match self.explain("to reopen the conversation", &no, None) {
                error if error.code == Code::AgentAuthRequired => error,
                _ if no.to_string().contains("active_writer") => Code::Conflict.because(format!(
                    "Another {name} process has this conversation open. Close that one first."
                )),
                _ => Code::PeerLost
                    .because(format!("The agent {name} could not reopen the conversation: {no}. {MEND}")),
            }
        })
    }
}

impl Conversation {
    pub fn take_earlier_turns(&mut self) -> Vec<EarlierTurn> {
        std::mem::take(&mut self.earlier_turns)
    }

    /// Whether a terminal would be refused this conversation.
    pub fn holds_lock(&self) -> bool {
        self.runtime.profile.locks.is_some()
            && !self.is_released
            && self.runtime.can("/sessionCapabilities/close")
    }

    /// Lets go of a conversation that has had a turn, and keeps the process for [`Self::take_back`].
    pub async fn release(&mut self) -> Result<()> {
        self.is_released = true;
        self.runtime
            .demand("session/close", json!({ "sessionId": self.id }), "to close the conversation")
            .await
            .map(drop)
    }

    pub async fn take_back(&mut self) -> Result<()> {
        if self.is_released {
            self.attach(false).await?;
            self.is_released = false;
        }
        Ok(())
    }

    async fn attach(&mut self, wants_history: bool) -> Result<Vec<EarlierTurn>> {
        let (runtime, params) = (&mut self.runtime, self.terms.params.clone());
        runtime.replay = Some(Replay::default());
        let mut session = match self.id.as_str() {
            "" => runtime.demand("session/new", params, "to start").await?,
            id => runtime.reopen(id, params, wants_history).await?,
        };
        if self.id.is_empty() {
            let Some(id) = session["sessionId"].as_str().filter(|id| !id.is_empty()) else {
                refuse!(
                    AgentFailed,
                    "The agent {} gave its conversation no id. Choose another agent.",
                    runtime.name
                );
            };
            self.id = id.into();
        }
        self.listener.knobs = Knobs::of(&mut session);
        if let Some(mode) = self.terms.mode {
            let params = json!({ "sessionId": self.id, "modeId": mode });
            runtime.demand("session/set_mode", params, &format!("to enter its mode {mode}")).await?;
        }
        let replay = runtime.replay.take().filter(|_| wants_history);
        Ok(replay.map(Replay::into_turns).unwrap_or_default())
    }
}
