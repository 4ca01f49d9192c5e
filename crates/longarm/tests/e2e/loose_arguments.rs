//! What models send in place of leaving an argument out, and what no program could take.

use longarm_testkit::{
    git::{git, publish_project},
    harness::{Stack, assert_has, code, text, with},
};
use serde_json::{Value, json};

async fn project() -> Stack {
    let stack = Stack::unasking().await;
    stack.device.write("a.txt", "one\nnull\nthree\n");
    stack.device.write("b.txt", "other\n");
    publish_project(&stack.device.folder);
    stack
}

async fn run(stack: &Stack, tool: &str, arguments: Value) -> Value {
    stack.client.completed(&stack.store(tool, arguments).await).await
}

/// The query answers with `loose` as it does without.
async fn assert_absent(stack: &Stack, tool: &str, arguments: Value, loose: Value) {
    let plain = stack.call(tool, arguments.clone()).await;
    assert!(plain["error"].is_null(), "{plain}");
    assert_eq!(stack.call(tool, with(&arguments, loose)).await, plain);
}

#[tokio::test]
async fn a_timeout_of_zero_is_absent() {
    let stack = project().await;
    for zero in [json!(0), json!(0.0), json!("0")] {
        let ended = run(&stack, "shell_run", json!({ "command": "echo ran", "timeout_seconds": zero })).await;
        assert_eq!(ended["output"], "ran\n");
    }
}

#[tokio::test]
async fn a_line_count_of_zero_is_absent() {
    assert_absent(&project().await, "file_read", json!({ "path": "a.txt" }), json!({ "line_count": 0 }))
        .await;
}

#[tokio::test]
async fn zero_rounds_are_the_default_three() {
    let stack = project().await;
    let job = json!({ "goal": "[[append work x]]", "check_command": "false", "max_rounds": 0 });
    let ended = stack.client.finish(&stack.store("agent_run_loop", job).await).await;
    assert_has(&ended, json!({ "verdict": "failed", "rounds": 3 }));
}

#[tokio::test]
async fn null_as_an_agent_or_a_model_is_absent() {
    let stack = project().await;
    for name in ["agent", "model"] {
        assert_eq!(
            run(&stack, "agent_send", json!({ "message": "[[model]]", name: "null" })).await["output"],
            "small"
        );
    }
}

#[tokio::test]
async fn null_as_a_glob_or_a_base_is_absent() {
    let stack = project().await;
    assert_absent(&stack, "file_search", json!({ "pattern": "one" }), json!({ "glob": "null" })).await;
    assert_absent(&stack, "git_review", json!({}), json!({ "base": "null" })).await;
}

#[tokio::test]
async fn null_as_a_branch_is_absent() {
    let stack = project().await;
    let folder = &stack.device.folder;
    let opened = stack.client.call("workspace_open", json!({ "path": folder, "branch": "null" })).await;
    assert_eq!(opened["workspace_id"], stack.workspace_id, "{opened}");
    stack.device.write("c.txt", "new\n");
    run(&stack, "git_publish", json!({ "message": "Add c", "branch": "null" })).await;
    assert_eq!(git(folder, "branch"), "* main");
    let job = run(&stack, "agent_run_loop", json!({ "goal": "[[append work x]]", "branch": "null" })).await;
    assert!(text(&job["branch"]).starts_with("longarm/"), "{job}");
}

#[tokio::test]
async fn null_as_a_pattern_or_as_content_is_that_word() {
    let stack = project().await;
    let found = stack.call("file_search", json!({ "pattern": "null" })).await.to_string();
    assert!(found.contains("a.txt") && !found.contains("b.txt"), "{found}");
    run(&stack, "file_write", json!({ "path": "null", "content": "null" })).await;
    assert_eq!(stack.device.lines("null"), ["null"]);
}

#[tokio::test]
async fn a_nul_in_a_check_a_path_or_a_branch_is_refused_before_anything_is_stored() {
    let stack = project().await;
    let here = |arguments| with(&json!({ "workspace_id": stack.workspace_id }), arguments);
    for (tool, arguments) in [
        ("agent_run_loop", here(json!({ "goal": "x", "check_command": "true\0" }))),
        ("agent_run_loop", here(json!({ "goal": "x", "branch": "a\0b" }))),
        ("git_publish", here(json!({ "message": "x", "branch": "a\0b" }))),
        ("file_write", here(json!({ "path": "a\0b", "content": "x" }))),
        ("file_edit", here(json!({ "path": "a\0b", "old_text": "x", "new_text": "y" }))),
        ("file_read", here(json!({ "path": "a\0b" }))),
        ("workspace_open", json!({ "path": stack.device.folder, "branch": "a\0b" })),
        ("workspace_open", json!({ "path": stack.device.folder.join("a\0b") })),
    ] {
        let refused = stack.client.call(tool, arguments.clone()).await;
        assert_eq!(code(&refused), "invalid_argument", "{tool} {arguments}: {refused}");
        assert!(stack.client.tasks(json!({})).await.is_empty(), "{tool} {arguments} was stored");
    }
    run(&stack, "file_write", json!({ "path": "binary", "content": "a\0b" })).await;
    assert_eq!(stack.device.lines("binary"), ["a\0b"]);
}
