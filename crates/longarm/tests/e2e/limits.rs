use futures_util::future::join_all;
use longarm_testkit::harness::{ACCOUNT, Gateway, Stack, code, text, until, with};
use serde_json::json;
use tokio::{io::AsyncWriteExt, net::TcpStream};

fn flood(lines: usize) -> String {
    (0..lines).map(|line| format!("{line:063}\n")).collect()
}

#[tokio::test]
async fn long_output_pages_out_whole_and_its_end_is_never_far() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let first = stack.send(&peer, "[[flood 320000]][[say The end.]]").await;
    assert!(first["more"] == true && text(&first["tail"]).ends_with("The end."), "{}", first["tail"]);
    assert!(stack.client.finish(&first).await["output"] == flood(5000) + "The end.");

    // Each kind of character costs a result differently, and pages must not split one.
    let message = "\u{1F980}\"\\\n\0é€a".repeat(12_000);
    assert!(stack.client.finish(&stack.send(&peer, &message).await).await["output"] == message);
    for cursor in ["-1", "x", "99999999"] {
        assert_eq!(
            code(
                &stack
                    .client
                    .call("task_status", json!({ "task_id": first["task_id"], "cursor": cursor }))
                    .await
            ),
            "invalid_argument"
        );
    }
}

#[tokio::test]
async fn past_the_output_limit_the_start_and_end_are_kept_and_the_gap_is_marked() {
    let stack = Stack::with_flags(&["--max-output-bytes", "64000"]).await;
    let peer = stack.peer().await;
    assert!(stack.client.finish(&stack.send(&peer, "[[flood 64000]]").await).await["output"] == flood(1000));

    let (output, whole) = (
        text(&stack.client.finish(&stack.send(&peer, "[[flood 640000]]").await).await["output"]),
        flood(10_000),
    );
    let (start, end) =
        output.split_once("\n[576000 bytes left out here: the output was over the limit]\n").unwrap();
    assert!(
        whole.starts_with(start)
            && whole.ends_with(end)
            && start.len() + end.len() == 64_000
            && !end.is_empty()
    );
}

#[tokio::test]
async fn messages_and_bodies_are_taken_up_to_their_limits_and_refused_past_them() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let at_limit = format!("[[say ok]]{}", "x".repeat((4 << 20) - 10));
    assert_eq!(stack.send(&peer, &at_limit).await["output"], "ok");
    let refused = stack.send(&peer, &(at_limit + "x")).await;
    assert!(code(&refused) == "too_large" && text(&refused["error"]["message"]).contains("4194304"));

    let token = |length| with(&peer, json!({ "message": "hi", "retry_token": "t".repeat(length) }));
    assert_eq!(stack.client.call("agent_send_peer", token(200)).await["replayed"], false);
    assert_eq!(code(&stack.client.call("agent_send_peer", token(201)).await), "invalid_argument");

    let response =
        stack.client.request("ping", json!({ "padding": "x".repeat(8 << 20) })).send().await.unwrap();
    assert_eq!(response.status(), 413);
    assert_eq!(response.json::<serde_json::Value>().await.unwrap()["code"], "too_large");
}

#[tokio::test]
async fn a_device_takes_only_so_many_unfinished_tasks() {
    let mut stack = Stack::with_flags(&["--max-open-tasks", "5"]).await;
    let peer = stack.peer().await;
    stack.take_device_offline().await;
    let send = |number: usize| {
        stack.client.call("agent_send_peer", with(&peer, json!({ "message": number, "retry_token": number })))
    };
    let results = join_all((0..12).map(send)).await;
    let (stored, refused): (Vec<_>, Vec<_>) =
        (0..12).partition(|&number| results[number]["status"] == "queued");
    assert_eq!(stored.len(), 5);
    assert!(refused.iter().all(|&number| code(&results[number]) == "rate_limited"));

    assert_eq!(send(stored[0]).await["replayed"], true);
    stack.client.call("task_cancel", json!({ "task_id": results[stored[0]]["task_id"] })).await;
    assert_eq!(send(refused[0]).await["replayed"], false);
}

#[tokio::test]
async fn one_accounts_flood_is_refused_and_spares_the_others() {
    let gateway = Gateway::start(&["--rate-limit", "2"]).await;
    gateway.add_account("other").await;
    let (flooder, other) = (gateway.client(ACCOUNT).await, gateway.client("other").await);
    let results = join_all((0..60).map(|_| flooder.call("list_devices", json!({})))).await;
    assert!(results.iter().any(|result| result["error"]["code"] == "rate_limited"));
    assert_eq!(other.call("list_devices", json!({})).await["devices"], json!([]));
}

#[tokio::test]
async fn old_tasks_and_audit_records_are_swept() {
    let mut stack = Stack::start().await;
    let task = stack.send(&stack.peer().await, "hello").await;
    let database = &stack.gateway.database;
    database.execute(
        "INSERT INTO tasks (id, account_id, device_id, tool, fingerprint, status, expires_at, finished_at, operation)
         SELECT '01000000-0000-7000-8000-000000000000', account_id, device_id, tool, fingerprint, status, expires_at, now() - interval '31 days', '{}' FROM tasks LIMIT 1;
         INSERT INTO task_events VALUES ('01000000-0000-7000-8000-000000000000', 1, 1, 'x');
         INSERT INTO audit (id, account_id, at, micros, tool) SELECT '01000000-0000-7000-8000-000000000000', id, now() - interval '181 days', 1, 'x' FROM accounts",
    ).await;
    assert!(stack.gateway.process.terminate().await.success());
    stack.gateway.start_again().await;
    let old = "SELECT count(*) FROM (SELECT id FROM tasks UNION ALL SELECT task_id FROM task_events UNION ALL SELECT id FROM audit) ids WHERE id::text LIKE '01000000%'";
    longarm_testkit::harness::until("they are gone", async || stack.gateway.database.count(old).await == 0)
        .await;
    assert_eq!(stack.client.status(&task).await["output"], "hello");
    let audited = format!(
        "SELECT count(*) FROM audit WHERE tool = 'agent_send_peer' AND task_id = '{}'",
        text(&task["task_id"])
    );
    assert_eq!(stack.gateway.database.count(&audited).await, 1);
}

#[tokio::test]
async fn a_request_of_very_many_small_values_is_refused_before_it_is_parsed() {
    let gateway = Gateway::start(&[]).await;
    let (client, many) = (gateway.client(ACCOUNT).await, json!({ "terms": vec![0; 100_000] }));
    let call = |arguments| json!({ "server": "a", "tool": "b", "arguments": arguments });
    let plain =
        client.request("tools/call", json!({ "name": "mcp_call_tool", "arguments": call(many.clone()) }));
    assert_eq!(plain.send().await.unwrap().status(), 413);
    assert_eq!(code(&client.call("mcp_call_tool", call(many.to_string().into())).await), "too_large");
    // As text, the same is one value.
    assert_eq!(
        code(&client.call("chat", json!({ "model": "a", "prompt": many.to_string() })).await),
        "not_found"
    );
}

#[tokio::test]
async fn accounts_share_one_limit_on_memory_and_each_keeps_room_of_its_own() {
    const BODY: usize = 7 << 20;
    let gateway = Gateway::start(&[]).await;
    gateway.add_account("other").await;
    let (first, other) = (gateway.client(ACCOUNT).await, gateway.client("other").await);
    let address = gateway.url.trim_start_matches("http://");
    let hold = async |token: &str| {
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {}\r\n\r\n",
            BODY + 1
        );
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket.write_all((head + &" ".repeat(BODY)).as_bytes()).await.unwrap();
        socket
    };
    let large_call = async || {
        let call = other.request("tools/list", json!({ "cursor": "x".repeat(BODY) }));
        call.send().await.unwrap().status()
    };
    let _others = join_all((0..2).map(|_| hold(&other.token))).await;
    let mut firsts = join_all((0..15).map(|_| hold(&first.token))).await;
    let fills_the_pool = async || {
        firsts.push(hold(&first.token).await);
        large_call().await == 429
    };
    until("the pool is used up", fills_the_pool).await;
    assert_eq!(other.call("list_devices", json!({})).await["devices"], json!([]));
    drop(firsts);
    until("the pool has room", async || large_call().await == 200).await;
}
