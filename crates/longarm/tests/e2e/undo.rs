//! Seeing and taking back what a task did.

use longarm_testkit::{
    git::{git, publish_project},
    harness::{ACCOUNT, Stack, UNTIL_GO, assert_has, code, text, until, with},
};
use serde_json::{Value, json};

const DESTROY: &str = "git checkout -q README.md && rm NOTES.txt";

/// A repository with work that is not committed.
async fn with_uncommitted_work(stack: Stack) -> Stack {
    stack.device.write("README.md", "committed\n");
    publish_project(&stack.device.folder);
    stack.device.write("README.md", "committed\nuncommitted\n");
    stack.device.write("NOTES.txt", "notes\n");
    stack
}

fn assert_work_is_back(stack: &Stack) {
    assert_eq!(stack.device.lines("README.md"), ["committed", "uncommitted"]);
    assert_eq!(stack.device.lines("NOTES.txt"), ["notes"]);
}

async fn run(stack: &Stack, command: &str) -> Value {
    stack.client.completed(&stack.store("shell_run", json!({ "command": command })).await).await
}

/// Returns once the command has done its work, and waits for [`Stack::go`].
async fn start(stack: &Stack, command: &str) -> Value {
    let task =
        stack.store("shell_run", json!({ "command": format!("{command}; echo done; {UNTIL_GO}") })).await;
    until("it has done its work", async || stack.client.status(&task).await["output"] == "done\n").await;
    task
}

async fn undo_paths(stack: &Stack, task: &Value, paths: &[&str]) -> Value {
    stack.call("workspace_undo", json!({ "task_id": task["task_id"], "paths": paths })).await
}

async fn undo(stack: &Stack, task: &Value) -> Value {
    undo_paths(stack, task, &[]).await
}

fn stores(stack: &Stack) -> usize {
    std::fs::read_dir(stack.device.home.state().join("device/checkpoints")).map_or(0, Iterator::count)
}

#[tokio::test]
async fn what_a_turns_command_destroyed_is_listed_shown_undone_and_told_to_the_peer() {
    let stack = with_uncommitted_work(Stack::start().await).await;
    let peer = stack.peer().await;
    let turn = stack.send(&peer, &format!("[[run {DESTROY}]]")).await;
    assert_eq!(turn["changed_files"], json!(["NOTES.txt", "README.md"]));

    let review = stack.call("git_review", json!({ "task_id": turn["task_id"] })).await;
    assert_has(&review, json!({ "files_changed": 2, "insertions": 0, "deletions": 2, "more": false }));
    assert!(text(&review["diff"]).ends_with("@@ -1,2 +1 @@\n committed\n-uncommitted\n"), "{review}");

    let undone = undo(&stack, &turn).await;
    assert_has(
        &undone,
        json!({ "restored": ["NOTES.txt", "README.md"], "conflicts": [], "next": "It is done." }),
    );
    assert_work_is_back(&stack);
    let told = text(&stack.send(&peer, "go on").await["output"]);
    assert!(told.contains("undid") && told.contains("NOTES.txt") && told.ends_with("go on"), "{told}");
    assert_eq!(stack.send(&peer, "and on").await["output"], "and on");
}

#[tokio::test]
async fn a_write_over_the_owners_line_is_undone_in_a_folder_that_is_no_repository() {
    let stack = Stack::start().await;
    stack.device.write("list", "one\nthe owner's\n");
    let write = stack.call("file_write", json!({ "path": "list", "content": "one\ntwo\n" })).await;
    assert_eq!(write["changed_files"], json!(["list"]));
    let review = stack.call("git_review", json!({ "task_id": write["task_id"] })).await;
    assert!(text(&review["diff"]).ends_with("-the owner's\n+two\n"), "{review}");
    undo(&stack, &write).await;
    assert_eq!(stack.device.lines("list"), ["one", "the owner's"]);
}

#[tokio::test]
async fn a_later_edit_is_a_conflict_and_one_made_meanwhile_comes_back_by_undoing_the_undo() {
    let stack = Stack::unasking().await;
    let task = start(&stack, "echo task | tee later >own").await;
    stack.device.write("meanwhile", "owner\n");
    stack.go();
    stack.client.completed(&task).await;
    stack.device.write("later", "owner\n");

    let undone = undo(&stack, &task).await;
    assert_has(&undone, json!({ "restored": ["meanwhile", "own"], "conflicts": ["later"] }));
    assert!(text(&undone["next"]).starts_with("Not all"), "{undone}");
    assert_eq!(undo_paths(&stack, &undone, &["meanwhile"]).await["restored"], json!(["meanwhile"]));
    assert_eq!(["later", "meanwhile", "own"].map(|name| stack.device.lines(name).len()), [1, 1, 0]);
}

#[tokio::test]
async fn an_interrupted_task_is_undone_after_the_restart_by_naming_paths() {
    let mut stack = with_uncommitted_work(Stack::unasking().await).await;
    let task = start(&stack, DESTROY).await;
    assert_eq!(code(&undo(&stack, &task).await), "conflict");
    stack.take_device_offline().await;
    stack.bring_device_online().await;
    stack.client.wait_for(&task, "interrupted").await;

    let refused = undo(&stack, &task).await;
    assert!(text(&refused["error"]["message"]).ends_with("NOTES.txt, README.md"), "{refused}");
    assert_eq!(code(&undo_paths(&stack, &task, &["NOTES.txt", "other"]).await), "not_found");
    assert_eq!(code(&undo_paths(&stack, &task, &["../NOTES.txt"]).await), "invalid_argument");
    undo_paths(&stack, &task, &["."]).await;
    assert_work_is_back(&stack);
}

#[tokio::test]
async fn a_cancelled_task_is_undone_and_overlapped_ones_need_paths() {
    let stack = with_uncommitted_work(Stack::unasking().await).await;
    let task = start(&stack, DESTROY).await;
    let cancelled = stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
    assert!(text(&cancelled["next"]).contains("workspace_undo"), "{cancelled}");
    undo(&stack, &task).await;
    assert_work_is_back(&stack);

    let (slow, quick) = (start(&stack, "touch slow").await, run(&stack, "touch quick").await);
    stack.go();
    assert_has(&quick, json!({ "changed_files": ["quick"], "overlapped": true }));
    assert_has(
        &stack.client.completed(&slow).await,
        json!({ "changed_files": ["quick", "slow"], "overlapped": true }),
    );
    assert_eq!(code(&undo(&stack, &slow).await), "invalid_argument");
    assert_eq!(undo_paths(&stack, &slow, &["slow"]).await["restored"], json!(["slow"]));
    assert!(stack.device.folder.join("quick").exists());
}

#[tokio::test]
async fn a_loops_commit_and_a_publish_are_undone_but_not_a_push() {
    let stack = with_uncommitted_work(Stack::start().await).await;
    stack.allow("full").await;
    let head = git(&stack.device.folder, "rev-parse HEAD");
    let looped = stack.call("agent_run_loop", json!({ "goal": "[[append new x]]", "branch": "work" })).await;
    assert_eq!(looped["changed_files"], json!([".git", "new"]), "{looped}");
    assert_eq!(code(&undo(&stack, &looped).await), "not_found");
    let in_worktree = json!({ "workspace_id": looped["workspace_id"] });
    stack
        .client
        .completed(
            &stack.call("workspace_undo", with(&in_worktree, json!({ "task_id": looped["task_id"] }))).await,
        )
        .await;
    assert_eq!(git(&stack.device.folder, "rev-parse work"), head);
    assert_eq!(stack.client.call("workspace_close", in_worktree).await["worktree_removed"], true);
    assert_eq!(stores(&stack), 1);

    let published = stack.call("git_publish", json!({ "message": "Work", "push": true })).await;
    assert_has(&published, json!({ "changed_files": [".git"], "not_undoable": ["the push to origin"] }));
    undo(&stack, &published).await;
    assert_eq!(git(&stack.device.folder, "rev-parse HEAD"), head);
    assert_eq!(git(&stack.device.folder, "status --short"), " M README.md\n?? NOTES.txt");
}

#[tokio::test]
async fn a_result_names_the_ignored_folders_that_its_task_could_have_changed() {
    let stack = Stack::unasking().await;
    stack.device.write("node_modules/a/index.js", "");
    let named = json!(["node_modules/ (ignored folder)"]);
    assert_has(
        &run(&stack, "rm node_modules/a/index.js").await,
        json!({ "changed_files": [], "not_undoable": named }),
    );
    for (path, expected) in [("node_modules/b.js", named), ("b.js", Value::Null)] {
        assert_eq!(
            stack.call("file_write", json!({ "path": path, "content": "" })).await["not_undoable"],
            expected
        );
    }
}

#[tokio::test]
async fn bringing_back_an_agents_settings_takes_an_approval_and_any_undo_the_write_scope() {
    let stack = Stack::start().await;
    stack.device.write(".mcp.json", "{}");
    let turn = stack.send(&stack.peer().await, "[[run rm .mcp.json]]").await;
    let arguments = json!({ "workspace_id": stack.workspace_id, "task_id": turn["task_id"] });
    let reader = stack.gateway.client_with(ACCOUNT, "agents,read").await;
    assert_eq!(code(&reader.call("workspace_undo", arguments).await), "not_allowed");
    let asking = undo(&stack, &turn).await;
    assert!(stack.device.lines(".mcp.json").is_empty());
    assert_eq!(stack.client.decide(&asking, "allow").await["restored"], json!([".mcp.json"]));
}

#[tokio::test]
async fn a_long_diff_is_paged_whole() {
    let stack = Stack::unasking().await;
    let task = run(&stack, "seq 20000 >numbers").await;
    let (mut diff, mut page) = (String::new(), json!({ "more": true }));
    while page["more"] == true {
        page =
            stack.call("git_review", json!({ "task_id": task["task_id"], "cursor": page["cursor"] })).await;
        diff += &text(&page["diff"]);
    }
    assert!(diff.lines().skip(5).eq((1..=20_000).map(|number| format!("+{number}"))));
}

#[tokio::test]
async fn checkpoints_begin_when_a_folder_is_allowed_and_go_when_it_is_denied() {
    let stack = Stack::start().await;
    let other = stack.other_workspace("full").await;
    until("both folders are copied", async || stores(&stack) == 2).await;
    let task = stack.store("shell_run", with(&other, json!({ "command": UNTIL_GO }))).await;
    stack.client.wait_for(&task, "running").await;
    stack.device.home.run(&["device", "deny", "other"]).await;
    stack.client.wait_for(&task, "failed").await;
    assert_eq!(stores(&stack), 1);
}

#[tokio::test]
async fn a_task_without_a_checkpoint_says_so_and_never_gets_a_stale_one() {
    let mut stack = Stack::unasking().await;
    let earlier = run(&stack, "echo one >file").await;
    stack.take_device_offline().await;
    let (folder, aside) =
        (stack.device.home.state().join("device/checkpoints"), stack.device.home.path().join("aside"));
    std::fs::rename(&folder, &aside).unwrap();
    std::fs::write(&folder, "").unwrap();
    stack.bring_device_online().await;
    let unsaved = run(&stack, "echo two >file").await;
    assert!(
        unsaved["changed_files"].is_null() && text(&unsaved["not_undoable"][0]).contains("no checkpoint"),
        "{unsaved}"
    );

    std::fs::remove_file(&folder).and_then(|()| std::fs::rename(&aside, &folder)).unwrap();
    assert_eq!(code(&undo(&stack, &unsaved).await), "not_found");
    assert_eq!(undo(&stack, &earlier).await["conflicts"], json!(["file"]));
    undo(&stack, &run(&stack, "echo three >file").await).await;
    assert_eq!(stack.device.lines("file"), ["two"]);
}
