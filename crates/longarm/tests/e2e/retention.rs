//! What goes with old tasks.

use longarm_testkit::harness::{Stack, text, until, with};
use serde_json::{Value, json};

/// Starts an AI session with a peer that has had one turn. Returns the arguments that address the peer.
async fn work_towards(stack: &Stack, goal: &str) -> Value {
    let session =
        stack.client.call("start_ai_session", json!({ "goal": goal })).await["ai_session_id"].take();
    let turn = stack.store("agent_send", json!({ "ai_session_id": session, "message": "first" })).await;
    stack.client.completed(&turn).await;
    json!({ "workspace_id": stack.workspace_id, "ai_session_id": session, "peer_id": turn["peer_id"] })
}

#[tokio::test]
async fn an_ai_sessions_goal_is_deleted_with_its_tasks_and_its_open_peer_still_works() {
    let mut stack = Stack::start().await;
    let (old, in_use) =
        (work_towards(&stack, "a forgotten goal").await, work_towards(&stack, "a goal in use").await);
    stack.client.call("start_ai_session", json!({ "goal": "a goal with no task yet" })).await;
    assert!(stack.gateway.process.terminate().await.success());
    // An id begins with its time, which the sweep also compares.
    let age = format!(
        "UPDATE ai_sessions SET created_at = now() - interval '40 days' WHERE id IN ('{old}', '{in_use}');
         UPDATE peers SET created_at = now() - interval '40 days';
         UPDATE tasks SET id = overlay(id::text PLACING '01000000' FROM 1)::uuid, created_at = now() - interval '40 days',
             updated_at = now() - interval '40 days', finished_at = now() - interval '40 days'
         WHERE ai_session_id = '{old}'",
        old = text(&old["ai_session_id"]),
        in_use = text(&in_use["ai_session_id"]),
    );
    stack.gateway.database.execute(&age).await;
    stack.gateway.start_again().await;

    let sessions = async || stack.client.call("list_ai_sessions", json!({})).await.to_string();
    until("the old task is gone", async || stack.client.tasks(json!({})).await.len() == 1).await;
    until("its goal is gone", async || !sessions().await.contains("forgotten")).await;
    let left = sessions().await;
    assert!(left.contains("a goal in use") && left.contains("a goal with no task yet"), "{left}");
    let recap =
        stack.client.call("resume_ai_session", json!({ "ai_session_id": old["ai_session_id"] })).await;
    assert!(!recap.to_string().contains("forgotten"), "{recap}");

    let turn = stack.store("agent_send_peer", with(&old, json!({ "message": "[[recall]]" }))).await;
    assert!(text(&stack.client.completed(&turn).await["output"]).contains("first"));
}
