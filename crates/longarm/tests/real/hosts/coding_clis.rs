//! Coding CLIs as hosts. The scripted model tells each which of our tools to call.

use std::{fs, path::PathBuf, process::Stdio};

use longarm_testkit::{harness::Stack, scripted_model::ScriptedModel};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{MESSAGE, Running};
use crate::rig::{RealAgent, for_each_agent, tool};

struct Cli {
    agent: RealAgent,
    variables: Vec<(&'static str, String)>,
}

impl Cli {
    async fn connected(agent: RealAgent, model: &ScriptedModel, stack: &Stack) -> Self {
        let cli = Self {
            agent,
            variables: agent.configure(&PathBuf::from(std::env::var("HOME").unwrap()), &model.url),
        };
        cli.connect(stack).await;
        cli
    }

    fn program(&self) -> PathBuf {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        tool(&match self.agent {
            RealAgent::Claude => {
                format!("agents/node_modules/@anthropic-ai/claude-agent-sdk-linux-{arch}/claude")
            }
            other => format!("agents/node_modules/.bin/{}", other.name()),
        })
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.program());
        command.args(args).envs(self.variables.clone()).stdin(Stdio::null());
        command
    }

    fn in_terminal(&self, args: &str) -> Command {
        let mut command = Command::new("script");
        command.args(["--quiet", "--return", "--command", &format!("\"$CLI\" {args}"), "/dev/null"]);
        command.env("CLI", self.program()).envs(self.variables.clone());
        command
    }

    /// The steps that docs/hosts.md gives.
    async fn connect(&self, stack: &Stack) {
        let url = &stack.client.url;
        let mut login = match self.agent {
            RealAgent::Codex => self.command(&["mcp", "add", "longarm", "--url", url]),
            RealAgent::Claude => {
                Running::start(
                    &mut self.command(&["mcp", "add", "-s", "user", "-t", "http", "longarm", url]),
                )
                .succeed()
                .await;
                self.in_terminal("mcp login longarm")
            }
            _ => {
                let settings = json!({ "mcp": { "longarm": { "type": "remote", "url": url } } });
                fs::write("opencode.json", settings.to_string()).unwrap();
                self.command(&["mcp", "auth", "longarm"])
            }
        };
        let mut running = Running::start(login.stdin(Stdio::piped()));
        running.sign_in(&stack.gateway.url).await;
        running.succeed().await;
    }

    /// What the CLI prints after its model has made the call.
    async fn call(&self, tool: &str, arguments: Value) -> String {
        // The scripted agent's directives travel inside the scripted model's.
        let arguments = arguments.to_string().replace("[[", "\\u005b\\u005b").replace("]]", "\\u005d\\u005d");
        let prompt = format!("[[call {tool} {arguments}]]");
        let mut command = self.command(match self.agent {
            RealAgent::Codex => &["exec", "--skip-git-repo-check"],
            RealAgent::Claude => &["--allowedTools", "mcp__longarm", "--print"],
            _ => &["run"],
        });
        let input = tempfile::NamedTempFile::new().unwrap();
        fs::write(&input, prompt).unwrap();
        let output = Running::start(command.stdin(input.reopen().unwrap())).succeed().await;
        output.rsplit_once("tool said:").unwrap_or_else(|| panic!("{output}")).1.to_owned()
    }
}

async fn signs_in_sends_and_refreshes(agent: RealAgent) {
    let (model, stack) = (ScriptedModel::start().await, Stack::start().await);
    let cli = Cli::connected(agent, &model, &stack).await;

    let said = cli.call("agent_create_peer", json!({ "workspace_id": stack.workspace_id })).await;
    let peers = stack.client.call("agent_list_peers", json!({})).await;
    let peer_id = peers["peers"][0]["peer_id"].as_str().unwrap_or_else(|| panic!("{said}"));
    assert!(said.contains(peer_id), "{said}");

    // Its access token dies, so it must use its refresh token.
    stack.gateway.home.run(&["rotate-signing-key", "--revoke-old"]).await;
    let said = cli
        .call(
            "agent_send_peer",
            json!({ "workspace_id": stack.workspace_id, "peer_id": peer_id, "message": MESSAGE }),
        )
        .await;
    assert!(said.contains("hello from the agent"), "{said}");
    assert_eq!(stack.device.lines("sent.txt"), ["arrived"]);
    assert_eq!(stack.gateway.database.count("SELECT count(*) FROM app_grants WHERE rotations > 0").await, 1);
}

for_each_agent!(signs_in_sends_and_refreshes: codex Codex, claude Claude, opencode OpenCode);

async fn an_image_reaches_its_model(agent: RealAgent) {
    const PIXEL: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";
    let (model, stack) = (ScriptedModel::start().await, Stack::start().await);
    let cli = Cli::connected(agent, &model, &stack).await;
    stack.call("file_write", json!({ "path": "pixel.png", "content_base64": PIXEL })).await;
    cli.call("file_read", json!({ "workspace_id": stack.workspace_id, "path": "pixel.png" })).await;
    assert!(model.requests().iter().any(|request| request.body.to_string().contains(PIXEL)));
}

for_each_agent!(an_image_reaches_its_model: codex Codex, claude Claude);
