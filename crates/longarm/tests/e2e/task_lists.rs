//! `task_status` for several tasks: those that it is given, and the list.

use longarm_testkit::harness::{ACCOUNT, Stack, UNTIL_GO, assert_has, text, with};
use serde_json::{Value, json};

fn ids<'a>(tasks: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    tasks.into_iter().map(|task| text(&task["task_id"])).collect()
}

/// Waits on `tasks`, and gives their rows in the same order.
async fn wait_on<const N: usize>(stack: &Stack, tasks: [&Value; N], seconds: u32) -> [Value; N] {
    let rows = stack.client.tasks(json!({ "task_ids": ids(tasks), "wait_seconds": seconds })).await;
    assert_eq!(rows.len(), N, "{rows:?}");
    tasks.map(|task| {
        rows.iter().find(|row| row["task_id"] == task["task_id"]).expect("a row for each").clone()
    })
}

/// With these limits, a wait that nothing ends would outlast the client's patience.
const LONG_WAIT: u32 = 600;

async fn with_endless_turn() -> (Stack, Value) {
    let stack = Stack::without_sandbox_with(&["--max-wait-seconds", &LONG_WAIT.to_string()]).await;
    let turn = stack.store("agent_send", json!({ "message": "[[wait never]]" })).await;
    stack.client.wait_for(&turn, "running").await;
    (stack, turn)
}

#[tokio::test]
async fn a_wait_on_several_tasks_returns_when_any_ends() {
    let (stack, endless) = with_endless_turn().await;
    let ending = stack.store("agent_send", json!({ "message": "[[wait ../signals/go]]" })).await;
    stack.client.wait_for(&ending, "running").await;
    let release = async {
        assert!(wait_on(&stack, [&endless, &ending], 0).await.iter().all(|row| row["status"] == "running"));
        stack.go();
    };
    let ([first, second], ()) = tokio::join!(wait_on(&stack, [&endless, &ending], LONG_WAIT), release);
    assert_has(&first, json!({ "status": "running", "summary": "[[wait never]]", "approval": null }));
    assert_has(&second, json!({ "status": "completed", "summary": "[[wait ../signals/go]]" }));
    assert_eq!(wait_on(&stack, [&endless, &ending], LONG_WAIT).await[1]["status"], "completed");
}

#[tokio::test]
async fn a_wait_on_several_tasks_returns_when_any_needs_a_person() {
    let (stack, endless) = with_endless_turn().await;
    let asking = stack.store("agent_send", json!({ "message": "[[wait ../signals/go]][[ask make]]" })).await;
    let release = async {
        stack.client.wait_for(&asking, "running").await;
        stack.go();
    };
    let ([first, second], ()) = tokio::join!(wait_on(&stack, [&endless, &asking], LONG_WAIT), release);
    assert_eq!([&first["status"], &second["status"]], ["running", "needs_approval"]);
    assert_eq!(second["approval"], stack.client.status(&asking).await["approval"]);
}

#[tokio::test]
async fn a_wait_on_several_tasks_shows_nothing_of_another_account_or_scope() {
    let (stack, turn) = with_endless_turn().await;
    assert_eq!(wait_on(&stack, [&turn], 0).await[0]["summary"], "[[wait never]]");
    stack.gateway.add_account("stranger").await;
    for client in [stack.gateway.client("stranger").await, stack.gateway.client_with(ACCOUNT, "read").await] {
        let answer = client.call("task_status", json!({ "task_ids": ids([&turn]), "wait_seconds": 0 })).await;
        assert!(
            !answer.to_string().contains("wait never") && !answer.to_string().contains("running"),
            "{answer}"
        );
    }
}

#[tokio::test]
async fn the_list_is_filtered_by_workspace_and_by_status() {
    let stack = Stack::without_sandbox().await;
    let (here, other) = (json!({ "workspace_id": stack.workspace_id }), stack.other_workspace("full").await);
    let reach = async |status, tool, arguments| {
        stack.client.wait_for(&stack.store(tool, arguments).await, status).await
    };
    let write = json!({ "path": "a.txt", "content": "one" });
    let written = reach("completed", "file_write", write.clone()).await;
    let asking = reach("needs_approval", "shell_run", json!({ "command": "true" })).await;
    let written_there = reach("completed", "file_write", with(&other, write)).await;
    let running = reach("running", "shell_run", with(&other, json!({ "command": UNTIL_GO }))).await;

    for (filters, expected) in [
        (here.clone(), vec![&asking, &written]),
        (other, vec![&running, &written_there]),
        (json!({ "status": "completed" }), vec![&written_there, &written]),
        (json!({ "status": "needs_approval" }), vec![&asking]),
        (json!({ "status": "running" }), vec![&running]),
        (json!({ "status": "failed" }), vec![]),
        (with(&here, json!({ "status": "completed" })), vec![&written]),
    ] {
        assert_eq!(ids(&stack.client.tasks(filters.clone()).await), ids(expected), "{filters}");
    }
}

#[tokio::test]
async fn each_row_is_summed_up_by_its_command_its_message_or_its_path() {
    let stack = Stack::unasking().await;
    let long = format!("Mend the café{}", " and more".repeat(20_000));
    for (tool, arguments, start) in [
        ("shell_run", json!({ "command": "echo \"é\"" }), "echo \"é\""),
        ("agent_send", json!({ "message": "Fix the test" }), "Fix the test"),
        ("agent_send", json!({ "message": long }), "Mend the café and more"),
        (
            "file_write",
            json!({ "content": "x".repeat(1 << 20) + "end", "path": "src/large.txt" }),
            "src/large.txt",
        ),
        ("file_edit", json!({ "path": "src/large.txt", "old_text": "end", "new_text": "" }), "src/large.txt"),
    ] {
        let task = stack.client.completed(&stack.store(tool, arguments).await).await;
        let row = stack.client.tasks(json!({})).await.remove(0);
        assert_eq!(row["task_id"], task["task_id"]);
        assert!(row["summary"].as_str().is_some_and(|summary| summary.starts_with(start)), "{row}");
    }
    assert_eq!(stack.client.tasks(json!({})).await.len(), 5, "the summaries are short enough for one page");
}
