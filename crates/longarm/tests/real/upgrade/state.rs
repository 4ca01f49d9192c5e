//! Has the release make the state that `checks` looks at.

use std::{fs, process::Command};

use longarm_testkit::{
    harness::{Stack, UNTIL_GO, text, until, with},
    mcp_server,
};
use serde_json::{Value, json};

use super::{
    add_to_config,
    checks::{COMMAND, TOOL, do_what_needs_approval, lay_out, picture},
    released_pair,
};

const BY_HAND: &str = r#"
# The owner wrote these.
[mcp_servers."by hand"]
trusted = true
transport.stdio = { command = ["true"], folder = "/", env = { CITY = "Zürich" } }

[agent_needs.scripted]
readable = ["/opt/notes é"]
hosts = ["models.invalid:8443"]
variables = ["AGENTS_*"]
"#;

/// Leaves the gateway and the daemon stopped. Also returns an account of what was made.
pub async fn make() -> (Stack, Value) {
    let (gateway, mut device) = released_pair().await;
    lay_out(&device);
    mcp_server::add(&device, &[]).await;
    device.home.run(&["device", "allow", "project/archive", "--access", "read"]).await;
    add_to_config(&device, BY_HAND);
    device.home.env.push(("AGENTS_KEY".into(), "sesame".into()));
    let mut stack = Stack::around(gateway, device).await;

    let named = json!({ "title": "Shop ✓", "goal": "Make the \"totals\" add up\nin €" });
    let id = stack.client.call("start_ai_session", named.clone()).await["ai_session_id"].take();
    let place = json!({ "workspace_id": stack.workspace_id, "ai_session_id": id, "workflow_id": "tax" });
    let created =
        record(&stack, "agent_create_peer", with(&place, json!({ "name": "É", "model": "large" }))).await;
    let peer = with(&place, json!({ "peer_id": created["result"]["peer_id"] }));
    do_what_needs_approval(&stack, &peer, async |task| {
        stack.client.decide(task, "allow_always").await;
        stack.client.completed(task).await
    })
    .await;

    let mut calls = vec![created];
    let here = |arguments| with(&json!({ "workspace_id": stack.workspace_id }), arguments);
    for (tool, arguments) in [
        (
            "agent_send_peer",
            with(&peer, json!({ "message": "Remember the café\0", "images": ["photo.png"] })),
        ),
        ("agent_send", here(json!({ "message": "[[say half]][[fail out of luck]]", "read_only": true }))),
        ("file_write", here(json!({ "path": "é.txt", "content": "one ✓\n" }))),
        ("file_edit", here(json!({ "path": "é.txt", "old_text": "one", "new_text": "two" }))),
        ("shell_run", here(json!({ "command": COMMAND, "timeout_seconds": 60 }))),
        ("git_publish", here(json!({ "message": "Add é", "paths": ["é.txt"] }))),
        (
            "mcp_call_tool",
            json!({ "server": "local", "tool": TOOL, "arguments": { "z": 1.5, "a": ["é", null] } }),
        ),
    ] {
        calls.push(record(&stack, tool, arguments).await);
    }

    let [unheard, unheard_image] = end_tasks_unheard(&mut stack).await;
    stack.gateway.start_again().await;
    let queued = stack.submit(&peer, "[[append once queued]][[say queued ✓]]").await;
    assert!(stack.gateway.process.terminate().await.success());

    let only_id = |task: Value| json!({ "task_id": task["task_id"] });
    let made = json!({
        "session": with(&named, json!({ "ai_session_id": id })), "peer": peer, "calls": calls,
        "unheard": only_id(unheard), "unheard_image": only_id(unheard_image), "queued": only_id(queued),
    });
    (stack, made)
}

/// Makes a call whose retry token is the tool's name. Its result is given without what a replay changes.
async fn record(stack: &Stack, tool: &str, arguments: Value) -> Value {
    let arguments = with(&arguments, json!({ "retry_token": tool }));
    let mut result = stack.client.finish(&stack.client.call(tool, arguments.clone()).await).await;
    assert_eq!(result["status"], if tool == "agent_send" { "failed" } else { "completed" }, "{result}");
    result.as_object_mut().unwrap().retain(|name, _| name != "next" && name != "replayed");
    json!({ "tool": tool, "arguments": arguments, "result": result })
}

/// Ends a command and an MCP call while the gateway is dead, and stops the daemon with their reports in its journal.
async fn end_tasks_unheard(stack: &mut Stack) -> [Value; 2] {
    let line = format!("echo unheard >>once; {UNTIL_GO}; echo unheard ✓");
    let command = stack.store("shell_run", json!({ "command": line })).await;
    let approval = stack.client.wait_for(&command, "needs_approval").await["approval"]["approval_id"].take();
    let allow = json!({ "task_id": command["task_id"], "approval_id": approval, "decision": "allow" });
    tokio::select! {
        early = stack.client.call("task_approve", allow) => panic!("{early}"),
        () = until("the command runs", async || !stack.device.lines("once").is_empty()) => {}
    }

    // The server's answer waits in a pipe.
    let (answer, calls) = (stack.device.folder.join("result.json"), stack.device.lines("calls").len());
    fs::remove_file(&answer).unwrap();
    assert!(Command::new("mkfifo").arg(&answer).status().unwrap().success());
    let call = json!({ "server": "local", "tool": TOOL, "wait_seconds": 0 });
    let tasks = [command, stack.client.call("mcp_call_tool", call).await];
    until("the call arrives", async || stack.device.lines("calls").len() > calls).await;

    stack.gateway.process.kill().await;
    stack.go();
    mcp_server::answer(&stack.device, picture());
    for task in &tasks {
        let id = text(&task["task_id"]);
        let report =
            regex::bytes::Regex::new(&format!(r#"{id}","seq":\d+,"mark":\d+,"status":"completed""#)).unwrap();
        let log = stack.device.home.state().join("device/journal.db-wal");
        until("its end is journalled", async || report.is_match(&fs::read(&log).unwrap())).await;
    }
    assert!(stack.device.daemon().terminate().await.success());
    fs::remove_file(&answer).unwrap();
    mcp_server::answer(&stack.device, picture());
    tasks
}
