//! Tasks that waited for an offline device run one after another in their workspace.

use longarm_testkit::{
    git::{git, publish_project},
    harness::{Device, Stack, UNTIL_GO, until, with},
};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Commands {
    Run,
    Ask,
}

/// An offline device, and a second workspace on it.
async fn offline(commands: Commands, flags: &[&str]) -> (Stack, Value) {
    let mut stack = match commands {
        Commands::Ask => Stack::without_sandbox_with(flags).await,
        Commands::Run => Stack::with_flags(flags).await,
    };
    if commands == Commands::Run {
        stack.stop_asking().await;
    }
    let other = stack.other_workspace("full").await;
    stack.take_device_offline().await;
    (stack, other)
}

async fn run(stack: &Stack, command: &str) -> Value {
    stack.store("shell_run", json!({ "command": command })).await
}

async fn slow_write(stack: &Stack) -> Value {
    run(stack, &format!("echo half >>file; {UNTIL_GO}; echo whole >>file")).await
}

async fn until_half_written(stack: &Stack) {
    until("the write has begun", async || !stack.device.lines("file").is_empty()).await;
}

/// A task that is sent later to `other` runs to its end, and `waiting` have still not started.
async fn assert_held_up(stack: &Stack, other: &Value, waiting: &[&Value]) {
    stack.client.completed(&stack.store("shell_run", with(other, json!({ "command": "true" }))).await).await;
    for task in waiting {
        let now = stack.client.status(task).await;
        assert_eq!(now["status"], "queued", "{now}");
    }
}

#[tokio::test]
async fn a_publish_waits_for_the_slow_write_before_it() {
    let (mut stack, other) = offline(Commands::Run, &[]).await;
    stack.device.write("a.txt", "one\n");
    publish_project(&stack.device.folder);
    slow_write(&stack).await;
    let publish = stack.store("git_publish", json!({ "message": "Add the file" })).await;
    stack.bring_device_online().await;
    until_half_written(&stack).await;
    assert_held_up(&stack, &other, &[&publish]).await;

    stack.go();
    stack.client.completed(&publish).await;
    assert_eq!(git(&stack.device.folder, "show HEAD:file"), "half\nwhole");
}

#[tokio::test]
async fn another_workspaces_backlog_is_not_held_up() {
    let (mut stack, other) = offline(Commands::Run, &[]).await;
    let slow = slow_write(&stack).await;
    let elsewhere =
        stack.store("file_write", with(&other, json!({ "path": "a.txt", "content": "one" }))).await;
    stack.bring_device_online().await;
    stack.client.completed(&elsewhere).await;
    stack.client.wait_for(&slow, "running").await;
}

#[tokio::test]
async fn an_interactive_command_holds_up_nothing() {
    let (mut stack, _) = offline(Commands::Run, &[]).await;
    let terminal = stack.store("shell_run", json!({ "command": "cat", "interactive": true })).await;
    let after = run(&stack, "true").await;
    stack.bring_device_online().await;
    stack.client.completed(&after).await;
    stack.client.wait_for(&terminal, "running").await;
}

#[tokio::test]
async fn a_task_that_needs_approval_holds_up_nothing() {
    let (mut stack, _) = offline(Commands::Ask, &[]).await;
    let asking =
        [run(&stack, "true").await, stack.store("agent_send", json!({ "message": "[[ask ls]]" })).await];
    let after = stack.store("file_write", json!({ "path": "a.txt", "content": "one" })).await;
    stack.bring_device_online().await;
    stack.client.completed(&after).await;
    for task in &asking {
        stack.client.wait_for(task, "needs_approval").await;
    }
}

#[tokio::test]
async fn a_cancel_in_the_middle_lets_nothing_pass_and_one_at_the_head_frees_the_rest() {
    let (mut stack, other) = offline(Commands::Run, &[]).await;
    let slow = slow_write(&stack).await;
    let (middle, last) = (run(&stack, "echo middle >>file").await, run(&stack, "echo last >>file").await);
    stack.bring_device_online().await;
    until_half_written(&stack).await;
    stack.client.call("task_cancel", json!({ "task_id": middle["task_id"] })).await;
    assert_held_up(&stack, &other, &[&last]).await;

    stack.client.call("task_cancel", json!({ "task_id": slow["task_id"] })).await;
    stack.client.completed(&last).await;
    assert_eq!(stack.device.lines("file"), ["half", "last"]);
}

#[tokio::test]
async fn a_task_sent_after_the_device_is_back_does_not_overtake_those_that_wait() {
    let (mut stack, other) = offline(Commands::Run, &[]).await;
    slow_write(&stack).await;
    let waiting = run(&stack, "echo waiting >>file").await;
    stack.bring_device_online().await;
    until_half_written(&stack).await;
    let newer = run(&stack, "echo newer >>file").await;
    assert_held_up(&stack, &other, &[&waiting, &newer]).await;

    stack.go();
    stack.client.completed(&newer).await;
    assert_eq!(stack.device.lines("file"), ["half", "whole", "waiting", "newer"]);
}

#[tokio::test]
async fn the_order_survives_a_gateway_crash_in_mid_backlog() {
    let (mut stack, other) = offline(Commands::Run, &[]).await;
    slow_write(&stack).await;
    let (second, third) = (run(&stack, "echo second >>file").await, run(&stack, "echo third >>file").await);
    stack.bring_device_online().await;
    until_half_written(&stack).await;
    stack.gateway.crash().await;
    assert_held_up(&stack, &other, &[&second, &third]).await;

    stack.go();
    stack.client.completed(&third).await;
    assert_eq!(stack.device.lines("file"), ["half", "whole", "second", "third"]);
}

/// Time enough for a daemon to start on a busy machine.
const SHORT_QUEUE: [&str; 2] = ["--queue-seconds", "5"];

/// Waits until a task that is sent now, to a device that never comes, has expired.
async fn outlast_the_queue(stack: &Stack) {
    let absent = Device::pair(&stack.gateway, "Absent").await;
    let call = json!({ "device_id": absent.id, "server": "any", "tool": "any" });
    stack.client.wait_for(&stack.client.call("mcp_call_tool", call).await, "expired").await;
}

/// Has one command wait behind another, and one turn behind another, for longer than a task may be queued.
async fn wait_long_behind_others(then: impl AsyncFnOnce(&mut Stack, &Value)) {
    let (mut stack, other) = offline(Commands::Run, &SHORT_QUEUE).await;
    slow_write(&stack).await;
    let command = run(&stack, "echo second >>file").await;
    stack.bring_device_online().await;
    let first = stack.store("agent_send", with(&other, json!({ "message": "[[wait ../signals/go]]" }))).await;
    stack.client.wait_for(&first, "running").await;
    let turn = stack.submit(&with(&other, json!({ "peer_id": first["peer_id"] })), "second").await;
    outlast_the_queue(&stack).await;
    then(&mut stack, &other).await;

    stack.go();
    assert_eq!(stack.client.completed(&turn).await["output"], "second");
    stack.client.completed(&command).await;
    assert_eq!(stack.device.lines("file"), ["half", "whole", "second"]);
}

#[tokio::test]
async fn waiting_behind_a_task_or_a_peers_turn_does_not_count_towards_expiry() {
    wait_long_behind_others(async |_, _| ()).await;
}

#[tokio::test]
async fn waiting_behind_others_does_not_count_towards_expiry_across_a_gateway_crash() {
    wait_long_behind_others(async |stack, other| {
        stack.gateway.crash().await;
        // Only a new link gets an answer.
        let read = with(other, json!({ "path": "." }));
        until("the device is back", async || stack.call("file_read", read.clone()).await["error"].is_null())
            .await;
    })
    .await;
}

/// An offline device whose folder is a repository.
async fn offline_project(commands: Commands) -> (Stack, Value) {
    let (stack, other) = offline(commands, &[]).await;
    stack.device.write("src/a.txt", "one\n");
    publish_project(&stack.device.folder);
    (stack, other)
}

async fn publish(stack: &Stack) -> Value {
    stack.store("git_publish", json!({ "message": "Add the file" })).await
}

#[tokio::test]
async fn a_publish_waits_for_a_task_that_stopped_half_way_to_ask() {
    let (mut stack, other) = offline_project(Commands::Ask).await;
    let message = "[[append file half]][[ask ls]][[append file whole]]";
    let (turn, publish) =
        (stack.store("agent_send", json!({ "message": message })).await, publish(&stack).await);
    stack.bring_device_online().await;
    let asking = stack.client.wait_for(&turn, "needs_approval").await;
    assert_held_up(&stack, &other, &[&publish]).await;

    stack.client.decide(&asking, "allow").await;
    stack.client.completed(&publish).await;
    assert_eq!(git(&stack.device.folder, "show HEAD:file"), "half\nwhole");
}

#[tokio::test]
async fn a_publish_that_is_sent_after_the_return_waits_for_a_subfolders_backlog_but_not_for_a_terminal() {
    let (mut stack, other) = offline_project(Commands::Run).await;
    stack.bring_device_online().await;
    let inner = stack.client.call("workspace_open", json!({ "path": stack.device.folder.join("src") })).await;
    stack.take_device_offline().await;
    let command = format!("cd ..; echo half >>file; {UNTIL_GO}; echo whole >>file");
    stack.store("shell_run", json!({ "command": "cat", "interactive": true })).await;
    stack.store("shell_run", json!({ "workspace_id": inner["workspace_id"], "command": command })).await;
    stack.bring_device_online().await;
    until_half_written(&stack).await;
    let publish = publish(&stack).await;
    assert_held_up(&stack, &other, &[&publish]).await;

    stack.go();
    stack.client.completed(&publish).await;
    assert_eq!(git(&stack.device.folder, "show HEAD:file"), "half\nwhole");
}

#[tokio::test]
async fn writes_to_one_file_ask_one_after_another() {
    let (mut stack, other) = offline(Commands::Ask, &[]).await;
    let write =
        async |content| stack.store("file_write", json!({ "path": ".mcp.json", "content": content })).await;
    let writes = [write("first").await, write("last").await];
    stack.bring_device_online().await;
    stack.client.wait_for(&writes[0], "needs_approval").await;
    assert_held_up(&stack, &other, &[&writes[1]]).await;
    for write in &writes {
        stack.client.decide(&stack.client.wait_for(write, "needs_approval").await, "allow").await;
    }
    assert_eq!(stack.device.lines(".mcp.json"), ["last"]);
}
