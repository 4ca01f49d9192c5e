//! An ACP agent that does what its prompt says: see [`script`]. A prompt with no directive is echoed at once.
//!
//! | Flag | Effect |
//! |---|---|
//! | `--state DIR` | Keeps conversations there. Without it they cannot be reloaded or listed. |
//! | `--signed-out` | Refuses every prompt for want of a login. |
//! | `--hang-at-start` | Never answers. |
//! | `--crash-at-start` | Exits with a line on stderr. |

mod script;
mod store;
mod wire;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::script::{Session, Turn};
use crate::store::Store;
use crate::wire::Inbox;

const MODELS: [&str; 2] = ["small", "large"];

type Answer = Result<Value, (i64, String)>;

struct Agent {
    store: Option<Store>,
    signed_out: bool,
    sessions: HashMap<String, Session>,
    inbox: Arc<Inbox>,
}

fn main() {
    let mut agent = Agent { store: None, signed_out: false, sessions: HashMap::new(), inbox: Arc::default() };
    let mut flags = std::env::args().skip(1);
    while let Some(flag) = flags.next() {
        match flag.as_str() {
            "--state" => agent.store = flags.next().map(|folder| Store(PathBuf::from(folder))),
            "--signed-out" => agent.signed_out = true,
            "--hang-at-start" => {
                eprintln!("scripted-agent: waiting for ever");
                std::thread::sleep(std::time::Duration::MAX);
            }
            "--crash-at-start" => script::crash(),
            unknown => panic!("unknown flag {unknown}"),
        }
    }
    for line in std::io::stdin().lines().map_while(Result::ok) {
        agent.handle(serde_json::from_str(&line).expect("the client sends JSON"));
    }
}

impl Agent {
    fn handle(&mut self, message: Value) {
        let (id, params) = (&message["id"], &message["params"]);
        let answer = match message["method"].as_str() {
            None => return self.inbox.answer(message["result"].clone()),
            Some("session/cancel") => return self.inbox.cancel(),
            Some("session/prompt") => match self.prompt(id, params) {
                Ok(()) => return,
                Err(error) => Err(error),
            },
            Some("initialize") => Ok(self.capabilities()),
            Some("session/new") => Ok(self.open(uuid::Uuid::new_v4().to_string(), Vec::new(), params)),
            Some("session/load") => self.load(params),
            Some("session/list") => Ok(json!({ "sessions": self.store.as_ref().map(Store::list) })),
            Some("session/set_config_option") => self.choose_model(params),
            Some("session/set_mode") => session(&mut self.sessions, params).map(|session| {
                session.mode = params["modeId"].clone();
                json!({})
            }),
            Some(other) => Err((-32601, format!("no method {other}"))),
        };
        wire::send(&wire::response(id, answer));
    }

    fn capabilities(&self) -> Value {
        let lasting = self.store.is_some();
        json!({ "protocolVersion": 1, "agentCapabilities": {
            "loadSession": lasting,
            "promptCapabilities": { "image": true },
            "sessionCapabilities": if lasting { json!({ "list": {} }) } else { json!({}) },
        } })
    }

    fn open(&mut self, id: String, prompts: Vec<String>, params: &Value) -> Value {
        let cwd = PathBuf::from(params["cwd"].as_str().unwrap_or_default());
        let options = MODELS.map(|model| json!({ "value": model, "name": model }));
        let answer = json!({ "sessionId": id, "configOptions": [
            { "id": "model", "category": "model", "type": "select", "currentValue": MODELS[0], "options": options },
        ] });
        self.sessions.insert(id.clone(), Session { id, cwd, model: MODELS[0], mode: Value::Null, prompts });
        answer
    }

    fn load(&mut self, params: &Value) -> Answer {
        let id = params["sessionId"].as_str().unwrap_or_default();
        let prompts = self.store.as_ref().and_then(|store| store.prompts(id));
        let prompts = prompts.ok_or((-32002, format!("no conversation {id}")))?;
        for prompt in &prompts {
            wire::send(&wire::chunk(id, "user_message_chunk", prompt));
            wire::send(&wire::chunk(id, "agent_message_chunk", "REPLAYED"));
        }
        Ok(self.open(id.to_owned(), prompts, params))
    }

    fn choose_model(&mut self, params: &Value) -> Answer {
        let model = MODELS.into_iter().find(|model| params["value"] == *model);
        session(&mut self.sessions, params)?.model = model.ok_or((-32602, "no such model".to_owned()))?;
        Ok(json!({ "configOptions": [] }))
    }

    fn prompt(&mut self, id: &Value, params: &Value) -> Result<(), (i64, String)> {
        if self.signed_out {
            return Err((-32000, "Authentication required".to_owned()));
        }
        let session = session(&mut self.sessions, params)?;
        let text = params["prompt"][0]["text"].as_str().unwrap_or_default();
        if let Some(store) = &self.store {
            store.record(session, text);
        }
        if text.contains("[[") {
            self.inbox.reset();
            let turn = Turn::new(session.clone(), params["prompt"].clone(), self.inbox.clone());
            let (id, script) = (id.clone(), text.to_owned());
            std::thread::spawn(move || wire::send(&wire::response(&id, turn.run(&script))));
        } else {
            let echo = wire::chunk(&session.id, "agent_message_chunk", text);
            wire::send(&format!(
                "{echo}{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{\"stopReason\":\"end_turn\"}}}}\n"
            ));
        }
        session.remember(text);
        Ok(())
    }
}

fn session<'a>(
    sessions: &'a mut HashMap<String, Session>,
    params: &Value,
) -> Result<&'a mut Session, (i64, String)> {
    let id = params["sessionId"].as_str().unwrap_or_default();
    sessions.get_mut(id).ok_or_else(|| (-32002, format!("no conversation {id}")))
}
