//! A gateway and a daemon under a memory cap, and the clock that each try runs against.

use std::{
    fs,
    ops::Deref,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use longarm_testkit::harness::{Stack, binary, text, with};
use serde_json::{Value, json};

use crate::processes::megabytes;

/// The time cap on a refusal.
pub const QUICK: Duration = Duration::from_secs(1);

/// The time cap on work that is taken.
pub const WORK: Duration = Duration::from_secs(20);

/// A turn that leaves a line in the file `ran`.
pub const TURN: &str = "[[append ran x]][[say ok]]";

pub struct Rig {
    pub stack: Stack,
    pub peer: Value,
}

impl Deref for Rig {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.stack
    }
}

impl Rig {
    pub async fn start(memory_cap: u64) -> Self {
        let mut stack = Stack::start().await;
        stack.gateway.home.env.retain(|(name, _)| name != "LONGARM_RATE_LIMIT");
        stack.gateway.home.memory_cap = Some(memory_cap);
        stack.device.home.memory_cap = Some(memory_cap);
        // An agent's memory is its own affair.
        let (agent, state) = (binary("scripted-agent"), stack.device.home.path().join("conversations"));
        let (agent, state) = (agent.to_string_lossy(), state.to_string_lossy());
        let add = [
            "device",
            "agent",
            "add",
            "scripted",
            "--",
            "prlimit",
            "--data=unlimited",
            &agent,
            "--state",
            &state,
        ];
        stack.device.home.run(&add).await;
        stack.device.kill().await;
        stack.bring_device_online().await;
        let mut rig = Self { peer: stack.peer().await, stack };
        rig.restart().await;
        rig
    }

    /// New processes, so that memory left over from one try cannot hide the growth in the next.
    pub async fn restart(&mut self) {
        self.stack.device.kill().await;
        self.stack.gateway.crash().await;
        self.stack.bring_device_online().await;
        assert_eq!(self.send(&self.peer, "awake").await["output"], "awake");
    }

    /// Runs one try, and prints what it took.
    pub async fn timed<T>(&self, what: &str, cap: Duration, work: impl Future<Output = T>) -> Result<T> {
        let running = [Some(&self.gateway.process), self.device.process.as_ref()];
        let before =
            running.map(|process| process.map(|process| (process.id(), megabytes(process.id(), "VmRSS"))));
        for (id, _) in before.iter().flatten() {
            // This starts the peak anew.
            fs::write(format!("/proc/{id}/clear_refs"), "5")?;
        }
        let start = Instant::now();
        let outcome =
            tokio::time::timeout(cap, work).await.with_context(|| format!("{what} took over {cap:?}"))?;
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        let [gateway, daemon] =
            before.map(|process| process.map_or(0.0, |(id, had)| megabytes(id, "VmHWM") - had));
        ensure!(!(gateway + daemon).is_nan(), "a process died of {what}");
        println!("  {what:<70}{milliseconds:>8.0} ms{gateway:>9.1} MB{daemon:>9.1} MB");
        Ok(outcome)
    }

    /// A call that is repeated for as long as the account is over its rate.
    pub async fn paced(&self, tool: &str, arguments: Value) -> Value {
        loop {
            let result = self.client.call(tool, arguments.clone()).await;
            if !is_over_rate(&result) {
                return result;
            }
        }
    }

    pub async fn turn(&self, arguments: Value) -> Value {
        self.paced("agent_send_peer", with(&self.peer, arguments)).await
    }

    pub async fn in_workspace(&self, tool: &str, arguments: Value) -> Value {
        self.paced(tool, with(&arguments, json!({ "workspace_id": self.workspace_id }))).await
    }

    /// All the output of an ended task, from its first page on.
    pub async fn output(&self, mut page: Value) -> String {
        let mut output = text(&page["output"]);
        while page["more"] == true {
            page = self
                .paced("task_status", json!({ "task_id": page["task_id"], "cursor": page["cursor"] }))
                .await;
            output += &text(&page["output"]);
        }
        output
    }

    /// Checks how many turns have left their line. Any that was stored by mistake comes before the one sent here.
    pub async fn has_run(&self, turns: usize) -> Result<()> {
        completed(&self.turn(json!({ "message": "last" })).await)?;
        let ran = self.device.lines("ran").len();
        ensure!(ran == turns, "{ran} turns ran, not {turns}");
        Ok(())
    }

    pub async fn go_offline(&mut self) {
        self.stack.take_device_offline().await;
        self.stack.device.process = None;
    }

    pub fn logs(&self) -> String {
        self.gateway.process.log()
            + &self.device.process.as_ref().map(|daemon| daemon.log()).unwrap_or_default()
    }
}

pub fn is_over_rate(result: &Value) -> bool {
    refused(&result["error"], "rate_limited", "200 calls a second").is_ok()
}

pub fn completed(task: &Value) -> Result<()> {
    ensure!(task["status"] == "completed", "not completed: {task}");
    Ok(())
}

/// Checks that `error` has this code, and that its message names the `limit`.
pub fn refused(error: &Value, code: &str, limit: &str) -> Result<()> {
    let names_limit = error["message"].as_str().is_some_and(|message| message.contains(limit));
    ensure!(error["code"] == code && names_limit, "expected {code}, naming {limit}: {error}");
    Ok(())
}
