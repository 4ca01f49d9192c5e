//! An MCP client that checks, on every call, what must hold for every result.

use serde_json::{Value, json};

use super::{PATIENCE, eventually, with};

#[derive(Clone)]
pub struct Client {
    /// The MCP URL.
    pub url: String,
    pub token: String,
    http: reqwest::Client,
    meta: Value,
}

/// A JSON string as a `String`.
#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

/// The error code of a result that must have one.
#[track_caller]
pub fn code(result: &Value) -> &str {
    result["error"]["code"].as_str().unwrap_or_else(|| panic!("no error in {result}"))
}

impl Client {
    pub fn new(gateway_url: &str, token: &str) -> Self {
        // Gateways get killed, so no connection is kept.
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .pool_max_idle_per_host(0)
            .timeout(PATIENCE);
        Self {
            url: format!("{gateway_url}/mcp"),
            token: token.into(),
            http: http.build().unwrap(),
            meta: json!({}),
        }
    }

    /// The same token, calling from one of ChatGPT's conversations.
    pub fn in_chat(&self, conversation: &str) -> Self {
        Self { meta: json!({ "openai/session": conversation }), ..self.clone() }
    }

    /// A JSON-RPC request, for the test to add headers to and send.
    pub fn request(&self, method: &str, params: Value) -> reqwest::RequestBuilder {
        let body = json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params });
        self.http.post(&self.url).bearer_auth(&self.token).json(&body)
    }

    /// The whole JSON-RPC answer.
    pub async fn rpc(&self, method: &str, params: Value) -> Value {
        let response = self.request(method, params).send().await.unwrap();
        assert!(
            response.status().is_success(),
            "{method}: {} {}",
            response.status(),
            response.text().await.unwrap()
        );
        response.json().await.unwrap()
    }

    /// The tool's whole result, with its content blocks.
    pub async fn call_whole(&self, tool: &str, arguments: Value) -> Value {
        let mut answer =
            self.rpc("tools/call", json!({ "name": tool, "arguments": arguments, "_meta": self.meta })).await;
        assert!(answer["result"].is_object(), "{tool}: {answer}");
        let result = answer["result"].take();
        let (structured, block) = (&result["structuredContent"], &result["content"][0]);
        assert_eq!(&serde_json::from_str::<Value>(block["text"].as_str().unwrap()).unwrap(), structured);
        assert_eq!(result["isError"] == true, structured["error"].is_object(), "{result}");
        let size = structured.to_string().len() + block.to_string().len();
        assert!(size < 29_900, "{tool} gave {size} bytes");
        result
    }

    /// The tool's structured result.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.call_whole(tool, arguments).await["structuredContent"].take()
    }

    /// The task as it stands now.
    pub async fn status(&self, task: &Value) -> Value {
        assert!(task["task_id"].is_string(), "no task: {task}");
        self.call("task_status", json!({ "task_id": task["task_id"], "wait_seconds": 0 })).await
    }

    /// Waits until the task has this status. Fails if it ends with another.
    pub async fn wait_for(&self, task: &Value, status: &str) -> Value {
        eventually(&format!("the task is {status}"), async || {
            let now = self.status(task).await;
            assert!(now["status"] == status || !has_ended(&now), "expected {status}: {now}");
            (now["status"] == status).then_some(now)
        })
        .await
    }

    /// Waits for the task's end. Gives its last result, with all of its output in `output`.
    pub async fn finish(&self, task: &Value) -> Value {
        let mut page =
            eventually("the task ends", async || Some(self.status(task).await).filter(has_ended)).await;
        let mut output = text(&page["output"]);
        while page["more"] == true {
            page = self
                .call("task_status", json!({ "task_id": task["task_id"], "cursor": page["cursor"] }))
                .await;
            output += page["output"].as_str().unwrap();
        }
        with(&page, json!({ "output": output }))
    }

    /// [`Self::finish`], for a task that must complete without asking anyone.
    pub async fn completed(&self, task: &Value) -> Value {
        eventually("the task ends", async || {
            let now = self.status(task).await;
            assert_ne!(now["status"], "needs_approval", "{now}");
            has_ended(&now).then_some(())
        })
        .await;
        let ended = self.finish(task).await;
        assert_eq!(ended["status"], "completed", "{ended}");
        ended
    }

    /// The first page of the account's tasks, newest first. `filters` are arguments of `task_status`.
    pub async fn tasks(&self, filters: Value) -> Vec<Value> {
        let listed = self.call("task_status", filters).await;
        listed["tasks"].as_array().unwrap_or_else(|| panic!("no tasks in {listed}")).clone()
    }

    /// Waits for the task to need approval, answers, and returns the task as `task_approve` does.
    pub async fn decide(&self, task: &Value, decision: &str) -> Value {
        let approval = &self.wait_for(task, "needs_approval").await["approval"];
        self.call("task_approve", json!({ "task_id": task["task_id"], "approval_id": approval["approval_id"], "decision": decision })).await
    }

    /// The device's entry in `list_devices`, or null.
    pub async fn device(&self, id: &str) -> Value {
        let listed = self.call("list_devices", json!({})).await;
        listed["devices"]
            .as_array()
            .unwrap()
            .iter()
            .find(|device| device["device_id"] == id)
            .cloned()
            .unwrap_or_default()
    }

    pub async fn wait_until_online(&self, id: &str) -> Value {
        eventually("the device is online", async || {
            Some(self.device(id).await).filter(|device| device["online"] == true)
        })
        .await
    }
}

fn has_ended(task: &Value) -> bool {
    !matches!(task["status"].as_str(), Some("queued" | "running" | "needs_approval" | "needs_input"))
}
