//! All that an agent offers in its terminal, through Longarm, with the real agents in the sandbox.

mod background;
mod conversing;
mod desk;
mod record;
mod settings;
mod subscriptions;

use std::ops::Deref;

use longarm_testkit::{
    harness::{Device, Stack, eventually, text, with},
    scripted_model::ScriptedModel,
};
use serde_json::{Value, json};

use crate::rig::RealAgent;

/// A stack with one real agent, and its model.
struct Scene {
    stack: Stack,
    model: ScriptedModel,
}

impl Deref for Scene {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

impl Scene {
    async fn new(real: RealAgent) -> Self {
        Self::with(real, &[], |_| ()).await
    }

    async fn with(real: RealAgent, flags: &[&str], adjust: impl FnOnce(&mut Device)) -> Self {
        let model = ScriptedModel::start().await;
        Self { stack: real.stack_with(&model, true, flags, adjust).await, model }
    }

    /// The task once it ends or needs a person.
    async fn settled(&self, task: &Value) -> Value {
        let is_settled = |now: &Value| now["status"] != "queued" && now["status"] != "running";
        eventually("the task settles", async || Some(self.client.status(task).await).filter(is_settled)).await
    }

    /// Sends a message with further arguments.
    async fn tell(&self, peer: &Value, message: &str, more: Value) -> Value {
        let arguments = with(&with(peer, more), json!({ "message": message }));
        self.settled(&self.client.call("agent_send_peer", arguments).await).await
    }

    /// A turn that must complete without asking.
    async fn does(&self, peer: &Value, message: &str) -> Value {
        let turn = self.tell(peer, message, json!({})).await;
        assert_eq!(turn["status"], "completed", "{turn}");
        turn
    }

    async fn says(&self, peer: &Value, message: &str) -> String {
        text(&self.does(peer, message).await["output"])
    }

    /// Gives the turn once it ends or asks again.
    async fn answer(&self, turn: &Value, words: &str) -> Value {
        assert_eq!(turn["status"], "needs_input", "{turn}");
        let answer = json!({ "task_id": turn["task_id"], "question_id": turn["question"]["question_id"], "text": words });
        assert_eq!(self.client.call("task_input", answer).await["delivered"], "answered");
        self.settled(turn).await
    }

    /// The latest request that was part of a turn, and not for a title.
    fn last_request(&self) -> String {
        let request = self.model.requests().into_iter().rfind(|request| request.body["tools"][0].is_object());
        request.map(|request| format!("{} {}", request.path, request.body)).unwrap()
    }

    fn has(&self, file: &str) -> bool {
        self.device.folder.join(file).exists()
    }
}

/// A directive that calls a tool. Directives inside its arguments are for whoever is given those.
fn call(tool: &str, arguments: Value) -> String {
    let mut is_text = false;
    let escape = |character: char| {
        is_text ^= character == '"';
        if is_text && "[]".contains(character) {
            format!("\\u{:04x}", character as u32)
        } else {
            character.into()
        }
    };
    format!("[[call {tool} {} ]]", arguments.to_string().chars().map(escape).collect::<String>())
}

#[track_caller]
fn assert_holds(whole: &Value, part: &str) {
    assert!(whole.to_string().contains(part), "{part:?} is not in {whole}");
}

fn edit(device: &Device, file: &str, change: impl FnOnce(String) -> String) {
    let old = std::fs::read_to_string(device.home.path().join(file)).unwrap_or_default();
    device.write(&format!("../{file}"), change(old));
}

fn set_variable(device: &mut Device, name: &str, value: Option<&str>) {
    device.home.env.retain(|(known, _)| known != name);
    device.home.env.extend(value.map(|value| (name.into(), value.into())));
}
