//! Calls whose scopes depend on what they would do.

use std::path::Path;

use longarm_testkit::{
    git::publish_project,
    harness::{ACCOUNT, Stack, code, text},
};
use serde_json::{Value, json};

/// The scopes that a refusal's one challenge asks for. `whole` is a result with its `_meta`.
#[track_caller]
fn challenged(whole: &Value) -> String {
    assert_eq!(code(&whole["structuredContent"]), "not_allowed");
    let challenges = whole["_meta"]["mcp/www_authenticate"].as_array();
    let Some([challenge]) = challenges.map(Vec::as_slice) else { panic!("not one challenge in {whole}") };
    text(challenge).split_once("scope=\"").unwrap().1.split('"').next().unwrap().to_owned()
}

async fn project() -> Stack {
    let stack = Stack::start().await;
    stack.device.write("src/a.txt", "one\n");
    publish_project(&stack.device.folder);
    stack
}

#[tokio::test]
async fn closing_a_worktree_needs_write() {
    let stack = project().await;
    let reader = stack.gateway.client_with(ACCOUNT, "read").await;
    let tree =
        stack.client.call("workspace_open", json!({ "path": stack.device.folder, "branch": "fix" })).await;
    let close = json!({ "workspace_id": tree["workspace_id"] });
    assert_eq!(challenged(&reader.call_whole("workspace_close", close.clone()).await), "read write");
    assert!(Path::new(&text(&tree["path"])).exists());
    assert_eq!(stack.client.call("workspace_close", close).await["worktree_removed"], true);
}

#[tokio::test]
async fn closing_a_plain_subfolder_needs_no_write() {
    let stack = project().await;
    let reader = stack.gateway.client_with(ACCOUNT, "read").await;
    let sub = reader.call("workspace_open", json!({ "path": stack.device.folder.join("src") })).await;
    reader
        .completed(&reader.call("workspace_close", json!({ "workspace_id": sub["workspace_id"] })).await)
        .await;
    let read = json!({ "workspace_id": sub["workspace_id"], "path": "a.txt" });
    assert_eq!(code(&reader.call("file_read", read).await), "not_found");
    assert_eq!(stack.device.lines("src/a.txt"), ["one"]);
}

#[tokio::test]
async fn a_loop_asks_for_all_of_its_scopes_in_one_challenge() {
    let stack = project().await;
    let client = stack.gateway.client_with(ACCOUNT, "agents").await;
    for (check, scopes) in [(json!("true"), "agents write shell"), (Value::Null, "agents write")] {
        let job = json!({ "workspace_id": stack.workspace_id, "goal": "x", "check_command": check });
        assert_eq!(challenged(&client.call_whole("agent_run_loop", job).await), scopes);
    }
}
