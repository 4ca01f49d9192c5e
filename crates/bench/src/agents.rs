//! The time from a send to the model's first request, through Longarm and with the same agent driven directly.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use longarm_testkit::{
    harness::{Stack, text, with},
    real::{RealAgent, again_in_isolation, is_isolated},
    scripted_model::ScriptedModel,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
    time::sleep,
};
use uuid::Uuid;

use crate::times::median_ms;

const IDLE_SECONDS: u64 = 2;

/// Lets an agent finish what it does after a turn, so that each is timed on an idle machine.
const SETTLE: Duration = Duration::from_millis(800);

#[derive(clap::Args)]
pub struct Agents {
    #[arg(default_values = ["codex", "claude"])]
    agents: Vec<String>,
    #[arg(long, default_value_t = 7)]
    runs: usize,
    /// Run Longarm's agent at full, and not in the sandbox
    #[arg(long)]
    full: bool,
    /// How many conversations the owner has in the folder when they are listed
    #[arg(long, default_value_t = 1_000)]
    conversations: usize,
}

impl Agents {
    pub async fn run(self) -> anyhow::Result<()> {
        if !is_isolated() {
            ensure!(
                again_in_isolation().args(std::env::args().skip(1)).status()?.success(),
                "the isolated run failed"
            );
            return Ok(());
        }
        println!("agent     peer      Longarm ms  direct ms  added");
        for real in
            RealAgent::ALL.into_iter().filter(|real| self.agents.iter().any(|name| name == real.name()))
        {
            let (model, idle) = (ScriptedModel::start().await, IDLE_SECONDS.to_string());
            let stack = real.stack_with(&model, true, &["--agent-idle-seconds", &idle], |_| ()).await;
            stack.allow(if self.full { "full" } else { "ask" }).await;
            let mut runs = Vec::new();
            // The first run fills the caches of both.
            for _ in 0..=self.runs {
                runs.push([through_longarm(&stack, &model).await?, directly(real, &stack, &model).await?]);
            }
            for (place, peer) in ["new", "live", "sleeping"].into_iter().enumerate() {
                let [ours, direct] =
                    [0, 1].map(|side| median_ms(runs[1..].iter().map(|run| run[side][place]).collect()));
                println!("{:<9} {peer:<9} {ours:>10.0} {direct:>10.0} {:>6.0}", real.name(), ours - direct);
            }
            self.time_listing(real, &stack).await?;
        }
        Ok(())
    }

    async fn time_listing(&self, real: RealAgent, stack: &Stack) -> anyhow::Result<()> {
        let list = async || stack.call("agent_list_peers", json!({})).await;
        let id = text(&list().await["resumable"][0]["resume"]);
        let store = stack.device.home.path().join(format!(".{}", real.name()));
        let found =
            Command::new("find").arg(store).args(["-name", &format!("*{id}.jsonl")]).output().await?.stdout;
        if let Some(path) = String::from_utf8(found)?.lines().next() {
            let content = std::fs::read_to_string(path)?;
            for other in std::iter::repeat_with(|| Uuid::new_v4().to_string()).take(self.conversations) {
                std::fs::write(path.replace(&id, &other), content.replace(&id, &other))?;
            }
        }
        let (start, listed) = (Instant::now(), list().await);
        let count = listed["resumable"].as_array().map_or(0, Vec::len) as u64
            + listed["older_resumable"].as_u64().unwrap_or(0);
        println!("{:<9} lists {count} conversations in {:.0?}", real.name(), start.elapsed());
        Ok(())
    }
}

/// `send` takes the message, and returns at the turn's end.
async fn time_to_model<T>(
    model: &ScriptedModel,
    send: impl AsyncFnOnce(&str) -> anyhow::Result<T>,
) -> anyhow::Result<(Duration, T)> {
    sleep(SETTLE).await;
    let (message, start) = (format!("[[say {}]]", Uuid::new_v4()), Instant::now());
    let outcome = send(&message).await?;
    let mut turns =
        model.requests().into_iter().filter(|it| it.at > start && it.body["tools"][0].is_object());
    let first = turns
        .find(|request| request.body.to_string().contains(&message))
        .context("the model was not asked")?;
    Ok((first.at - start, outcome))
}

async fn through_longarm(stack: &Stack, model: &ScriptedModel) -> anyhow::Result<[Duration; 3]> {
    let send = async |tool: &str, peer: &Value| {
        time_to_model(model, async |message| {
            let turn = stack
                .call(tool, with(peer, json!({ "message": message, "retry_token": Uuid::new_v4() })))
                .await;
            ensure!(turn["status"] == "completed", "{turn}");
            Ok(json!({ "peer_id": turn["peer_id"] }))
        })
        .await
    };
    let (new, peer) = send("agent_send", &json!({})).await?;
    let (live, _) = send("agent_send_peer", &peer).await?;
    sleep(Duration::from_secs(IDLE_SECONDS + 2)).await;
    let (sleeping, _) = send("agent_send_peer", &peer).await?;
    stack.client.call("agent_close_peer", peer).await;
    Ok([new, live, sleeping])
}

async fn directly(real: RealAgent, stack: &Stack, model: &ScriptedModel) -> anyhow::Result<[Duration; 3]> {
    let start = async |reopen: Option<String>| {
        time_to_model(model, async |message| {
            let mut agent = Direct::start(real, stack, reopen).await?;
            agent.prompt(message).await.map(|()| agent)
        })
        .await
    };
    let (new, mut agent) = start(None).await?;
    let (live, ()) = time_to_model(model, async |message| agent.prompt(message).await).await?;
    let (sleeping, agent) = start(Some(agent.end().await?)).await?;
    agent.end().await?;
    Ok([new, live, sleeping])
}

/// The least that an ACP client can do, with no sandbox.
struct Direct {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    session: String,
}

impl Direct {
    async fn start(real: RealAgent, stack: &Stack, reopen: Option<String>) -> anyhow::Result<Self> {
        let (device, words) = (&stack.device, real.command());
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .envs(device.home.env.clone())
            .env("HOME", device.home.path())
            .current_dir(&device.folder);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut agent = Self { child, lines, session: reopen.clone().unwrap_or_default() };
        let hello =
            agent.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} })).await?;
        let params = json!({ "cwd": device.folder, "mcpServers": [] });
        match reopen {
            None => agent.session = text(&agent.call("session/new", params).await?["sessionId"]),
            Some(id) => {
                let resumes = hello["agentCapabilities"]["sessionCapabilities"]["resume"].is_object();
                let method = if resumes { "session/resume" } else { "session/load" };
                agent.call(method, with(&params, json!({ "sessionId": id }))).await?;
            }
        }
        Ok(agent)
    }

    async fn prompt(&mut self, message: &str) -> anyhow::Result<()> {
        let params = json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": message }] });
        self.call("session/prompt", params).await.map(drop)
    }

    /// Gives the conversation's id.
    async fn end(mut self) -> anyhow::Result<String> {
        drop(self.child.stdin.take());
        while self.lines.next_line().await?.is_some() {}
        self.child.wait().await?;
        Ok(self.session)
    }

    async fn call(&mut self, method: &str, params: Value) -> anyhow::Result<Value> {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        self.child.stdin.as_mut().expect("it is piped").write_all(format!("{request}\n").as_bytes()).await?;
        loop {
            let line = self.lines.next_line().await?.context("the agent ended")?;
            let mut message: Value = serde_json::from_str(&line).unwrap_or_default();
            if message["id"] == method {
                ensure!(message["error"].is_null(), "{message}");
                return Ok(message["result"].take());
            }
        }
    }
}
