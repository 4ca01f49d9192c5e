//! A device says which tools and arguments it knows, and is sent no others.

use longarm_testkit::harness::{Stack, code, text, with};
use serde_json::json;

use crate::link::Link;

#[tokio::test]
async fn what_a_device_does_not_know_is_refused_with_advice_to_upgrade_it() {
    let stack = Stack::start().await;
    let features = json!({ "link": [], "tools": { "shell_run": ["workspace_id", "command"] } });
    let (mut link, workspace) = Link::online(&stack, json!({ "features": features })).await;
    for (tool, arguments) in [
        ("shell_run", json!({ "command": "true", "timeout_seconds": 5, "wait_seconds": 0 })),
        ("file_write", json!({ "path": "a.txt", "content": "one", "wait_seconds": 0 })),
    ] {
        let refused = stack.call(tool, with(&workspace, arguments)).await;
        assert_eq!(code(&refused), "unavailable", "{refused}");
        assert!(text(&refused["error"]["message"]).to_lowercase().contains("upgrade"), "{refused}");
    }
    assert!(stack.client.tasks(json!({})).await.is_empty());

    let plain =
        stack.store("shell_run", with(&workspace, json!({ "command": "true", "retry_token": "t" }))).await;
    let order = link.next("task").await.unwrap();
    assert_eq!(order["id"], plain["task_id"]);
    assert_eq!(order["operation"]["arguments"]["command"], "true");
}
