//! What must hold of the state that `real/upgrade/state.rs` has the release make. The `real` suite runs this too.
//!
//! `made` is that module's account of what it did.

use longarm_testkit::{
    git::{git, publish_project},
    harness::{ACCOUNT, Browser, Client, Device, PNG, Stack, assert_has, code, text, with},
    mcp_server::{answer, offer},
};
use serde_json::{Value, json};

const PNG_BASE64: &str = "iVBORw0KGgoAAAANSUhEUg==";

// The release stores an approval as a sentence, so each of these holds what could be taken for a part of one.
pub const COMMAND: &str = "echo \"`echo é`, without a sandbox\" >>ran\n: 'it''s ✓ \\n'";
const AGENTS_COMMAND: &str = "make \"`é`, without a sandbox, with {}\"\n# ✓";
const TERMINAL: &str = "head -n 1 >>typed # \" into the command `é`";
const TYPED: &str = "\"y\" into the command `✓` \\ e\u{301}\t!";
pub const TOOL: &str = "say \"`é`\" of the MCP server \\";
const BRANCH: &str = "fix/`é`\"to\"";

/// The project, its remote, and what the MCP server offers.
pub fn lay_out(device: &Device) {
    device.write("archive/old.txt", "kept");
    device.write("photo.png", PNG);
    offer(device, [TOOL, "other"].map(String::from));
    answer(device, picture());
    publish_project(&device.folder);
    git(&device.folder, &format!("switch -qc {BRANCH}"));
}

/// An MCP tool's result.
pub fn picture() -> Value {
    json!({ "content": [{ "type": "text", "text": "A picture ✓" }, image()] })
}

fn image() -> Value {
    json!({ "type": "image", "data": PNG_BASE64, "mimeType": "image/png" })
}

/// `whole` is a result with its content blocks.
#[track_caller]
pub fn assert_shows_image(whole: &Value) {
    assert_eq!(whole["content"].as_array().unwrap()[1..], [image()], "{whole}");
    assert!(!whole["structuredContent"].to_string().contains(PNG_BASE64), "{whole}");
}

/// Does one thing of each kind that can be allowed for always. `settle` takes each task to its end.
pub async fn do_what_needs_approval(stack: &Stack, peer: &Value, settle: impl AsyncFn(&Value) -> Value) {
    let before = stack.device.lines("ran").len();
    settle(&stack.store("shell_run", json!({ "command": COMMAND })).await).await;
    assert_eq!(stack.device.lines("ran")[before..], ["é, without a sandbox"]);

    let with_options = json!({ "command": AGENTS_COMMAND, "cwd": "sub/`é`" }).to_string();
    for request in [AGENTS_COMMAND, &with_options] {
        assert_eq!(
            settle(&stack.submit(peer, &format!("[[ask {request}]]")).await).await["output"],
            "allowed"
        );
    }

    let terminal = stack.store("shell_run", json!({ "command": TERMINAL, "interactive": true })).await;
    let typing = async {
        stack.client.wait_for(&terminal, "running").await;
        let typed = json!({ "task_id": terminal["task_id"], "text": TYPED, "wait_seconds": 0 });
        settle(&stack.client.call("task_input", typed).await).await
    };
    tokio::join!(settle(&terminal), typing);
    assert_eq!(stack.device.lines("typed").last().unwrap(), TYPED);

    let call = json!({ "server": "local", "tool": TOOL, "arguments": { "n": before }, "wait_seconds": 0 });
    assert_eq!(settle(&stack.client.call("mcp_call_tool", call).await).await["output"], "A picture ✓");

    let pushed = settle(&stack.store("git_publish", json!({ "message": "Work", "push": true })).await).await;
    assert_eq!(
        pushed["commit"],
        git(stack.device.folder.join("../origin.git"), &format!("rev-parse {BRANCH}"))
    );
}

/// All that the gateway answers by itself. `client` has the release's token.
pub async fn the_ledger_is_whole(gateway_url: &str, client: &Client, made: &Value) {
    let person = Browser::signed_in(gateway_url, ACCOUNT).await;
    for call in made["calls"].as_array().unwrap() {
        let (tool, result) = (text(&call["tool"]), &call["result"]);
        assert_has(&client.status(result).await, result.clone());
        let again = client.call_whole(&tool, call["arguments"].clone()).await;
        assert_has(&again["structuredContent"], with(result, json!({ "replayed": true })));
        if tool == "mcp_call_tool" {
            assert_shows_image(&again);
            assert_shows_image(
                &client.call_whole("task_status", json!({ "task_id": result["task_id"] })).await,
            );
        }
        assert_eq!(person.get(&format!("/tasks/{}", text(&result["task_id"]))).await.status, 200, "{tool}");
    }
    let taken = json!({ "workspace_id": made["peer"]["workspace_id"], "command": "true", "retry_token": "file_write" });
    assert_eq!(code(&client.call("shell_run", taken).await), "retry_token_conflict");

    assert_has(
        &client.call("list_ai_sessions", json!({ "query": "totals" })).await["ai_sessions"][0],
        made["session"].clone(),
    );
    let recap =
        client.call("resume_ai_session", json!({ "ai_session_id": made["session"]["ai_session_id"] })).await;
    assert_has(&recap, made["session"].clone());
    assert_eq!(recap["peers"][0]["peer_id"], made["peer"]["peer_id"], "{recap}");
}

/// All that takes the device.
pub async fn the_work_goes_on(stack: &Stack, made: &Value) {
    let client = &stack.client;
    assert_eq!(client.completed(&made["unheard"]).await["output"], "unheard ✓\n");
    assert_eq!(client.completed(&made["unheard_image"]).await["output"], "A picture ✓");
    assert_shows_image(
        &client.call_whole("task_status", json!({ "task_id": made["unheard_image"]["task_id"] })).await,
    );
    assert_eq!(client.completed(&made["queued"]).await["output"], "queued ✓");
    assert_eq!(stack.device.lines("once"), ["unheard", "queued"]);

    let recalled = client.completed(&stack.submit(&made["peer"], "[[recall]][[model]]").await).await;
    let recalled = text(&recalled["output"]);
    assert!(recalled.contains("Remember the café") && recalled.ends_with("large"), "{recalled}");

    the_approvals_hold(stack, &made["peer"]).await;
    the_config_holds(stack, &made["peer"]).await;
}

async fn the_approvals_hold(stack: &Stack, peer: &Value) {
    do_what_needs_approval(stack, peer, async |task| stack.client.completed(task).await).await;
    let listed = stack.device.home.run(&["device", "approvals", "list"]).await;
    for part in ["`echo é`", "make ", "sub/`é`", "head -n 1 >>typed", "`✓`", "say ", "fix/`é`", "origin.git"]
    {
        assert!(listed.contains(part), "{part} in {listed}");
    }

    // They cover no more than they did.
    let first_line = COMMAND.lines().next().unwrap();
    let elsewhere = stack.other_workspace("ask").await;
    for task in [
        stack.store("shell_run", json!({ "command": first_line })).await,
        stack.store("shell_run", with(&elsewhere, json!({ "command": COMMAND }))).await,
        stack.client.call("mcp_call_tool", json!({ "server": "local", "tool": "other" })).await,
    ] {
        assert_eq!(code(&stack.client.decide(&task, "deny").await), "not_allowed");
    }
}

/// Allowing a folder has just made this build write the config again.
async fn the_config_holds(stack: &Stack, peer: &Value) {
    let device = stack.client.device(&stack.device.id).await;
    assert_has(
        &device,
        json!({ "agents": ["scripted"], "mcp_servers": ["by hand", "local"], "problem": null }),
    );
    let refused = stack.call("file_write", json!({ "path": "archive/old.txt", "content": "" })).await;
    assert_eq!(code(&stack.client.finish(&refused).await), "not_allowed");
    assert_eq!(stack.device.lines("calls").last().unwrap(), "hi");
    assert_eq!(stack.send(peer, "[[env AGENTS_KEY]]").await["output"], "sesame");

    let config = std::fs::read_to_string(stack.device.home.state().join("device/config.toml")).unwrap();
    for entry in ["models.invalid:8443", "notes é", "trusted = true", "Zürich"] {
        assert!(config.contains(entry), "{entry} in {config}");
    }
}
