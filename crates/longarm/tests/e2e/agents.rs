//! Peers on the scripted agent.

mod bad_agents;
mod conversing;
mod discovery;
mod follow_ups;
mod life;
mod permissions;
mod turns;

use longarm_testkit::harness::{Stack, eventually, text, with};
use serde_json::{Value, json};

/// Makes a peer with these arguments, and returns those that address it.
async fn peer_with(stack: &Stack, arguments: Value) -> Value {
    let created = create(stack, arguments).await;
    assert_eq!(created["status"], "completed", "{created}");
    json!({ "workspace_id": stack.workspace_id, "peer_id": created["peer_id"] })
}

async fn create(stack: &Stack, arguments: Value) -> Value {
    stack
        .client
        .finish(&stack.call("agent_create_peer", with(&json!({ "wait_seconds": 50 }), arguments)).await)
        .await
}

/// What the peer answers, in a turn that must complete.
async fn said(stack: &Stack, peer: &Value, message: &str) -> String {
    let turn = stack.send(peer, message).await;
    assert_eq!(turn["status"], "completed", "{turn}");
    text(&turn["output"])
}

async fn pid(stack: &Stack, peer: &Value) -> u32 {
    stack.device.process(&said(stack, peer, "[[pid]]").await).expect("it is alive")
}

/// The process that `[[orphan FILE]]` started.
async fn orphan(stack: &Stack, file: &str) -> u32 {
    eventually("the command starts", async || stack.device.process(stack.device.lines(file).first()?)).await
}

async fn add_agent(stack: &Stack, name: &str, flags: &[&str]) {
    stack.device.add_scripted_agent(name, flags).await;
    wait_for_agent(stack, name).await;
}

async fn wait_for_agent(stack: &Stack, name: &str) {
    eventually("the agent is listed", async || {
        stack.client.device(&stack.device.id).await["agents"].as_array()?.contains(&name.into()).then_some(())
    })
    .await;
}
