//! A started agent, up to the point where it holds a conversation.

use std::{path::Path, time::Duration};

use longarm_machine::{
    process::{Launch, Tree},
    time_limit::within,
};
use longarm_protocol::{Code, Error, Result, budget, refuse};
use serde_json::{Value, json};

use crate::{
    Agent, Conversation, Profile, Stance,
    acp::{Connection, Message, messages::Refusal},
};

const MAX_PAGES: usize = 100;

/// Only some agents use the protocol's own code for a missing login.
const SIGNED_OUT_CODES: [i64; 2] = [-32000, 401];
const SIGNED_OUT_WORDS: [&str; 5] =
    ["authentication_error", "authentication required", "401 unauthorized", "api key", "/login"];

pub struct Runtime {
    pub(crate) connection: Connection,
    pub(crate) name: String,
    pub(crate) profile: &'static Profile,
    capabilities: Value,
    patience: Duration,
}

/// Which conversation to open, and how.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    pub cwd: &'a Path,
    /// The same that the agent was launched with.
    pub stance: Stance,
    pub model: Option<&'a str>,
    /// The agent's id of an earlier conversation. If that cannot be reopened, the error is `peer_lost`.
    pub reopen: Option<&'a str>,
}

/// A conversation in the agent's own store.
#[derive(Clone, Debug)]
pub struct Resumable {
    pub id: String,
    pub title: Option<String>,
    pub updated_at: Option<String>,
}

impl Runtime {
    /// `patience` is how long the agent may take over each step before its first turn.
    pub async fn start(agent: &Agent, launch: &Launch, patience: Duration) -> Result<Self> {
        let (tree, pipes) = Tree::spawn(launch).await.map_err(|error| {
            Code::AgentUnavailable.because(format!(
                "The agent {} is not available: {error}. Install it on the device, or choose another.",
                agent.name
            ))
        })?;
        let mut runtime = Self {
            connection: Connection::new(&agent.name, tree, pipes),
            name: agent.name.clone(),
            profile: agent.profile,
            capabilities: Value::Null,
            patience,
        };
        let client = json!({ "name": "longarm", "version": env!("CARGO_PKG_VERSION") });
        // Without notices, agents send their warnings as if they had said them.
        let capabilities = json!({ "session": { "notices": {} } });
        let hello = json!({ "protocolVersion": 1, "clientCapabilities": capabilities, "clientInfo": client });
        let mut answer =
            runtime.call("initialize", hello).await?.map_err(|no| runtime.explain("to start", &no))?;
        if answer["protocolVersion"] != 1 {
            refuse!(
                AgentUnavailable,
                "The agent {} does not speak ACP version 1. Choose another.",
                agent.name
            );
        }
        runtime.capabilities = answer["agentCapabilities"].take();
        Ok(runtime)
    }

    pub async fn open(mut self, opening: Opening<'_>) -> Result<Conversation> {
        let setup = self.profile.setup(opening.stance);
        let mut params = json!({ "cwd": opening.cwd.to_string_lossy(), "mcpServers": [] });
        if let Some(meta) = setup.meta {
            params["_meta"] = serde_json::from_str(meta).expect("a profile holds valid JSON");
        }
        let session = match opening.reopen {
            Some(id) => self.reopen(id, params).await?,
            None => self.call("session/new", params).await?.map_err(|no| self.explain("to start", &no))?,
        };
        let Some(id) = opening.reopen.or(session["sessionId"].as_str()) else {
            refuse!(
                AgentFailed,
                "The agent {} gave its conversation no id. Choose another agent.",
                self.name
            );
        };
        // Some agents fall back to their defaults on reopening, so both are set every time.
        if let Some(model) = opening.model {
            self.set_model(id, model, &session).await?;
        }
        if let Some(mode) = setup.mode {
            let answer = self.call("session/set_mode", json!({ "sessionId": id, "modeId": mode })).await?;
            answer.map_err(|no| self.explain(&format!("to enter its mode {mode}"), &no))?;
        }
        Ok(Conversation::new(self, id.to_owned()))
    }

    async fn reopen(&mut self, id: &str, mut params: Value) -> Result<Value> {
        let mend = "Start a new peer, and tell it what it needs to know.";
        let Some(method) = self.reopening_method() else {
            refuse!(PeerLost, "The agent {} has stopped, and cannot reopen conversations. {mend}", self.name);
        };
        params["sessionId"] = id.into();
        self.call(method, params).await?.map_err(|no| match self.explain("to reopen the conversation", &no) {
            error if error.code == Code::AgentAuthRequired => error,
            _ if no.to_string().contains("active_writer") => Code::Conflict.because(format!(
                "Another {} process has this conversation open. Close that one first.",
                self.name
            )),
            _ => Code::PeerLost
                .because(format!("The agent {} could not reopen the conversation: {no}. {mend}", self.name)),
        })
    }

    /// Resuming comes first, because loading replays the whole history.
    pub(crate) fn reopening_method(&self) -> Option<&'static str> {
        if self.capabilities["sessionCapabilities"]["resume"].is_object() {
            Some("session/resume")
        } else {
            (self.capabilities["loadSession"] == true).then_some("session/load")
        }
    }

    pub(crate) fn takes_images(&self) -> bool {
        self.capabilities["promptCapabilities"]["image"] == true
    }

    async fn set_model(&mut self, id: &str, wanted: &str, session: &Value) -> Result<()> {
        let option =
            items(&session["configOptions"]).find(|it| it["category"] == "model" || it["id"] == "model");
        let choices: Vec<_> = option
            .map_or(&session["models"]["availableModels"], |option| &option["options"])
            .as_array()
            .into_iter()
            .flatten()
            .flat_map(|choice| std::iter::once(choice).chain(items(&choice["options"])))
            .filter_map(|choice| {
                Some((choice["value"].as_str().or(choice["modelId"].as_str())?, &choice["name"]))
            })
            .collect();
        let named = |name: &Value| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case(wanted));
        let by_id = choices.iter().find(|(id, _)| id.eq_ignore_ascii_case(wanted));
        // Agents accept more models than they list, so one that is not listed is still tried.
        let model =
            by_id.or_else(|| choices.iter().find(|(_, name)| named(name))).map_or(wanted, |(id, _)| id);
        let answer = match option {
            Some(option) => {
                let params = json!({ "sessionId": id, "configId": option["id"], "value": model });
                self.call("session/set_config_option", params).await?
            }
            None => self.call("session/set_model", json!({ "sessionId": id, "modelId": model })).await?,
        };
        answer.map(drop).map_err(|no| {
            let ids: Vec<_> = choices.iter().map(|(id, _)| *id).collect();
            Code::InvalidArgument.because(format!(
                "The agent {} refused the model {wanted}: {no}. Leave model out, or choose from: [{}].",
                self.name,
                budget::brief(&ids.join(", "), 4000)
            ))
        })
    }

    /// The conversations held in `cwd`, latest first, or `None` if this agent cannot list them.
    pub async fn resumable(&mut self, cwd: &Path) -> Result<Option<Vec<Resumable>>> {
        if !self.capabilities["sessionCapabilities"]["list"].is_object() {
            return Ok(None);
        }
        let brief = |text: &Value| text.as_str().map(|text| budget::brief(text, 200));
        let (mut found, mut params) = (Vec::new(), json!({ "cwd": cwd.to_string_lossy() }));
        for _ in 0..MAX_PAGES {
            let page = self.call("session/list", params.clone()).await?;
            let mut page = page.map_err(|no| self.explain("to list its conversations", &no))?;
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
        found.sort_by(|a, b| b.updated_at.cmp(&a.updated_at));
        Ok(Some(found))
    }

    pub async fn close(mut self) {
        self.connection.close().await;
    }

    /// One request outside a turn. What else the agent says meanwhile, replayed history included, is dropped.
    async fn call(&mut self, method: &str, params: Value) -> Result<Result<Value, Refusal>> {
        let asked = self.connection.request(method, params);
        let response = async {
            loop {
                match self.connection.receive().await? {
                    Message::Response { id, outcome } if id == asked => return Some(outcome),
                    Message::Permission { id, .. } => self.connection.choose(&id, None),
                    _ => {}
                }
            }
        };
        match within(self.patience, response).await {
            Ok(Some(outcome)) => {
                return Ok(outcome.map(|raw| serde_json::from_str(raw.get()).unwrap_or_default()));
            }
            Ok(None) => {}
            Err(_) => self.connection.blame(format!("did not answer {method} within {:?}", self.patience)),
        }
        Err(self.connection.failure("Check that it runs in a terminal on the device.").await)
    }

    /// `action` follows "failed".
    pub(crate) fn explain(&self, action: &str, refusal: &Refusal) -> Error {
        let (name, said) = (&self.name, refusal.to_string());
        let lower = said.to_lowercase();
        if !SIGNED_OUT_CODES.contains(&refusal.code) && !SIGNED_OUT_WORDS.iter().any(|it| lower.contains(it))
        {
            return Code::AgentFailed.because(format!("The agent {name} failed {action}: {said}"));
        }
        let mend = match self.profile.login_command {
            "" => "Sign in to it".to_owned(),
            command => format!("Run `{command}`"),
        };
        Code::AgentAuthRequired.because(format!(
            "The agent {name} is not signed in. {mend} in a terminal on the device, then try again. It said: {said}"
        ))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
