//! Snapshots of what each tool answers.

mod models;
mod transcript;

use longarm_testkit::{
    git::publish_project,
    harness::{ACCOUNT, Device, PNG, Stack, UNTIL_GO, until, with},
    mcp_server,
};
use serde_json::json;
use transcript::Transcript;

const UNKNOWN: &str = "01000000-0000-7000-8000-000000000000";

#[tokio::test]
async fn devices_and_refused_calls_answer_as_recorded() {
    let stack = Stack::without_sandbox().await;
    let mut log = Transcript::of(&stack);
    log.call("list_devices", json!({})).await;
    log.call("file_read", json!({})).await;
    log.here("file_read", json!({ "path": ".", "lines": 3 })).await;
    log.here("file_read", json!({ "path": ".", "start_line": "first" })).await;
    log.here("file_read", json!({ "path": ".", "workspace_id": UNKNOWN })).await;
    log.here("file_read", json!({ "path": ".", "device_name": "Laptop" })).await;
    log.call("task_status", json!({ "task_id": UNKNOWN })).await;
    Device::pair(&stack.gateway, "Laptop").await;
    log.call("mcp_list_tools", json!({})).await;
    log.client = stack.gateway.client_with(ACCOUNT, "read").await;
    log.here("shell_run", json!({ "command": "true" })).await;
    log.assert_is("devices");
}

#[tokio::test]
async fn diagnostics_answer_as_recorded() {
    let stack = Stack::without_sandbox().await;
    let mut log = Transcript::of(&stack);
    log.call("connection_diagnostics", json!({})).await;
    stack.gateway.add_account("newcomer").await;
    log.client = stack.gateway.client("newcomer").await;
    log.call("connection_diagnostics", json!({})).await;
    log.call("list_devices", json!({})).await;
    log.assert_is("diagnostics");
}

#[tokio::test]
async fn the_file_tools_answer_as_recorded() {
    let stack = Stack::start().await;
    let mut log = Transcript::of(&stack);
    stack.device.write("photo.png", PNG);
    stack.device.write("program.bin", b"\x7fELF\0\0\x01\x02");
    let write = json!({ "path": "src/a.txt", "content": "one\ntwo ✓\ntwo\n", "retry_token": "t" });
    let other = log.here("file_write", json!({ "path": "b.txt", "content": "one\n" })).await;
    for tool in ["git_review", "workspace_undo"] {
        log.here(tool, json!({ "task_id": other["task_id"] })).await;
    }
    log.here("file_write", write.clone()).await;
    log.here("file_write", write.clone()).await;
    log.here("file_write", with(&write, json!({ "content": "other" }))).await;
    for old_text in ["one", "two", "absent"] {
        log.here("file_edit", json!({ "path": "src/a.txt", "old_text": old_text, "new_text": "1" })).await;
    }
    for path in [".", "src/a.txt", "photo.png", "program.bin", "missing.txt", "../state/device/identity.json"]
    {
        log.here("file_read", json!({ "path": path })).await;
    }
    log.here("file_read", json!({ "path": "src/a.txt", "start_line": 2, "line_count": 1 })).await;
    log.here("file_read", json!({ "paths": ["src/a.txt", "photo.png", "src/A.txt"] })).await;
    log.here("file_write", json!({ "path": "src/a.txt", "content": "", "if_version": "v0" })).await;
    log.here("file_edit", json!({ "path": "src/a.txt", "old_text": "two  ✓", "new_text": "" })).await;
    for search in [
        json!({ "pattern": "✓", "context": 1 }),
        json!({ "pattern": "two" }),
        json!({ "glob": "*.txt" }),
        json!({ "pattern": "absent" }),
        json!({ "pattern": "(" }),
    ] {
        log.here("file_search", search).await;
    }
    let protected = log.here("file_write", json!({ "path": ".mcp.json", "content": "{}" })).await;
    log.decide(&protected, "deny").await;
    stack.allow("read").await;
    log.here("file_write", json!({ "path": "b.txt", "content": "" })).await;
    log.assert_is("files");
}

#[tokio::test]
async fn the_git_and_workspace_tools_answer_as_recorded() {
    let stack = Stack::start().await;
    let (mut log, folder) = (Transcript::of(&stack), &stack.device.folder);
    log.here("git_review", json!({})).await;
    stack.device.write("src/a.txt", "one\n");
    publish_project(folder);
    log.call("workspace_open", json!({ "path": stack.device.home.path() })).await;
    let sub = log.call("workspace_open", json!({ "path": folder.join("src") })).await;
    log.call("workspace_close", json!({ "workspace_id": sub["workspace_id"] })).await;
    log.here("workspace_close", json!({})).await;

    let tree = log.call("workspace_open", json!({ "path": folder, "branch": "fix" })).await;
    let tree = json!({ "workspace_id": tree["workspace_id"] });
    stack.call("file_write", with(&tree, json!({ "path": "src/a.txt", "content": "two\n" }))).await;
    log.call("git_review", tree.clone()).await;
    log.call("workspace_close", tree.clone()).await;
    let publish = log.call("git_publish", with(&tree, json!({ "message": "Change a", "push": true }))).await;
    log.decide(&publish, "allow").await;
    log.call("git_publish", with(&tree, json!({ "message": "Nothing" }))).await;
    log.call("git_review", with(&tree, json!({ "base": "absent" }))).await;
    log.call("workspace_close", tree).await;
    log.assert_is("git");
}

#[tokio::test]
async fn commands_answer_as_recorded() {
    let stack = Stack::without_sandbox().await;
    let mut log = Transcript::of(&stack);
    for decision in ["deny", "allow"] {
        let asking = log.here("shell_run", json!({ "command": "echo é" })).await;
        log.decide(&asking, decision).await;
    }
    stack.allow("full").await;
    log.here("shell_run", json!({ "command": "echo no >&2; exit 3" })).await;
    log.here("shell_run", json!({ "command": UNTIL_GO, "timeout_seconds": 0.1 })).await;
    log.here("shell_run", json!({ "command": " " })).await;

    let line = "stty -echo; echo ready; read -r line; echo \"got $line\"";
    let terminal = stack.store("shell_run", json!({ "command": line, "interactive": true })).await;
    until("it is ready", async || stack.client.status(&terminal).await["output"] == "ready\n").await;
    let task = json!({ "task_id": terminal["task_id"] });
    log.call("task_status", with(&task, json!({ "wait_seconds": 0 }))).await;
    log.call("task_input", with(&task, json!({ "text": "yes" }))).await;
    stack.client.finish(&terminal).await;
    log.call("task_status", with(&task, json!({ "cursor": "6" }))).await;
    log.call("task_input", with(&task, json!({ "text": "late" }))).await;
    log.assert_is("commands");
}

#[tokio::test]
async fn peers_and_ai_sessions_answer_as_recorded() {
    let stack = Stack::without_sandbox().await;
    let mut log = Transcript::of(&stack);
    let session = log.call("start_ai_session", json!({ "title": "Shop", "goal": "Add tax" })).await;
    let session = json!({ "ai_session_id": session["ai_session_id"] });
    let created =
        log.here("agent_create_peer", with(&session, json!({ "name": "Tax", "workflow_id": "w" }))).await;
    let bare = json!({ "peer_id": created["peer_id"] });
    let peer = with(&with(&session, bare.clone()), json!({ "workflow_id": "w" }));
    let saying = |message: &str| with(&peer, json!({ "message": message }));
    log.here("agent_send_peer", saying("[[write a.txt one]][[usage 10 100]]")).await;
    let asking = log.here("agent_send_peer", saying("[[ask make test]]")).await;
    log.decide(&asking, "deny").await;
    log.here("agent_send_peer", saying("[[say half]][[stop max_tokens]]")).await;
    log.here("agent_send_peer", saying("[[fail out of luck]]")).await;
    log.here("agent_send_peer", with(&bare, json!({ "message": "hello" }))).await;
    log.call("agent_list_peers", json!({})).await;
    log.call("agent_list_peers", bare.clone()).await;
    log.call("list_ai_sessions", json!({})).await;
    log.call("resume_ai_session", session).await;
    log.call("resume_ai_session", json!({ "ai_session_id": UNKNOWN })).await;
    log.call("agent_close_peer", bare).await;
    log.here("agent_send_peer", saying("hello")).await;
    log.here("agent_list_peers", json!({})).await;
    log.here("agent_send", json!({ "message": "hello" })).await;
    log.here("agent_send", json!({ "message": "hello", "agent": "nobody" })).await;
    log.assert_is("agents");
}

#[tokio::test]
async fn queued_cancelled_and_interrupted_tasks_answer_as_recorded() {
    let mut stack = Stack::without_sandbox().await;
    stack.allow("full").await;
    let mut log = Transcript::of(&stack);
    let mut started = Vec::new();
    for name in ["cancelled", "interrupted"] {
        let task = stack.store("shell_run", json!({ "command": format!("echo {name}; {UNTIL_GO}") })).await;
        until("it has spoken", async || stack.client.status(&task).await["output"] != "").await;
        started.push(json!({ "task_id": task["task_id"] }));
    }
    log.call("task_cancel", started[0].clone()).await;
    stack.take_device_offline().await;
    log.call("task_status", started[1].clone()).await;
    log.here("file_read", json!({ "path": "." })).await;
    let queued = log.here("file_write", json!({ "path": "a.txt", "content": "one" })).await;
    log.call("task_status", json!({})).await;
    log.call("task_cancel", json!({ "task_id": queued["task_id"] })).await;
    stack.bring_device_online().await;
    log.call("task_status", started[1].clone()).await;
    log.assert_is("tasks");
}

#[tokio::test]
async fn the_run_loop_answers_as_recorded() {
    let stack = Stack::without_sandbox().await;
    stack.allow("full").await;
    let mut log = Transcript::of(&stack);
    stack.device.write("a.txt", "one\n");
    publish_project(&stack.device.folder);
    let job = json!({ "goal": "[[append b.txt two]][[say VERDICT: APPROVE]]", "max_rounds": 1, "wait_seconds": 50 });
    let passing = json!({ "branch": "good", "check_command": "cat b.txt", "push": true });
    log.here("agent_run_loop", with(&job, passing)).await;
    log.here("agent_run_loop", with(&job, json!({ "branch": "bad", "check_command": "echo no; exit 7" })))
        .await;
    log.here("agent_run_loop", with(&job, json!({ "branch": "read", "reviewer": "scripted" }))).await;
    log.here("agent_run_loop", with(&job, json!({ "max_rounds": 21 }))).await;
    log.assert_is("run_loop");
}

#[tokio::test]
async fn local_mcp_servers_answer_as_recorded() {
    let stack = Stack::start().await;
    let mut log = Transcript::of(&stack);
    mcp_server::offer(&stack.device, ["greet".to_owned()]);
    let content = json!([{ "type": "text", "text": "hello" }, { "type": "image", "data": "AAAA", "mimeType": "image/png" }]);
    mcp_server::answer(&stack.device, json!({ "content": content, "structuredContent": { "rows": 1 } }));
    mcp_server::add(&stack.device, &[]).await;
    for listing in [json!({}), json!({ "server": "local" }), json!({ "server": "absent" })] {
        log.call("mcp_list_tools", listing).await;
    }
    let call = json!({ "server": "local", "tool": "greet", "arguments": { "name": "É" } });
    let asking = log.call("mcp_call_tool", call.clone()).await;
    log.decide(&asking, "allow_always").await;
    log.call("mcp_call_tool", with(&call, json!({ "tool": "absent" }))).await;
    mcp_server::answer(
        &stack.device,
        json!({ "isError": true, "content": [{ "type": "text", "text": "no such row" }] }),
    );
    log.call("mcp_call_tool", call).await;
    log.assert_is("local_mcp");
}
