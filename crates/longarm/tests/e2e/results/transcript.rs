//! Calls and their results as text, without what differs from run to run.

use std::fmt::Write;

use longarm_testkit::harness::{Client, Stack, with};
use regex::Regex;
use serde_json::{Value, json};

const VARYING: [(&str, &str); 9] = [
    (r"http://127\.0\.0\.1:\d+", "[url]"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[id]"),
    (r"\d{4}-\d\d-\d\d(T[\d:.]+Z)?", "[time]"),
    (r"(worktrees/[\w-]+-)[0-9a-f]{8}", "$1[hash]"),
    (r#"([^:] |[".])[0-9a-f]{7,40}\b"#, "$1[hash]"),
    (r#"("cursor": ?)"[^"]*[^"\d][^"]*""#, r#"$1"[cursor]""#),
    (r#"("os": )"[^"]*""#, r#"$1"[varies]""#),
    (r"\b\d+ ms\b", "[number] ms"),
    // They include the harness's polling.
    (r#"(?s)("recent_calls": )\[(\n.*?\n  )??\]"#, r#"$1"[varies]""#),
];

pub struct Transcript {
    pub client: Client,
    workspace: Value,
    /// Each value, with the name that stands for it.
    names: Vec<(String, &'static str)>,
    text: String,
}

impl Transcript {
    pub fn of(stack: &Stack) -> Self {
        let names = vec![
            (stack.device.home.path().display().to_string(), "[home]"),
            (stack.device.id.clone(), "[device]"),
            (stack.workspace_id.clone(), "[workspace]"),
            (format!("Longarm {}", env!("CARGO_PKG_VERSION")), "Longarm [version]"),
        ];
        let workspace = json!({ "workspace_id": stack.workspace_id });
        Self { client: stack.client.clone(), workspace, names, text: String::new() }
    }

    /// Records a call, and returns its structured result.
    pub async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut whole = self.client.call_whole(tool, arguments.clone()).await;
        whole.sort_all_objects();
        let result = whole["structuredContent"].take();
        writeln!(self.text, "> {tool} {arguments}\n{result:#}").unwrap();
        // The client has checked that the first block repeats the structured result.
        for block in &whole["content"].as_array().unwrap()[1..] {
            writeln!(self.text, "content: {block}").unwrap();
        }
        if let Some(meta) = whole.get("_meta") {
            writeln!(self.text, "_meta: {meta}").unwrap();
        }
        self.text.push('\n');
        result
    }

    /// The same, in the stack's workspace unless `arguments` name another.
    pub async fn here(&mut self, tool: &str, arguments: Value) -> Value {
        self.call(tool, with(&self.workspace, arguments)).await
    }

    pub async fn decide(&mut self, task: &Value, decision: &str) -> Value {
        let answer = json!({ "task_id": task["task_id"], "approval_id": task["approval"]["approval_id"], "decision": decision });
        self.call("task_approve", answer).await
    }

    #[track_caller]
    pub fn assert_is(self, snapshot: &str) {
        let mut text = self.names.iter().fold(self.text, |text, (value, name)| text.replace(value, name));
        for (pattern, name) in VARYING {
            text = Regex::new(pattern).unwrap().replace_all(&text, name).into_owned();
        }
        insta::with_settings!({ snapshot_path => "../snapshots/results", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(snapshot, text);
        });
    }
}
