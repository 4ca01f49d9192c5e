//! An agent that misbehaves fails its own turn, and nothing else.

use longarm_testkit::harness::{Stack, code, text};
use serde_json::{Value, json};

use super::{add_agent, create, peer_with, pid, said};

#[track_caller]
fn assert_fails(task: &Value, expected: &str, parts: &[&str]) {
    assert_eq!((&task["status"], code(task)), (&json!("failed"), expected), "{task}");
    assert!(parts.iter().all(|part| text(&task["error"]["message"]).contains(part)), "{task}");
}

#[tokio::test]
async fn a_fault_in_a_turn_is_named_and_the_peer_goes_on() {
    let stack = Stack::start().await;
    let (peer, bystander) = (stack.peer().await, stack.peer().await);
    let bystander_pid = pid(&stack, &bystander).await;
    let faults: [(&str, &[&str]); 4] = [
        ("crash", &["exited with status 3", "scripted-agent: crashing"]),
        ("garbage", &["could not be read", "{broken", "scripted-agent: printing garbage"]),
        ("endless", &["a line of over 16 MB"]),
        ("fail the model is overloaded", &["the model is overloaded"]),
    ];
    for (fault, parts) in faults {
        let turn = stack.send(&peer, &format!("[[say so far]][[{fault}]]")).await;
        assert_fails(&turn, "agent_failed", parts);
        assert_eq!(turn["output"], "so far");
    }
    assert_eq!(said(&stack, &peer, "[[recall]]").await.lines().count(), faults.len());
    assert_eq!(pid(&stack, &bystander).await, bystander_pid);
}

#[tokio::test]
async fn a_fault_at_the_start_is_named() {
    let stack = Stack::start().await;
    for flag in ["crash-at-start", "hang-at-start", "signed-out"] {
        add_agent(&stack, flag, &[&format!("--{flag}")]).await;
    }
    let hanging =
        stack.call("agent_create_peer", json!({ "agent": "hang-at-start", "wait_seconds": 0 })).await;
    stack.client.wait_for(&hanging, "running").await;
    let crashed = create(&stack, json!({ "agent": "crash-at-start" })).await;
    assert_fails(&crashed, "agent_failed", &["scripted-agent: crashing"]);

    // It never heard anything, so signing in later must not find the peer lost.
    let signed_out = peer_with(&stack, json!({ "agent": "signed-out" })).await;
    assert_fails(&stack.send(&signed_out, "hi").await, "agent_auth_required", &["Sign in"]);
    stack.device.add_scripted_agent("signed-out", &[]).await;
    assert_eq!(said(&stack, &signed_out, "hi").await, "hi");

    stack.client.call("task_cancel", json!({ "task_id": hanging["task_id"] })).await;
    assert_eq!(stack.client.finish(&hanging).await["status"], "cancelled");
}
