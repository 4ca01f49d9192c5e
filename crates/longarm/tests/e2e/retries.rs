use futures_util::future::join_all;
use longarm_testkit::harness::{Stack, code, text, with};
use serde_json::{Value, json};

const SEND: &str = "agent_send_peer";

#[track_caller]
fn assert_replays(second: &Value, first: &Value) {
    assert!(first["task_id"].is_string(), "{first}");
    assert_eq!((&second["task_id"], &second["replayed"]), (&first["task_id"], &json!(true)), "{second}");
}

#[tokio::test]
async fn the_same_token_gives_the_same_task_while_it_runs_and_whatever_happens_after() {
    let mut stack = Stack::start().await;
    let peer = stack.peer().await;
    let call = with(
        &peer,
        json!({ "message": "[[append ran x]][[wait go]][[say done]]", "retry_token": "t\0é", "wait_seconds": 0 }),
    );
    let first = stack.client.call(SEND, call.clone()).await;
    assert_eq!(first["replayed"], false);
    assert_replays(&stack.client.call(SEND, call.clone()).await, &first);

    stack.device.write("go", "");
    let done = stack.client.call(SEND, with(&call, json!({ "wait_seconds": 50 }))).await;
    assert_replays(&done, &first);
    assert_eq!(done["output"], "done");
    assert!(text(&done["next"]).contains("new retry_token"));

    stack
        .client
        .finish(&stack.client.call("agent_close_peer", json!({ "peer_id": peer["peer_id"] })).await)
        .await;
    stack.take_device_offline().await;
    stack.gateway.crash().await;
    let later = stack.client.call(SEND, call.clone()).await;
    assert_replays(&later, &first);
    assert_eq!((&later["status"], &later["output"]), (&json!("completed"), &json!("done")));
    assert_eq!(
        code(&stack.client.call(SEND, with(&call, json!({ "retry_token": "new" }))).await),
        "peer_closed"
    );
    assert_eq!(stack.device.lines("ran"), ["x"]);
}

#[tokio::test]
async fn twenty_identical_calls_at_once_run_once() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let calls = [
        (SEND, with(&peer, json!({ "message": "[[append ran token]][[wait go]]", "retry_token": "one" }))),
        (SEND, with(&peer, json!({ "message": "[[append ran none]][[wait go]]" }))),
        (
            "agent_send",
            json!({ "workspace_id": stack.workspace_id, "message": "[[append ran new]][[wait go]]", "retry_token": "two" }),
        ),
        (
            "agent_send",
            json!({ "workspace_id": stack.workspace_id, "message": "[[append ran bare]][[wait go]]" }),
        ),
    ];
    let mut firsts = Vec::new();
    for (tool, call) in calls {
        let results =
            join_all((0..20).map(|_| stack.client.call(tool, with(&call, json!({ "wait_seconds": 0 })))))
                .await;
        assert_eq!(results.iter().filter(|result| result["replayed"] == false).count(), 1, "{results:?}");
        assert!(
            results.iter().all(|result| result["task_id"] == results[0]["task_id"]
                && result["peer_id"] == results[0]["peer_id"])
        );
        firsts.push(results[0].clone());
    }
    stack.device.write("go", "");
    join_all(firsts.iter().map(|task| stack.client.finish(task))).await;
    let mut ran = stack.device.lines("ran");
    ran.sort();
    assert_eq!(ran, ["bare", "new", "none", "token"]);
    assert_eq!(stack.client.call("agent_list_peers", json!({})).await["peers"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_token_never_stands_for_another_operation() {
    let stack = Stack::start().await;
    let (peer, other_peer) = (stack.peer().await, stack.peer().await);
    let call = with(&peer, json!({ "message": "[[append ran x]]", "retry_token": "retry-1" }));
    stack.client.finish(&stack.client.call(SEND, call.clone()).await).await;
    assert_eq!(
        code(&stack.client.call(SEND, with(&call, json!({ "message": "[[append ran y]]" }))).await),
        "retry_token_conflict"
    );
    assert_eq!(code(&stack.client.call(SEND, with(&call, other_peer)).await), "retry_token_conflict");
    assert_eq!(
        code(&stack.call("agent_create_peer", json!({ "retry_token": "retry-1" })).await),
        "retry_token_conflict"
    );
    assert_eq!(stack.device.lines("ran"), ["x"]);

    // A day after its task ended, the token is free.
    stack.gateway.database.execute("UPDATE tasks SET finished_at = finished_at - interval '25 hours'").await;
    let again = stack.client.call(SEND, call).await;
    assert_eq!(
        (&again["replayed"], &stack.client.finish(&again).await["status"]),
        (&json!(false), &json!("completed"))
    );
    assert_eq!(stack.device.lines("ran"), ["x", "x"]);
}

#[tokio::test]
async fn a_refusal_leaves_the_token_unused() {
    let stack = Stack::start().await;
    let call = with(&stack.peer().await, json!({ "message": "hello", "retry_token": "t" }));
    for (change, refusal) in [
        (json!({ "device_name": "elsewhere", "message": "a" }), "binding_mismatch"),
        (json!({ "message": " " }), "invalid_argument"),
        (json!({ "device": "Home PC" }), "invalid_argument"),
        (json!({ "peer_id": stack.workspace_id }), "not_found"),
    ] {
        assert_eq!(code(&stack.client.call(SEND, with(&call, change)).await), refusal);
    }
    assert_eq!(
        code(&stack.call("agent_create_peer", json!({ "agent": "nobody", "retry_token": "t" })).await),
        "agent_unavailable"
    );
    assert_eq!(stack.client.call(SEND, call).await["replayed"], false);
}

#[tokio::test]
async fn with_no_token_only_an_unfinished_twin_is_replayed() {
    let stack = Stack::start().await;
    let call =
        with(&stack.peer().await, json!({ "message": "[[append ran x]][[wait go]]", "wait_seconds": 0 }));
    let first = stack.client.call(SEND, with(&call, json!({ "retry_token": "a" }))).await;
    assert_replays(&stack.client.call(SEND, call.clone()).await, &first);
    let second = stack.client.call(SEND, with(&call, json!({ "retry_token": "b" }))).await;
    assert_eq!(second["replayed"], false);

    stack.device.write("go", "");
    stack.client.finish(&second).await;
    let third = stack.client.call(SEND, call).await;
    assert_eq!(third["replayed"], false);
    stack.client.finish(&third).await;
    assert_eq!(stack.device.lines("ran").len(), 3);
}

#[tokio::test]
async fn the_same_operation_is_judged_by_resolved_values() {
    let stack = Stack::start().await;
    let create = json!({ "retry_token": "c" });
    let first = stack.call("agent_create_peer", create.clone()).await;
    for restated in [
        json!({ "device_name": "homepc", "wait_seconds": "1" }),
        json!({ "device_id": stack.device.id, "agent": "Scripted", "read_only": false, "name": null }),
        json!({ "ai_session_id": first["ai_session_id"] }),
    ] {
        let second = stack.call("agent_create_peer", with(&create, restated)).await;
        assert_replays(&second, &first);
        assert_eq!(
            (&second["peer_id"], &second["ai_session_id"]),
            (&first["peer_id"], &first["ai_session_id"])
        );
    }
    let other = stack.client.call("start_ai_session", json!({})).await;
    let elsewhere = stack
        .call("agent_create_peer", with(&create, json!({ "ai_session_id": other["ai_session_id"] })))
        .await;
    assert_eq!(code(&elsewhere), "retry_token_conflict");

    let send = json!({ "peer_id": first["peer_id"], "message": "hello", "retry_token": "s" });
    let sent = stack.call(SEND, send.clone()).await;
    assert_replays(
        &stack.call(SEND, with(&send, json!({ "ai_session_id": first["ai_session_id"], "files": [] }))).await,
        &sent,
    );
}
