//! A started agent, and the requests that it answers outside a turn.

use std::{collections::VecDeque, path::Path, time::Duration};

use longarm_machine::{
    process::{Launch, Tree},
    time_limit::within,
};
use longarm_protocol::{Code, Result, budget, refuse};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    Agent, Profile, Resumable, Stance,
    acp::{
        Connection, Message,
        messages::{Refusal, UpdateKind, items},
    },
    replay::Replay,
};

const MAX_PAGES: usize = 100;
const MAX_KEPT_MESSAGES: usize = 1024;

pub struct Runtime {
    pub(crate) connection: Connection,
    pub(crate) name: String,
    pub(crate) profile: &'static Profile,
    pub(crate) stance: Stance,
    pub(crate) keyring_advice: Option<&'static str>,
    /// Takes what is said while a conversation is opened, which is its past.
    pub(crate) replay: Option<Replay>,
    /// What came while a request was awaited.
    kept: VecDeque<Message>,
    hello: Value,
    patience: Patience,
}

/// How long an agent may take over each step outside a turn.
pub struct Patience {
    pub each_step: Duration,
    /// The time does not count while this is true.
    pub waits_for_person: watch::Receiver<bool>,
}

impl From<Duration> for Patience {
    fn from(each_step: Duration) -> Self {
        Self { each_step, waits_for_person: watch::channel(false).1 }
    }
}

impl Runtime {
    /// `stance` is the one that `launch` was made for.
    pub async fn start(agent: &Agent, launch: &Launch, stance: Stance, patience: Patience) -> Result<Self> {
        let (tree, pipes) = Tree::spawn(launch).await.map_err(|error| {
            Code::AgentUnavailable.because(format!(
                "The agent {} is not available: {error}. Install it on the device, or choose another.",
                agent.name
            ))
        })?;
        let mut runtime = Self {
            connection: Connection::new(agent, tree, pipes),
            name: agent.name.clone(),
            profile: agent.profile,
            stance,
            keyring_advice: agent.keyring_advice().filter(|_| stance != Stance::Trusted),
            replay: None,
            kept: VecDeque::new(),
            hello: Value::Null,
            patience,
        };
        let client = json!({ "name": "longarm", "version": env!("CARGO_PKG_VERSION") });
        // Without notices, agents send their warnings as if they had said them.
        let capabilities =
            json!({ "session": { "notices": {} }, "elicitation": { "form": {} }, "subagents": {} });
        let hello = json!({ "protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client });
        runtime.hello = runtime.demand("initialize", hello, "to start").await?;
        if runtime.hello["protocolVersion"] != 1 {
            refuse!(
                AgentUnavailable,
                "The agent {} does not speak ACP version 1. Choose another.",
                agent.name
            );
        }
        Ok(runtime)
    }

    /// Takes a path below `agentCapabilities`, such as `/promptCapabilities/image`.
    pub(crate) fn can(&self, capability: &str) -> bool {
        self.hello["agentCapabilities"].pointer(capability).is_some_and(|it| it == true || it.is_object())
    }

    pub(crate) fn can_be_steered(&self) -> bool {
        self.hello["_meta"]["steering"]["supported"] == true
    }

    /// The conversations held in `cwd`, or `None` if this agent cannot list them.
    pub async fn resumable(&mut self, cwd: &Path) -> Result<Option<Vec<Resumable>>> {
        if !self.can("/sessionCapabilities/list") {
            return Ok(None);
        }
        let brief = |text: &Value| text.as_str().map(|text| budget::brief(text, 200));
        let (mut found, mut params) = (Vec::new(), json!({ "cwd": cwd.to_string_lossy() }));
        for _ in 0..MAX_PAGES {
            let mut page = self.demand("session/list", params.clone(), "to list its conversations").await?;
            let here = items(&page["sessions"]).filter(|it| it["cwd"].as_str().map(Path::new) == Some(cwd));
            found.extend(here.filter_map(|it| {
                let id = it["sessionId"].as_str()?.to_owned();
                Some(Resumable { id, title: brief(&it["title"]), updated_at: brief(&it["updatedAt"]) })
            }));
            match page.get_mut("nextCursor").filter(|cursor| cursor.is_string()) {
                Some(cursor) => params["cursor"] = cursor.take(),
                None => break,
            }
        }
        Ok(Some(found))
    }

    pub async fn close(mut self) {
        self.connection.close().await;
    }

    /// As [`Connection::receive`].
    pub(crate) async fn receive(&mut self) -> Option<Message> {
        match self.kept.pop_front() {
            None => self.connection.receive().await,
            kept => kept,
        }
    }

    /// They are older than the answer that has just come.
    pub(crate) fn forget_kept_options(&mut self) {
        self.kept.retain(|message| {
            !matches!(message, Message::Update { update, .. } if matches!(update.session_update, UpdateKind::ConfigOptionUpdate))
        });
    }

    /// A [`Self::call`] whose refusal is a failure. `action` follows "failed".
    pub(crate) async fn demand(&mut self, method: &str, params: Value, action: &str) -> Result<Value> {
        self.call(method, params).await?.map_err(|refusal| self.explain(action, &refusal, None))
    }

    /// One request outside a turn. Nobody is there to answer what the agent asks meanwhile.
    pub(crate) async fn call(&mut self, method: &str, params: Value) -> Result<Result<Value, Refusal>> {
        let (asked, limit) = (self.connection.request(method, params), self.patience.each_step);
        let mut person = self.patience.waits_for_person.clone();
        let outcome = loop {
            let is_waiting = *person.borrow_and_update();
            tokio::select! {
                biased;
                outcome = within(limit, self.response(asked)) => if outcome.is_ok() || !is_waiting { break outcome },
                Ok(()) = person.changed() => {}
            }
        };
        match outcome {
            Ok(Some(outcome)) => return Ok(outcome),
            Ok(None) => {}
            Err(_) => self.connection.blame(format!("did not answer {method} within {limit:?}")),
        }
        Err(self.failure("Check that it runs in a terminal on the device.").await)
    }

    /// Cancel safe.
    async fn response(&mut self, asked: u64) -> Option<Result<Value, Refusal>> {
        use UpdateKind::{AvailableCommandsUpdate, ConfigOptionUpdate};
        loop {
            match (self.connection.receive().await?, &mut self.replay) {
                (Message::Response { id, outcome }, _) if id == asked => return Some(outcome),
                (Message::Request { id, wish }, _) => self.connection.respond(&id, wish.withdrawal()),
                (Message::Update { update, .. }, Some(replay))
                    if !matches!(update.session_update, AvailableCommandsUpdate | ConfigOptionUpdate) =>
                {
                    replay.hear(*update)
                }
                (Message::Oversized, Some(_)) => {}
                (message, _) if self.kept.len() < MAX_KEPT_MESSAGES => self.kept.push_back(message),
                _ => {}
            }
        }
    }
}
