//! Runs the real binary, as gateway and as daemon, on real PostgreSQL.

mod app;
mod browser;
mod client;
mod console;
mod database;
mod device;
mod gateway;
mod nats;
mod previews;
mod program;

use std::time::{Duration, Instant};

pub use app::{App, json_answer, query_of};
pub use browser::{Browser, Page};
pub use client::{Client, code, text};
pub use console::LivePage;
pub use database::Database;
pub use device::{Device, is_sandbox_run};
pub use gateway::{ACCOUNT, Gateway, PASSWORD, free_port};
pub use nats::Nats;
pub use program::{Home, Outcome, Process, binary, is_alive};
pub use rustix::process::Signal;
use serde_json::{Value, json};

/// Long enough for a machine that is busy with something else.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Enough of an image to be taken for one.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

/// One black pixel, padded to `size` bytes.
pub fn png_of(size: usize) -> Vec<u8> {
    let mut bytes = PNG.to_vec();
    bytes.extend(b"\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9bU");
    bytes.extend(b"\0\0\0\x0aIDATx\x9cc\x60\0\0\0\x02\0\x01H\xaf\xa4q\0\0\0\0IEND\xaeB\x60\x82");
    bytes.resize(size, 7);
    bytes
}

/// Polls until `check` gives something.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(10));
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(160));
    }
}

/// Polls until `check` holds.
pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually(what, async || check().await.then_some(())).await;
}

/// `base` with the fields of `more` added or replaced.
pub fn with(base: &Value, more: Value) -> Value {
    let mut merged = base.as_object().expect("an object").clone();
    merged.extend(more.as_object().expect("an object").clone());
    merged.into()
}

/// Asserts that `result` has the fields of `expected`, whatever else it has.
#[track_caller]
pub fn assert_has(result: &Value, expected: Value) {
    for (name, value) in expected.as_object().expect("an object") {
        assert_eq!(&result[name], value, "{name} in {result}");
    }
}

/// A shell command that waits for the file `go` beside the device's folder, which [`Stack::go`] makes.
pub const UNTIL_GO: &str = "until [ -e ../signals/go ]; do sleep 0.05; done";

/// A gateway, one account, and one online device with the scripted agent and a folder allowed at `ask`.
pub struct Stack {
    /// Has every scope.
    pub client: Client,
    pub device: Device,
    pub workspace_id: String,
    pub gateway: Gateway,
}

impl Stack {
    pub async fn start() -> Self {
        Self::with_flags(&[]).await
    }

    /// Commands run unasked: in the sandbox if this run has one, and else at `full`.
    pub async fn unasking() -> Self {
        let stack = Self::start().await;
        stack.stop_asking().await;
        stack
    }

    pub async fn stop_asking(&self) {
        if !is_sandbox_run() {
            self.allow("full").await;
        }
    }

    /// In any run, a person approves each command.
    pub async fn without_sandbox() -> Self {
        Self::without_sandbox_with(&[]).await
    }

    pub async fn without_sandbox_with(flags: &[&str]) -> Self {
        let gateway = Gateway::start(flags).await;
        let mut device = Device::pair(&gateway, "Home PC").await;
        device.forgo_sandbox();
        Self::around(gateway, device).await
    }

    /// `flags` are for `serve`. Not every machine has a sandbox, so the daemon has one only if [`is_sandbox_run`].
    pub async fn with_flags(flags: &[&str]) -> Self {
        let gateway = Gateway::start(flags).await;
        let device = Device::pair(&gateway, "Home PC").await;
        Self::around(gateway, device).await
    }

    /// Starts `device`, which is paired with `gateway` and set up as the test needs.
    pub async fn around(gateway: Gateway, mut device: Device) -> Self {
        let client =
            gateway.client_with(ACCOUNT, "agents,read,write,shell,mcp,models,model-admin,approve").await;
        device.start();
        let listed = client.wait_until_online(&device.id).await;
        Self { workspace_id: text(&listed["workspaces"][0]["workspace_id"]), client, device, gateway }
    }

    /// Calls a tool in the workspace.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        self.client.call(tool, with(&json!({ "workspace_id": self.workspace_id }), arguments)).await
    }

    /// Calls a tool in the workspace, and returns as soon as its task is stored.
    pub async fn store(&self, tool: &str, arguments: Value) -> Value {
        let task = self.call(tool, with(&arguments, json!({ "wait_seconds": 0 }))).await;
        assert!(task["task_id"].is_string(), "{tool}: {task}");
        task
    }

    /// Lets [`UNTIL_GO`] and the directive `[[wait ../signals/go]]` go on.
    pub fn go(&self) {
        self.device.write("../signals/go", "");
    }

    /// Allows a new folder beside the device's own, and returns the argument that addresses it.
    pub async fn other_workspace(&self, access: &str) -> Value {
        let path = self.device.home.path().join("other");
        std::fs::create_dir(&path).unwrap();
        self.device.home.run(&["device", "allow", "other", "--access", access]).await;
        eventually("the folder is listed", async || {
            let device = self.client.device(&self.device.id).await;
            let listed = device["workspaces"].as_array()?.iter().find(|it| it["path"] == json!(path))?;
            Some(json!({ "workspace_id": listed["workspace_id"] }))
        })
        .await
    }

    /// Makes a peer, and returns the arguments that address it.
    pub async fn peer(&self) -> Value {
        let created = self.call("agent_create_peer", json!({ "retry_token": uuid::Uuid::new_v4() })).await;
        let created = self.client.finish(&created).await;
        assert_eq!(created["status"], "completed", "{created}");
        json!({ "workspace_id": self.workspace_id, "peer_id": created["peer_id"] })
    }

    /// Sends a message and waits as long as a call may.
    pub async fn send(&self, peer: &Value, message: &str) -> Value {
        self.client
            .call("agent_send_peer", with(peer, json!({ "message": message, "wait_seconds": 50 })))
            .await
    }

    /// Sends a message and returns as soon as it is stored.
    pub async fn submit(&self, peer: &Value, message: &str) -> Value {
        let task = self
            .client
            .call("agent_send_peer", with(peer, json!({ "message": message, "wait_seconds": 0 })))
            .await;
        assert!(task["task_id"].is_string(), "{task}");
        task
    }

    /// Changes the folder's level, and waits until the gateway shows it.
    pub async fn allow(&self, access: &str) {
        self.device.allow(access).await;
        until("the new level is listed", async || {
            self.client.device(&self.device.id).await["workspaces"][0]["access"] == access
        })
        .await;
    }

    /// Kills the daemon, and waits until the gateway has noticed.
    pub async fn take_device_offline(&mut self) {
        self.device.kill().await;
        until("the device is offline", async || self.client.device(&self.device.id).await["online"] == false)
            .await;
    }

    pub async fn bring_device_online(&mut self) {
        self.device.start();
        self.client.wait_until_online(&self.device.id).await;
    }
}
