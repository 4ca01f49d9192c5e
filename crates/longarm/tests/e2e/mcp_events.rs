//! MCP Events, as a host uses them.

use longarm_testkit::{
    harness::{ACCOUNT, Client, Stack, text, until, with},
    receiver::Receiver,
};
use serde_json::{Value, json};

use crate::endpoint::modern;

const SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

fn subscription(url: &str, arguments: Value) -> Value {
    json!({ "name": "task.ended", "arguments": arguments, "delivery": { "mode": "webhook", "url": url, "secret": SECRET } })
}

async fn subscribe(client: &Client, params: &Value) -> Value {
    let mut answer = modern(client, "events/subscribe", params.clone()).await;
    assert!(answer["result"]["id"].is_string(), "{answer}");
    answer["result"].take()
}

/// Runs a turn that ends with no call waiting, and gives its id.
async fn unawaited_turn(stack: &Stack, peer: &Value, gate: &str) -> String {
    let task = stack.submit(peer, &format!("[[wait {gate}]][[say private]]")).await;
    stack.device.write(gate, "");
    text(&task["task_id"])
}

#[tokio::test]
async fn a_subscription_is_verified_renewed_kept_through_a_restart_and_ended_by_revocation() {
    let receiver = Receiver::start().await;
    let mut stack = Stack::with_flags(&["--allow-private-host", &receiver.address]).await;
    let (host, peer) = (stack.gateway.client(ACCOUNT).await, stack.peer().await);
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "host", "version": "1" } });
    assert_eq!(host.rpc("initialize", hello).await["result"]["capabilities"]["events"], json!({}));
    assert_eq!(
        modern(&host, "server/discover", json!({})).await["result"]["capabilities"]["events"],
        json!({})
    );
    let listed = modern(&host, "events/list", json!({})).await["result"]["events"].take();
    let ended = listed.as_array().unwrap().iter().find(|event| event["name"] == "task.ended").unwrap();
    assert_eq!(ended["delivery"], json!(["webhook"]));

    let params = subscription(&receiver.url("/chat"), json!({ "peer_id": peer["peer_id"], "task_id": "" }));
    let first = subscribe(&host, &with(&params, json!({ "ttlMs": 120_000 }))).await;
    let renewed = subscribe(&host, &with(&params, json!({ "ttlMs": 3_600_000 }))).await;
    assert!(first["id"] == renewed["id"] && text(&renewed["refreshBefore"]) > text(&first["refreshBefore"]));
    assert_eq!(
        Vec::from_iter(receiver.posts("/chat").iter().map(|post| post.json()["type"].take())),
        ["verification"]
    );
    let narrow = stack.gateway.client_with(ACCOUNT, "read").await;
    subscribe(&narrow, &subscription(&receiver.url("/narrow"), json!({}))).await;
    subscribe(&stack.client, &subscription(&receiver.url("/witness"), json!({}))).await;

    stack.gateway.crash().await;
    stack.client.wait_until_online(&stack.device.id).await;
    let task = unawaited_turn(&stack, &peer, "first").await;
    let post = receiver.wait_for("/chat", &task, 200).await;
    let event = post.json();
    assert_eq!((&event["name"], &event["data"]["status"]), (&json!("task.ended"), &json!("completed")));
    assert!(
        post.headers["x-mcp-subscription-id"] == first["id"]
            && post.headers["webhook-id"] == event["eventId"]
    );
    let promised = ended["payloadSchema"]["required"].as_array().unwrap();
    assert!(
        promised.iter().all(|name| event["data"][text(name)].is_string()) && !post.body.contains("private")
    );

    stack.gateway.home.run(&["token", "revoke", &host.token]).await;
    let task = unawaited_turn(&stack, &peer, "second").await;
    receiver.wait_for("/witness", &task, 200).await;
    until("the outbox is empty", async || {
        stack.gateway.database.count("SELECT count(*) FROM outbox").await == 0
    })
    .await;
    assert_eq!((receiver.posts("/chat").len(), receiver.posts("/narrow").len()), (2, 1));

    // A host that subscribes just too late is still told.
    let late = subscription(&receiver.url("/late"), json!({ "task_id": task }));
    subscribe(&stack.client, &late).await;
    receiver.wait_for("/late", &task, 200).await;
    assert!(stack.client.rpc("events/unsubscribe", late.clone()).await["result"].is_object());
    assert_eq!(stack.gateway.database.count("SELECT count(*) FROM channels").await, 2);

    let stranger = Receiver::start().await;
    let weak = json!({ "delivery": { "url": receiver.url("/chat"), "secret": "whsec_c2hvcnQ=" } });
    for (client, params, code) in [
        (&stack.client, subscription(&receiver.url("/mute"), json!({})), -32015),
        (&stack.client, subscription(&stranger.url("/chat"), json!({})), -32602),
        (&stack.client, subscription(&receiver.url("/chat"), json!({ "task": task })), -32602),
        (&stack.client, with(&late, weak), -32602),
        (&stack.client, with(&late, json!({ "name": "task.begun" })), -32011),
        (&narrow, late.clone(), -32012),
    ] {
        assert_eq!(client.rpc("events/subscribe", params.clone()).await["error"]["code"], code, "{params}");
    }
    assert!(stranger.posts("/chat").is_empty());
}
