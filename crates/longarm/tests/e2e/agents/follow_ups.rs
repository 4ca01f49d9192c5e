//! What an agent does between turns.

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Stack, assert_has, eventually, text, until},
    receiver::Receiver,
};
use serde_json::{Value, json};

use super::said;

async fn follow_up(stack: &Stack) -> Value {
    let find = async || {
        stack.client.tasks(json!({})).await.into_iter().find(|task| task["tool"] == "agent_follow_up")
    };
    eventually("the agent goes on", find).await
}

#[tokio::test]
async fn it_is_stored_policed_checkpointed_shown_and_notified() {
    let receiver = Receiver::start().await;
    let stack = Stack::without_sandbox_with(&["--allow-private-host", &receiver.address]).await;
    let (browser, peer) = (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, stack.peer().await);
    browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    let script = "[[say Started.]][[end]][[wait go]][[ask make]][[write late.txt one]]";
    assert_eq!(said(&stack, &peer, script).await, "Started.");
    stack.device.write("go", "");

    let task = follow_up(&stack).await;
    receiver.wait_for("/hook", "task.needs_approval", 200).await;
    stack
        .client
        .call(
            "task_approve",
            json!({
                "task_id": task["task_id"], "decision": "allow", "wait_seconds": 0,
                "approval_id": stack.client.status(&task).await["approval"]["approval_id"],
            }),
        )
        .await;
    assert_eq!(
        receiver.wait_for("/hook", "task.ended", 200).await.json()["data"]["task_id"],
        task["task_id"]
    );
    assert_has(
        &stack.client.status(&task).await,
        json!({ "output": "allowed\n\nwritten", "changed_files": ["late.txt"] }),
    );
    browser
        .get(&format!("/peers/{}", text(&peer["peer_id"])))
        .await
        .assert_shows(200, "The agent went on by itself");
    let row = &stack.call("agent_list_peers", json!({})).await["peers"][0];
    assert_has(row, json!({ "last_task_id": task["task_id"], "last_output": "allowed\n\nwritten" }));
    assert_eq!(said(&stack, &peer, "next").await, "next");
}

#[tokio::test]
async fn one_that_began_while_the_gateway_was_away_goes_on_until_it_is_cancelled() {
    let mut stack = Stack::start().await;
    let peer = stack.peer().await;
    said(
        &stack,
        &peer,
        "[[end]][[wait go]][[say Alone.]][[sleep 300]][[append began yes]][[question Which?]]",
    )
    .await;
    stack.gateway.crash().await;
    stack.device.write("go", "");
    until("it goes on", async || !stack.device.lines("began").is_empty()).await;
    stack.gateway.start_again().await;

    let task = follow_up(&stack).await;
    assert_eq!(stack.client.wait_for(&task, "needs_input").await["output"], "Alone.");
    stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
    stack.client.wait_for(&task, "cancelled").await;
    assert_eq!(said(&stack, &peer, "next").await, "next");
}
