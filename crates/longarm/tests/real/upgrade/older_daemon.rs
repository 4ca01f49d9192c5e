//! The released daemon, with this build's gateway.

use longarm_testkit::{
    harness::{Gateway, Stack, assert_has, text, until},
    mcp_server,
};
use serde_json::json;

use super::{
    checks::{TOOL, assert_shows_image, do_what_needs_approval, lay_out},
    released_device,
};

async fn mixed_stack() -> Stack {
    let gateway = Gateway::start(&[]).await;
    let device = released_device(&gateway).await;
    lay_out(&device);
    mcp_server::add(&device, &[]).await;
    Stack::around(gateway, device).await
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn it_does_the_main_job_also_when_that_waited_for_it() {
    let mut stack = mixed_stack().await;
    let first = stack.store("agent_send", json!({ "message": "[[write a.txt one]]" })).await;
    let first = stack.client.completed(&first).await;
    assert_has(&first, json!({ "output": "written", "changed_files": ["a.txt"] }));

    stack.take_device_offline().await;
    let peer = json!({ "workspace_id": stack.workspace_id, "peer_id": first["peer_id"] });
    let second = stack.submit(&peer, "[[recall]]").await;
    let edit =
        stack.store("file_edit", json!({ "path": "a.txt", "old_text": "one", "new_text": "two" })).await;
    stack.bring_device_online().await;
    assert!(text(&stack.client.completed(&second).await["output"]).contains("a.txt one"));
    stack.client.completed(&edit).await;
    assert!(text(&stack.call("git_review", json!({})).await["diff"]).contains("+two"));
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn it_asks_for_approval_and_remembers_the_answer() {
    let stack = mixed_stack().await;
    let (client, peer) = (&stack.client, stack.peer().await);
    do_what_needs_approval(&stack, &peer, async |task| {
        client.decide(task, "allow_always").await;
        client.completed(task).await
    })
    .await;
    do_what_needs_approval(&stack, &peer, async |task| client.completed(task).await).await;
    assert_eq!(client.decide(&stack.send(&peer, "[[ask ls]]").await, "deny").await["output"], "denied");
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn it_stops_a_cancelled_turn() {
    let stack = mixed_stack().await;
    let turn = stack.submit(&stack.peer().await, "[[say working]][[wait never]]").await;
    until("it works", async || stack.client.status(&turn).await["output"] == "working").await;
    stack.client.call("task_cancel", json!({ "task_id": turn["task_id"] })).await;
    assert_has(&stack.client.finish(&turn).await, json!({ "status": "cancelled", "started": true }));
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn its_images_arrive_as_image_content() {
    let stack = mixed_stack().await;
    let read = json!({ "workspace_id": stack.workspace_id, "path": "photo.png" });
    assert_shows_image(&stack.client.call_whole("file_read", read).await);

    let call = stack.client.call("mcp_call_tool", json!({ "server": "local", "tool": TOOL })).await;
    stack.client.decide(&call, "allow").await;
    assert_shows_image(&stack.client.call_whole("task_status", json!({ "task_id": call["task_id"] })).await);
}
