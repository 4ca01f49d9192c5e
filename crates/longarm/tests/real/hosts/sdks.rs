//! The official TypeScript and Python clients, each through its own OAuth support.

use longarm_testkit::harness::Stack;
use tokio::process::Command;

use super::{MESSAGE, Running, node};
use crate::rig::{isolated, tool};

async fn signs_in_and_sends(mut client: Command) {
    let stack = Stack::start().await;
    let variables =
        [("MCP_URL", &*stack.client.url), ("WORKSPACE", &stack.workspace_id), ("MESSAGE", MESSAGE)];
    let mut running = Running::start(client.envs(variables));
    running.sign_in(&stack.gateway.url).await;
    assert!(running.succeed().await.contains("hello from the agent"));
    assert_eq!(stack.device.lines("sent.txt"), ["arrived"]);
}

#[test]
fn typescript() {
    isolated(signs_in_and_sends(node("agents", include_str!("sdk_client.mjs"))));
}

#[test]
fn python() {
    let mut client = Command::new(tool("python-client/bin/python"));
    client.args(["-u", "-c", include_str!("sdk_client.py")]);
    isolated(signs_in_and_sends(client));
}
