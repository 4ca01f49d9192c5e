//! What must hold with every kind of model server. The `real` suite runs this too.

use longarm_testkit::{
    harness::{Stack, code, eventually, text, with},
    model_servers::Tap,
};
use serde_json::{Value, json};

const CONTEXT: u64 = 512;

/// A stack whose device has the model server at `url`.
pub async fn stack_with(url: &str) -> Stack {
    let stack = Stack::start().await;
    stack.device.home.run(&["device", "model-server", "add", url]).await;
    stack
}

/// Calls a tool. If that starts a task, gives the task's end.
pub async fn run(stack: &Stack, tool: &str, arguments: Value) -> Value {
    let first = stack.client.call(tool, arguments).await;
    if first["task_id"].is_string() { stack.client.finish(&first).await } else { first }
}

pub async fn completes(stack: &Stack, tool: &str, arguments: Value) -> Value {
    let ended = run(stack, tool, arguments).await;
    assert_eq!(ended["status"], "completed", "{tool}: {ended}");
    ended
}

#[track_caller]
pub fn assert_error(result: &Value, wanted: &str, words: &[&str]) {
    assert_eq!(code(result), wanted, "{result}");
    assert!(
        words.iter().all(|word| text(&result["error"]["message"]).contains(word)),
        "{words:?} in {result}"
    );
}

pub async fn reaches_phase(stack: &Stack, task: &Value, phase: &str) {
    eventually(phase, async || {
        let now = stack.client.status(task).await;
        assert!(now["status"] == "queued" || now["status"] == "running", "{now}");
        (now["phase"] == phase).then_some(())
    })
    .await;
}

/// About a token a word. The words vary, since Ollama breaks off a model that takes to repeating one.
fn filler(words: usize) -> String {
    "the old ship came in to port at dawn and we sold all of our fish "
        .split_inclusive(' ')
        .cycle()
        .take(words)
        .collect()
}

pub struct Suite {
    pub stack: Stack,
    tap: Tap,
    model: &'static str,
    session: Value,
}

impl Suite {
    /// Starts a session with a small context.
    pub async fn start(url: &str, model: &'static str) -> Self {
        let tap = Tap::before(url).await;
        let stack = stack_with(&tap.url).await;
        let setup = json!({ "model": model, "context_length": CONTEXT, "temperature": 0, "system_prompt": "Be brief." });
        let started = completes(&stack, "session_start", setup).await;
        assert_eq!(started["context"], json!({ "used": 0, "size": CONTEXT }));
        Self { stack, tap, model, session: json!({ "session_id": started["session_id"] }) }
    }

    pub async fn converse(&mut self) {
        self.several_turns_with_a_file_and_a_restart().await;
        self.a_cancelled_task_leaves_no_trace().await;
        self.overflow_is_refused().await;
        self.compaction_replaces_the_history().await;
    }

    async fn call(&self, tool: &str, arguments: Value) -> Value {
        run(&self.stack, tool, with(&self.session, arguments)).await
    }

    /// Sends a message that must be answered, with the server's own count in `context`.
    async fn send(&self, arguments: Value) -> Value {
        self.tap.take_requests();
        let arguments = with(&with(&self.session, json!({ "max_output_tokens": 12 })), arguments);
        let answer = completes(&self.stack, "session_send", arguments).await;
        assert!(!text(&answer["output"]).trim().is_empty(), "{answer}");
        assert_eq!(answer["context"]["used"], self.tap.tokens_used(), "{answer}");
        answer
    }

    async fn turn_count(&self) -> Value {
        self.call("session_get", json!({})).await["turn_count"].take()
    }

    async fn several_turns_with_a_file_and_a_restart(&mut self) {
        self.stack.device.write("notes.txt", "The harbour opens at nine. Café Zürich is closed.\n");
        let file = self.stack.device.folder.join("notes.txt");
        let first = self.send(json!({ "message": "When does the harbour open?", "files": [file] })).await;
        assert_eq!(first["context"]["size"], CONTEXT);
        let second = self.send(json!({ "message": "Tell me about harbours.", "max_output_tokens": 2 })).await;
        assert_eq!(second["cut_off"], "max_output_tokens", "{second}");
        assert!(text(&second["warning"]).contains("cut off"));

        self.stack.take_device_offline().await;
        self.stack.bring_device_online().await;
        let third = self.send(json!({ "message": "And what is closed?" })).await;
        let sent = self.tap.take_requests();
        for part in [json!("Be brief."), json!("Café Zürich is closed."), first["output"].clone()] {
            assert!(sent.contains(part.to_string().trim_matches('"')), "{part} in {sent}");
        }
        let used = [&first, &second, &third].map(|answer| answer["context"]["used"].as_u64());
        assert!(used[0] < used[1] && used[1] < used[2], "{used:?}");
        assert_eq!(self.call("session_get", json!({})).await["context"], third["context"]);
    }

    async fn a_cancelled_task_leaves_no_trace(&self) {
        let prompt = json!({ "prompt": "Now forget being brief. Write a very long story about a dragon, in ten chapters." });
        let task = self.stack.client.call("task_start", with(&self.session, prompt)).await;
        reaches_phase(&self.stack, &task, "answering").await;
        self.stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
        self.stack.client.wait_for(&task, "cancelled").await;
        self.send(json!({ "message": "Say hello." })).await;
        assert!(!self.tap.take_requests().contains("dragon"));
        assert_eq!(self.turn_count().await, 4);
    }

    async fn overflow_is_refused(&self) {
        // The first would fit if the history were dropped, as Ollama does when left to itself.
        for words in [420, 1500] {
            let refused = self.call("session_send", json!({ "message": filler(words) })).await;
            assert_error(&refused, "context_overflow", &["needs", "512", "session_compact", "reload"]);
        }
        assert_eq!(self.turn_count().await, 4);
    }

    async fn compaction_replaces_the_history(&self) {
        let used = self.call("session_get", json!({})).await["context"]["used"].as_u64().unwrap();
        let filler = filler((CONTEXT * 82 / 100 - used) as usize);
        let full = self.send(json!({ "message": format!("{filler}What is a harbour?") })).await;
        assert!(text(&full["warning"]).contains("% full"), "{full}");

        let compacted = completes(&self.stack, "session_compact", self.session.clone()).await;
        let after = self.send(json!({ "message": "Say goodbye." })).await;
        let sent = self.tap.take_requests();
        assert!(
            sent.contains(compacted["output"].to_string().trim_matches('"')) && sent.contains("Be brief.")
        );
        assert!(!sent.contains(&filler));
        assert!(after["context"]["used"].as_u64().unwrap() < CONTEXT / 2, "{after}");
        assert!(
            text(&self.call("session_get", json!({ "full": true })).await["transcript"]).contains(&filler)
        );
    }

    /// For servers that can load a model with another context.
    pub async fn reload(&self) {
        let larger = json!({ "model": self.model, "context_length": 1024 });
        let refused = run(&self.stack, "session_start", larger.clone()).await;
        assert_error(&refused, "context_overflow", &["512", "1024", "reload: true"]);

        let message = format!("{}What is a harbour?", filler(520));
        let grown = self.send(json!({ "message": message, "reload": true })).await;
        assert_eq!((&grown["reloaded"], &grown["context"]["size"]), (&json!(true), &json!(1024)), "{grown}");
        completes(&self.stack, "session_start", larger).await;

        // The session remembers the context that it grew to.
        completes(&self.stack, "unload_model", json!({ "model": self.model })).await;
        assert_eq!(self.send(json!({ "message": "Say hello." })).await["context"]["size"], 1024);
    }
}

pub async fn embeddings(stack: &Stack, model: &str) {
    let texts = ["The cat sat on the mat.", "A cat sits on a mat.", "Quarterly payroll figures"];
    let embedded = completes(stack, "embed", json!({ "model": model, "texts": texts })).await;
    let first: Vec<f64> = serde_json::from_value(embedded["similarity"][0].clone()).unwrap();
    assert!(first[0] == 1.0 && first[1] > first[2] + 0.1, "{embedded}");
    assert!(embedded["vectors"].is_null());

    let too_long = json!({ "model": model, "texts": ["Short.", filler(5000)] });
    assert_error(&run(stack, "embed", too_long).await, "context_overflow", &["texts[1]"]);
}
