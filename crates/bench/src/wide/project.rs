//! Agents, tasks, files and git: on a new account and a small project, then on large ones.

use std::time::Duration;

use longarm_testkit::{
    git::{git, publish_project},
    harness::{Stack, text, until},
};
use serde_json::json;

use super::table::{RUNS, Table};
use crate::calls;

pub async fn time(table: &mut Table) -> anyhow::Result<()> {
    let stack = calls::instant_stack(&[]).await;
    stack.device.write("README", "A project.\n");
    publish_project(&stack.device.folder);
    time_all(&stack, table, 1).await;

    for number in 0..20_000 {
        stack
            .device
            .write(&format!("src/{}/{number}.txt", number % 200), format!("file {number}\n").repeat(50));
    }
    git(&stack.device.folder, "add --all");
    git(&stack.device.folder, "-c gc.auto=0 commit -qm more");
    calls::sends(&stack, 8).await.measure(8, Duration::from_secs(8)).await?;
    for number in 0..2_000 {
        stack.client.call("start_ai_session", json!({ "title": format!("Session {number}") })).await;
    }
    table.is_large = true;
    time_all(&stack, table, 100_000).await;
    Ok(())
}

/// `lines` is the size of the messages and of the edited file.
async fn time_all(stack: &Stack, table: &mut Table, lines: usize) {
    let content: String = (0..lines).map(|line| format!("a line of ordinary text {line}\n")).collect();
    peers_and_records(stack, table, &content).await;
    files(stack, table, &content).await;
    review_and_publish(stack, table, "").await;
    stack.allow("ask").await;
    let probe = stack.call("shell_run", json!({ "command": "true" })).await;
    assert_eq!(probe["sandboxed"], true, "install bubblewrap");
    review_and_publish(stack, table, " (sandboxed)").await;
    stack.allow("full").await;
    worktrees(stack, table, lines).await;
}

async fn peers_and_records(stack: &Stack, table: &mut Table, message: &str) {
    for _ in 0..RUNS {
        let created = table.call_here(stack, "agent_create_peer", json!({}), json!({})).await;
        let turn = table.call_here(stack, "agent_send", json!({ "message": message }), json!({})).await;
        assert!(text(&turn["output"]).contains("a line of ordinary text"), "{turn}");
        let (task, peer) = (json!({ "task_id": turn["task_id"] }), json!({ "peer_id": turn["peer_id"] }));
        for (name, arguments) in [
            ("list_devices", json!({})),
            ("connection_diagnostics", json!({})),
            ("workspace_open", json!({ "path": stack.device.folder })),
            ("task_status", task.clone()),
            ("task_status (recent)", json!({})),
            ("task_cancel", task),
            ("agent_list_peers", json!({})),
            ("agent_list_peers (transcript)", peer.clone()),
            ("start_ai_session", json!({ "title": "Work" })),
            ("list_ai_sessions", json!({ "query": "absent" })),
            ("resume_ai_session", json!({ "ai_session_id": turn["ai_session_id"] })),
            ("agent_close_peer", peer),
        ] {
            table.call(stack, name, arguments, json!({})).await;
        }
        stack.client.call("agent_close_peer", json!({ "peer_id": created["peer_id"] })).await;
    }
}

async fn files(stack: &Stack, table: &mut Table, content: &str) {
    for _ in 0..RUNS {
        let write = json!({ "path": "edited", "content": format!("{content}version 1\n") });
        table.call_here(stack, "file_write", write, json!({})).await;
        let edit = json!({ "path": "edited", "old_text": "version 1", "new_text": "version 2" });
        table.call_here(stack, "file_edit", edit, json!({})).await;
        let found =
            table.call_here(stack, "file_search", json!({ "pattern": "version [2-9]" }), json!({})).await;
        assert_eq!(found["matches"][0]["path"], "edited", "{found}");
    }
}

async fn review_and_publish(stack: &Stack, table: &mut Table, suffix: &str) {
    for _ in 0..RUNS {
        stack.device.write("published", uuid::Uuid::new_v4().to_string());
        let review = table.call_here(stack, &format!("git_review{suffix}"), json!({}), json!({})).await;
        assert!(review["uncommitted"].to_string().contains("published"), "{review}");
        let message = json!({ "message": "A change" });
        let published = table.call_here(stack, &format!("git_publish{suffix}"), message, json!({})).await;
        assert_eq!(published["commit"], git(&stack.device.folder, "rev-parse HEAD"));
    }
}

async fn worktrees(stack: &Stack, table: &mut Table, lines: usize) {
    for run in 0..RUNS {
        let open = json!({ "path": stack.device.folder, "branch": format!("work-{lines}-{run}") });
        let opened = table.call(stack, "workspace_open (worktree)", open, json!({ "created": true })).await;
        let workspace = json!({ "workspace_id": opened["workspace_id"] });
        let job = json!({
            "workspace_id": opened["workspace_id"], "goal": "[[append note done]]", "check_command": "test -f note",
        });
        table
            .call(
                stack,
                "agent_run_loop (in a worktree)",
                job,
                json!({ "verdict": "passed", "files_changed": 1 }),
            )
            .await;
        table.call(stack, "workspace_close", workspace, json!({ "worktree_removed": true })).await;
        // Its files are deleted behind the answer, which would count against the next one.
        let scratch = stack.device.home.state().join("device/scratch");
        until("it is deleted", async || scratch.read_dir().is_ok_and(|mut left| left.next().is_none())).await;
    }
}
