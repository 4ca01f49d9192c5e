//! The official TypeScript MCP client hands work to a real agent.

use longarm_testkit::scripted_model::ScriptedModel;

use crate::rig::{RealAgent, isolated, tool};

/// `negotiation` is the client's: `legacy` opens with `initialize`, and `auto` finds the newest protocol.
async fn drives(real: RealAgent, negotiation: &str) {
    let model = ScriptedModel::start().await;
    let stack = real.stack(&model, false).await;
    let client = tokio::process::Command::new("node")
        .args(["--input-type=module", "--eval", include_str!("typescript_client.mjs")])
        .current_dir(tool("agents"))
        .envs([("MCP_URL", &*stack.client.url), ("TOKEN", &stack.client.token), ("NEGOTIATION", negotiation)])
        .status();
    assert!(client.await.unwrap().success());
    assert_eq!(stack.device.lines("greeting.txt"), ["hello"]);
}

#[test]
fn drives_codex() {
    isolated(drives(RealAgent::Codex, "legacy"));
}

#[test]
fn drives_opencode() {
    isolated(drives(RealAgent::OpenCode, "auto"));
}
