//! "Always allow", for a task that has moved to a worktree of its own.

use longarm_testkit::{
    git::publish_project,
    harness::{ACCOUNT, Browser, Stack, text, with},
};
use serde_json::json;

#[tokio::test]
async fn always_allowing_a_loops_check_holds_in_the_worktree_that_the_page_names() {
    let stack = Stack::without_sandbox().await;
    stack.device.write("a.txt", "one\n");
    publish_project(&stack.device.folder);
    let job = json!({ "goal": "[[append work done]]", "check_command": "test -f work", "branch": "fix" });
    let task = stack.store("agent_run_loop", job).await;
    let asking = stack.client.wait_for(&task, "needs_approval").await;
    let (person, url) =
        (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, text(&asking["approval"]["url"]));
    let page = person.get(&url).await;
    person.post(&url, &[("decision", "allow_always")]).await;
    let done = stack.client.finish(&task).await;
    assert_eq!(done["verdict"], "passed", "{done}");
    let path = text(&done["path"]);
    page.assert_shows(200, &path);

    let check = json!({ "command": "test -f work" });
    let in_worktree = with(&check, json!({ "workspace_id": done["workspace_id"] }));
    stack.client.completed(&stack.store("shell_run", in_worktree).await).await;
    stack.client.wait_for(&stack.store("shell_run", check).await, "needs_approval").await;
    let listed = stack.device.home.run(&["device", "approvals", "list"]).await;
    assert!(listed.contains(&path) && !listed.contains(stack.device.folder.to_str().unwrap()), "{listed}");
}
