//! Steering a turn, answering its questions, and choosing the agent.

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Stack, assert_has, code, text, until, with},
    receiver::Receiver,
};
use serde_json::{Value, json};

use super::{add_agent, said};

fn answer(asking: &Value, words: &str) -> Value {
    json!({ "task_id": asking["task_id"], "question_id": asking["question"]["question_id"], "text": words })
}

#[tokio::test]
async fn a_question_is_told_of_and_answered_once() {
    let receiver = Receiver::start().await;
    let mut stack = Stack::with_flags(&["--allow-private-host", &receiver.address]).await;
    let (browser, peer) = (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, stack.peer().await);
    browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    let first =
        stack.send(&peer, "[[question Which <b>wall</b>?]][[question Which door?]][[question More?]]").await;
    assert_has(&first, json!({ "status": "needs_input", "approval": null }));
    assert_has(&first["question"], json!({ "text": "Which <b>wall</b>?", "options": ["Red", "Blue"] }));
    let told = receiver.wait_for("/hook", "task.needs_input", 200).await.json();
    assert_has(
        &told["data"],
        json!({ "url": first["question"]["url"], "question_id": first["question"]["question_id"] }),
    );
    for (status, count) in [("needs_input", 1), ("needs_approval", 0), ("running", 0)] {
        assert_eq!(stack.client.tasks(json!({ "status": status })).await.len(), count, "{status}");
    }

    stack.gateway.crash().await;
    stack.client.wait_until_online(&stack.device.id).await;
    let allow = json!({ "task_id": first["task_id"], "approval_id": first["question"]["question_id"], "decision": "allow" });
    assert_eq!(code(&stack.client.call("task_approve", allow).await), "invalid_argument");
    assert_eq!(code(&stack.client.call("task_input", answer(&first, "Green")).await), "invalid_argument");
    let once = with(&answer(&first, "blue"), json!({ "retry_token": "once" }));
    for replayed in [false, true] {
        assert_has(
            &stack.client.call("task_input", once.clone()).await,
            json!({ "delivered": "answered", "replayed": replayed }),
        );
    }
    assert_eq!(code(&stack.client.call("task_input", answer(&first, "Red")).await), "conflict");

    let url = text(&stack.client.wait_for(&first, "needs_input").await["question"]["url"]);
    browser.get(&url).await.assert_shows(200, r#"value="Red">Red</button>"#);
    browser.post(&url.replace("/approvals/", "/questions/"), &[("text", "Red")]).await;
    until("it asks again", async || stack.client.status(&first).await["question"]["text"] == "More?").await;
    browser.post(&text(&stack.client.status(&first).await["question"]["url"]), &[("decision", "deny")]).await;
    let accepted = |colour| json!({ "action": "accept", "content": { "colour": colour } });
    let replies = format!("{}{}{}", accepted("Blue"), accepted("Red"), json!({ "action": "decline" }));
    assert_eq!(stack.client.completed(&first).await["output"], replies);
    let transcript = stack.client.call("agent_list_peers", json!({ "peer_id": peer["peer_id"] })).await;
    assert_eq!(
        transcript["turns"][0]["told"],
        json!(["Which <b>wall</b>? Answer: blue", "Which door? Answer: Red"])
    );
}

#[tokio::test]
async fn a_message_behind_a_question_names_the_turn_that_asks() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let (asking, behind) =
        (stack.send(&peer, "[[question Which?]]").await, stack.submit(&peer, "hello").await);
    let names_it =
        async || text(&stack.client.status(&behind).await["next"]).contains(&text(&asking["task_id"]));
    until("it names that turn", names_it).await;
}

#[tokio::test]
async fn a_question_that_nobody_answers_is_declined() {
    let stack = Stack::with_flags(&["--approval-seconds", "1"]).await;
    let asking = stack.send(&stack.peer().await, "[[question Which?]]").await;
    assert_eq!(stack.client.completed(&asking).await["output"], r#"{"action":"decline"}"#);
    assert_eq!(code(&stack.client.call("task_input", answer(&asking, "Red")).await), "conflict");
}

#[tokio::test]
async fn input_needs_the_scope_of_the_tasks_own_tool() {
    let stack = Stack::unasking().await;
    let turn = stack.submit(&stack.peer().await, "[[append began yes]][[wait never]]").await;
    let command = stack.store("shell_run", json!({ "command": "cat", "interactive": true })).await;
    until("it works", async || !stack.device.lines("began").is_empty()).await;
    stack.client.wait_for(&command, "running").await;
    for (scope, own, other) in [("agents", &turn, &command), ("shell", &command, &turn)] {
        let client = stack.gateway.client_with(ACCOUNT, scope).await;
        let input = async |task: &Value| {
            client.call("task_input", json!({ "task_id": task["task_id"], "text": "/logout" })).await
        };
        assert_eq!(code(&input(other).await), "not_allowed");
        assert_eq!(input(own).await["status"], "completed");
        let inputs =
            client.tasks(json!({})).await.into_iter().filter(|task| text(&task["tool"]).ends_with("_input"));
        assert_eq!(inputs.count(), 1);
    }
    assert_has(
        &stack.client.completed(&turn).await,
        json!({ "output": "Message: /logout", "stopped_early": null }),
    );
    assert_eq!(
        code(&stack.client.call("task_input", json!({ "task_id": turn["task_id"], "text": "late" })).await),
        "conflict"
    );
    let inner = stack.client.rpc("tools/call", json!({ "name": "agent_follow_up", "arguments": {} })).await;
    assert!(inner["error"].is_object(), "{inner}");
}

#[tokio::test]
async fn a_steer_that_is_cancelled_before_it_is_on_its_way_is_never_heard() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let turn = stack.submit(&peer, "[[stubborn]][[append began yes]][[wait go]]").await;
    until("it works", async || !stack.device.lines("began").is_empty()).await;
    let steer = async |words| {
        stack
            .client
            .call("task_input", json!({ "task_id": turn["task_id"], "text": words, "wait_seconds": 0.3 }))
            .await
    };
    let (first, second) = (steer("first").await, steer("second").await);
    assert_eq!(
        stack.client.call("task_cancel", json!({ "task_id": second["task_id"] })).await["status"],
        "cancelled"
    );
    stack.device.write("go", "");
    assert_eq!(stack.client.completed(&first).await["delivered"], "interrupted");
    assert!(said(&stack, &peer, "[[recall]]").await.ends_with("]]\nfirst"));
}

#[tokio::test]
async fn with_no_agent_named_it_is_the_projects_last_or_the_owners_default() {
    let stack = Stack::start().await;
    let send = async |more| {
        stack.client.finish(&stack.call("agent_send", with(&json!({ "message": "hi" }), more)).await).await
    };
    let elsewhere = stack.other_workspace("ask").await;
    let first = send(json!({ "retry_token": "before" })).await;
    add_agent(&stack, "second", &[]).await;
    assert_has(&send(json!({ "retry_token": "before" })).await, json!({ "task_id": first["task_id"] }));
    assert_eq!(send(json!({})).await["agent"], "scripted");
    send(json!({ "agent": "second" })).await;
    assert_eq!(send(json!({})).await["agent"], "second");
    assert_eq!(stack.call("agent_list_peers", json!({})).await["peers"][0]["agent"], "second");

    assert_eq!(code(&send(elsewhere.clone()).await), "invalid_argument");
    stack.device.home.run(&["device", "agent", "default", "scripted"]).await;
    assert_eq!(send(elsewhere).await["agent"], "scripted");
    assert_eq!(send(json!({})).await["agent"], "second");
}

#[tokio::test]
async fn with_no_sandbox_a_person_approves_an_agents_own_command() {
    let stack = Stack::without_sandbox().await;
    let peer = stack.peer().await;
    let update =
        json!({ "sessionUpdate": "available_commands_update", "availableCommands": [{ "name": "deploy" }] });
    let listing =
        json!({ "method": "session/update", "params": { "sessionId": "SESSION", "update": update } });
    said(&stack, &peer, &format!("[[raw {listing} ]]")).await;
    assert_eq!(said(&stack, &peer, "/compact").await, "/compact");
    assert_eq!(said(&stack, &peer, "/etc/hosts is wrong").await, "Message: /etc/hosts is wrong");
    let turn = stack.send(&peer, "/deploy now").await;
    stack.client.decide(&turn, "allow").await;
    assert_eq!(stack.client.completed(&turn).await["output"], "/deploy now");
}
