//! When a call with no retry token joins an unfinished task of the same operation, and when it is meant anew.

use longarm_testkit::{
    harness::{Stack, UNTIL_GO, assert_has, until, with},
    mcp_server,
};
use serde_json::{Value, json};

const SWITCH: [&str; 3] = ["on", "off", "on"];

#[track_caller]
fn assert_joins(second: &Value, first: &Value) {
    assert_has(second, json!({ "task_id": first["task_id"], "replayed": true }));
}

/// A test that prints the file `code` as it was at its start.
fn slow_test() -> Value {
    json!({ "command": format!("cat code; echo x >>ran; {UNTIL_GO}") })
}

async fn start_slow_test(stack: &Stack) -> Value {
    stack.device.write("code", "broken");
    let task = stack.store("shell_run", slow_test()).await;
    until("it has read the code", async || !stack.device.lines("ran").is_empty()).await;
    task
}

async fn mend(stack: &Stack) {
    stack
        .client
        .completed(&stack.store("file_write", json!({ "path": "code", "content": "mended" })).await)
        .await;
}

async fn write(stack: &Stack, content: &str) -> Value {
    stack.store("file_write", json!({ "path": "switch", "content": content })).await
}

/// Brings the device back, and sees each of `tasks` run as a task of its own.
async fn run_each(stack: &mut Stack, tasks: &[Value]) {
    stack.bring_device_online().await;
    for task in tasks {
        assert_eq!(task["replayed"], false, "{task}");
        stack.client.completed(task).await;
    }
}

#[tokio::test]
async fn on_off_on_written_to_an_offline_device_leaves_on() {
    let mut stack = Stack::start().await;
    stack.take_device_offline().await;
    let mut tasks = Vec::new();
    for content in SWITCH {
        tasks.push(write(&stack, content).await);
        assert_joins(&write(&stack, content).await, tasks.last().unwrap());
    }
    run_each(&mut stack, &tasks).await;
    assert_eq!(stack.device.lines("switch"), ["on"]);
}

#[tokio::test]
async fn on_off_on_leaves_on_although_the_gateway_crashed_between_the_calls() {
    let mut stack = Stack::start().await;
    stack.take_device_offline().await;
    let mut tasks = vec![write(&stack, "on").await, write(&stack, "off").await];
    stack.gateway.crash().await;
    tasks.push(write(&stack, "on").await);
    run_each(&mut stack, &tasks).await;
    assert_eq!(stack.device.lines("switch"), ["on"]);
}

#[tokio::test]
async fn on_off_on_reaches_a_local_mcp_server_as_three_calls_in_order() {
    let mut stack = Stack::start().await;
    mcp_server::offer(&stack.device, ["lamp".to_owned()]);
    mcp_server::answer(&stack.device, json!({ "content": [] }));
    // The server's own command follows, after a second `--`.
    let tapped = ["--trusted", "--", "sh", "-c", "shift; tee -a project/requests | \"$@\"", "tap"];
    mcp_server::add(&stack.device, &tapped).await;
    stack.take_device_offline().await;
    let mut tasks = Vec::new();
    for state in SWITCH {
        let call = json!({ "server": "local", "tool": "lamp", "arguments": { "state": state } });
        tasks.push(stack.client.call("mcp_call_tool", call).await);
    }
    run_each(&mut stack, &tasks).await;
    let state =
        |line: &String| serde_json::from_str::<Value>(line).ok()?.pointer("/params/arguments/state").cloned();
    let states = || Vec::from_iter(stack.device.lines("requests").iter().filter_map(state));
    until("the tap has written all three", async || states().len() >= 3).await;
    assert_eq!(states(), SWITCH);
}

#[tokio::test]
async fn on_off_on_is_three_turns_of_one_peer() {
    let mut stack = Stack::start().await;
    let peer = stack.peer().await;
    stack.take_device_offline().await;
    let mut tasks = Vec::new();
    for state in SWITCH {
        tasks.push(stack.submit(&peer, &format!("[[append switch {state}]]")).await);
    }
    run_each(&mut stack, &tasks).await;
    assert_eq!(stack.device.lines("switch"), SWITCH);
}

#[tokio::test]
async fn a_slow_test_that_is_sent_again_after_a_mend_runs_again() {
    let stack = Stack::unasking().await;
    let first = start_slow_test(&stack).await;
    mend(&stack).await;
    let second = stack.store("shell_run", slow_test()).await;
    stack.go();
    assert_eq!(stack.client.completed(&first).await["output"], "broken");
    assert_eq!(stack.client.completed(&second).await["output"], "mended");
}

#[tokio::test]
async fn a_repeat_joins_while_nothing_else_was_stored_for_its_workspace() {
    let stack = Stack::unasking().await;
    let other = stack.other_workspace("full").await;
    let first = start_slow_test(&stack).await;
    assert_joins(&stack.store("shell_run", slow_test()).await, &first);

    stack.client.completed(&stack.store("shell_run", with(&other, json!({ "command": "true" }))).await).await;
    assert_eq!(stack.call("file_read", json!({ "path": "code" })).await["content"], "broken");
    assert_joins(&stack.store("shell_run", slow_test()).await, &first);
}

#[tokio::test]
async fn a_repeat_joins_a_call_that_hung_up_unanswered_whatever_was_stored_since() {
    let stack = Stack::unasking().await;
    tokio::select! {
        answer = stack.call("shell_run", with(&slow_test(), json!({ "wait_seconds": 50 }))) => panic!("{answer}"),
        () = until("it starts", async || !stack.device.lines("ran").is_empty()) => {}
    }
    let first = stack.client.tasks(json!({})).await.remove(0);
    mend(&stack).await;
    assert_joins(&stack.store("shell_run", slow_test()).await, &first);
}

#[tokio::test]
async fn a_retry_token_joins_whatever_was_stored_since() {
    let mut stack = Stack::start().await;
    stack.take_device_offline().await;
    let on = json!({ "path": "switch", "content": "on", "retry_token": "t" });
    let first = stack.store("file_write", on.clone()).await;
    write(&stack, "off").await;
    assert_joins(&stack.store("file_write", on).await, &first);
}

#[tokio::test]
async fn a_twin_that_is_being_cancelled_is_not_joined() {
    let mut stack = Stack::unasking().await;
    let first = start_slow_test(&stack).await;
    stack.take_device_offline().await;
    let cancelled = stack.client.call("task_cancel", json!({ "task_id": first["task_id"] })).await;
    assert_eq!(cancelled["cancel_requested"], true, "{cancelled}");
    let second = stack.store("shell_run", slow_test()).await;
    stack.go();
    run_each(&mut stack, &[second]).await;
    assert_eq!(stack.device.lines("ran").len(), 2);
}

#[tokio::test]
async fn a_mend_through_a_subfolders_workspace_counts_too() {
    let stack = Stack::unasking().await;
    let first = start_slow_test(&stack).await;
    stack.device.write("src/a.txt", "");
    let inner = stack.client.call("workspace_open", json!({ "path": stack.device.folder.join("src") })).await;
    stack
        .call(
            "file_write",
            json!({ "workspace_id": inner["workspace_id"], "path": "a.txt", "content": "mended" }),
        )
        .await;
    assert_ne!(stack.store("shell_run", slow_test()).await["task_id"], first["task_id"]);
}
