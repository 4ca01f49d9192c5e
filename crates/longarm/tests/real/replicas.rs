//! Two gateways on one database, with real NATS between them. The device is linked to the first.

use futures_util::future::join_all;
use longarm_testkit::harness::{
    ACCOUNT, Client, Device, Gateway, Nats, Signal, Stack, code, png_of, until, with,
};
use serde_json::json;

async fn replicas() -> (Stack, Gateway, Client, Nats) {
    let nats = Nats::start().await;
    let near = Gateway::start(&["--nats-url", &nats.url]).await;
    let far = Gateway::on(near.database.clone(), &["--nats-url", &nats.url]).await;
    let device = Device::pair(&near, "Home PC").await;
    let stack = Stack::around(near, device).await;
    let client = Client::new(&far.url, &stack.client.token);
    client.wait_until_online(&stack.device.id).await;
    (stack, far, client, nats)
}

#[tokio::test]
async fn any_replica_takes_any_call() {
    let (stack, far, client, _nats) = replicas().await;
    let peer = stack.peer().await;
    let call = with(
        &peer,
        json!({ "message": "[[append ran x]][[say done]]", "retry_token": "raced", "wait_seconds": 50 }),
    );
    let results = join_all(
        (0..20).map(|index| [&client, &stack.client][index % 2].call("agent_send_peer", call.clone())),
    )
    .await;
    assert!(
        results.iter().all(|result| result["task_id"] == results[0]["task_id"] && result["output"] == "done"),
        "{results:?}"
    );
    assert_eq!(stack.device.lines("ran"), ["x"]);

    let mut last = json!(null);
    for number in 0..40 {
        let turn = with(&peer, json!({ "message": format!("[[append order {number}]]"), "wait_seconds": 0 }));
        last = [&client, &stack.client][number % 2].call("agent_send_peer", turn).await;
    }
    client.finish(&last).await;
    assert_eq!(stack.device.lines("order"), (0..40).map(|number| number.to_string()).collect::<Vec<_>>());

    // Three times NATS's limit for one message.
    stack.device.write("large.png", png_of(3_200_000));
    let read = json!({ "workspace_id": stack.workspace_id, "path": "large.png" });
    let image = client.call_whole("file_read", read.clone()).await["content"][1].take();
    assert!(
        image["data"].as_str().unwrap().len() > 4 << 20
            && image == stack.client.call_whole("file_read", read).await["content"][1]
    );

    let long =
        json!({ "workspace_id": stack.workspace_id, "path": format!("{}large.png", "./".repeat(1 << 20)) });
    assert_eq!(client.call("file_read", long.clone()).await, stack.client.call("file_read", long).await);

    let doomed = far.client(ACCOUNT).await;
    doomed.call("list_devices", json!({})).await;
    stack.gateway.home.run(&["token", "revoke", &doomed.token]).await;
    until("the other replica refuses it", async || {
        doomed.request("ping", json!({})).send().await.unwrap().status() == 401
    })
    .await;
    assert!(stack.gateway.home.refusal(&["serve", "--listen", "127.0.0.1:0"]).await.contains("--nats-url"));
}

#[tokio::test]
async fn killing_nats_delays_tasks_and_loses_none() {
    let (stack, _far, client, mut nats) = replicas().await;
    let peer = stack.peer().await;
    nats.kill().await;
    let turn =
        client.call("agent_send_peer", with(&peer, json!({ "message": "hello", "wait_seconds": 50 }))).await;
    assert_eq!((&turn["status"], &turn["output"]), (&json!("completed"), &json!("hello")), "{turn}");
    let open = json!({ "path": stack.device.folder });
    assert_eq!(code(&client.call("workspace_open", open.clone()).await), "unavailable");

    nats.start_again().await;
    until("queries cross again", async || {
        client.call("workspace_open", open.clone()).await["workspace_id"] == stack.workspace_id
    })
    .await;
}

#[tokio::test]
async fn large_replies_wait_for_a_replica_that_has_stalled() {
    // In base64 they come to 100 MB, and NATS holds 64 MB for a client.
    const READS: u64 = 21;
    let (mut stack, far, client, nats) = replicas().await;
    stack.device.write("large.png", png_of(3_600_000));
    let read = json!({ "workspace_id": stack.workspace_id, "path": "large.png" });
    let image = stack.client.call_whole("file_read", read.clone()).await["content"][1].take();
    assert_eq!(image["type"], "image");

    let before = nats.count("in_msgs").await;
    stack.device.daemon().signal(Signal::STOP);
    let reads = join_all((0..READS).map(|_| client.call_whole("file_read", read.clone())));
    let stall = async {
        until("the queries have crossed", async || nats.count("in_msgs").await >= before + READS).await;
        far.process.signal(Signal::STOP);
        stack.device.daemon().signal(Signal::CONT);
        // This reply comes behind the others.
        stack.client.call("file_read", read.clone()).await;
        until("the replies have set out", async || nats.count("in_msgs").await >= before + 2 * READS).await;
        let unasked = nats.count("in_bytes").await;
        assert!(unasked < 4 << 20, "{unasked} bytes were sent to a replica that takes none");
        far.process.signal(Signal::CONT);
    };
    let (results, ()) = tokio::join!(reads, stall);
    assert_eq!(nats.count("slow_consumers").await, 0);
    assert!(results.iter().all(|result| result["content"][1] == image));
}
