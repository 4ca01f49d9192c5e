//! No single report can block a device.

use longarm_testkit::harness::{Stack, code, free_port, until, with};
use serde_json::{Value, json};

use crate::{link::Link, monitoring::scrape};

/// Sends a task's final report with these `fields`, which must be acknowledged. Returns the ended task.
async fn end_with(stack: &Stack, link: &mut Link, workspace: &Value, fields: Value) -> Value {
    let task = stack.store("shell_run", with(workspace, json!({ "command": "true" }))).await;
    // An earlier order may be sent again.
    while link.next("task").await.expect("the link stays open")["id"] != task["task_id"] {}
    let report = json!({ "task_id": task["task_id"], "seq": 1, "mark": 1, "status": "completed", "position": 0, "output": "done" });
    link.send(json!({ "report": with(&report, fields) })).await;
    assert_eq!(link.next("ack").await.expect("the report is acknowledged"), json!([[task["task_id"], 1]]));
    stack.client.finish(&task).await
}

async fn assert_block_nothing(faults: impl IntoIterator<Item = Value>) {
    let stack = Stack::start().await;
    let (mut link, workspace) = Link::online(&stack, json!({})).await;
    assert_eq!(end_with(&stack, &mut link, &workspace, json!({})).await["status"], "completed");
    for fault in faults {
        println!("with {fault}");
        end_with(&stack, &mut link, &workspace, fault).await;
        let next = end_with(&stack, &mut link, &workspace, json!({})).await;
        assert_eq!([&next["status"], &next["output"]], ["completed", "done"]);
    }
}

#[tokio::test]
async fn a_report_with_a_nul_in_a_fact_ends_its_task_and_the_next_one_runs() {
    let opened = json!({ "path": "/project/a", "root": "/project", "branch": "a" });
    let with_nul = |field: &str| json!({ "facts": [{ "workspace_opened": with(&opened, json!({ field: "/project/a\0b" })) }] });
    assert_block_nothing(["path", "root", "branch"].map(with_nul)).await;
}

#[tokio::test]
async fn a_report_with_a_field_that_cannot_be_parsed_ends_its_task_and_the_next_one_runs() {
    assert_block_nothing([
        json!({ "notes": "no list" }),
        json!({ "status": "failed", "error": { "code": 7 } }),
        json!({ "approval": { "id": "no id" } }),
        json!({ "facts": {} }),
        json!({ "output": 7 }),
    ])
    .await;
}

#[tokio::test]
async fn a_report_that_the_database_refuses_ends_its_task_and_each_drop_is_counted_by_its_reason() {
    let metrics = format!("127.0.0.1:{}", free_port());
    let stack = Stack::with_flags(&["--metrics-listen", &metrics]).await;
    stack
        .gateway
        .database
        .execute("ALTER TABLE tasks ADD CHECK (position('poison' in details::text) = 0)")
        .await;
    let (mut link, workspace) = Link::online(&stack, json!({})).await;
    let refused = end_with(&stack, &mut link, &workspace, json!({ "details": { "a": "poison" } })).await;
    assert_eq!(code(&refused), "internal", "{refused}");

    link.send(json!({ "from_the_future": {} })).await;
    end_with(&stack, &mut link, &workspace, json!({ "output": 7 })).await;
    assert_eq!(end_with(&stack, &mut link, &workspace, json!({})).await["status"], "completed");
    drop(link);

    for sample in [
        r#"longarm_frames_dropped_total{reason="unstorable_report"} 1"#,
        r#"longarm_frames_dropped_total{reason="unknown"} 1"#,
        r#"longarm_frames_dropped_total{reason="unreadable_report"} 1"#,
        r#"longarm_links_ended_total{reason="closed"} 1"#,
        r#"longarm_worker_deaths_total{worker="sweeper"} 0"#,
    ] {
        until(sample, async || scrape(&metrics).await.lines().any(|line| line == sample)).await;
    }
}
