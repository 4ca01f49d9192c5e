//! Any file in: as base64, or from the address that a chat gives.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{Router, body::Body, extract::Path, http::StatusCode, response::Redirect, routing::get};
use base64::prelude::*;
use futures_util::stream;
use longarm_testkit::{
    documents::pdf,
    harness::{ACCOUNT, Device, Gateway, PNG, Stack, assert_has, code, text, until, with},
    proxy::Proxy,
};
use serde_json::{Value, json};

/// The chat's file store. `/SIZE` has that many bytes.
struct Store {
    address: String,
    has_lapsed: Arc<AtomicBool>,
}

fn bytes(size: usize) -> Vec<u8> {
    (0..size).map(|place| (place % 251) as u8).collect()
}

impl Store {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let store = Self { address: listener.local_addr().unwrap().to_string(), has_lapsed: Arc::default() };
        let has_lapsed = store.has_lapsed.clone();
        let sized = async move |Path(size)| {
            (!has_lapsed.load(Ordering::SeqCst)).then(|| bytes(size)).ok_or(StatusCode::FORBIDDEN)
        };
        let broken = async || Body::from_stream(stream::iter([Ok(bytes(2 << 20)), Err("cut")]));
        let app = Router::new()
            .route("/{size}", get(sized))
            .route("/broken", get(broken))
            .route("/endless", get(async || Body::from_stream(stream::repeat(Ok::<_, &str>(bytes(1 << 16))))))
            .route("/moved", get(async || Redirect::temporary("/1")))
            .route("/report", get(async || pdf(&["Sales rose"])))
            .route("/photo", get(PNG));
        tokio::spawn(async { axum::serve(listener, app).await });
        store
    }

    fn file(&self, name: &str) -> Value {
        let url = format!("http://{}/{name}?signature={}", self.address, uuid::Uuid::new_v4());
        json!({ "download_url": url, "file_id": "file-1", "file_name": name, "file_size_bytes": 1 })
    }

    async fn stack(&self, flags: &[&str]) -> Stack {
        Stack::with_flags(&[&["--allow-private-host", &self.address], flags].concat()).await
    }
}

fn stored(stack: &Stack, path: &str) -> Vec<u8> {
    std::fs::read(stack.device.folder.join(path)).unwrap()
}

#[tokio::test]
async fn base64_is_written_as_its_bytes() {
    let stack = Stack::start().await;
    let write = async |more| {
        stack.client.finish(&stack.call("file_write", with(&json!({ "path": "a" }), more)).await).await
    };
    assert_eq!(write(json!({ "content_base64": "AP8K\nAA", "content": "" })).await["bytes"], 4);
    assert_eq!(code(&write(json!({ "content_base64": "no!" })).await), "invalid_argument");
    for unclear in [json!({}), json!({ "content": "a", "content_base64": "YQ==" })] {
        assert_eq!(
            code(&stack.call("file_write", with(&json!({ "path": "a" }), unclear)).await),
            "invalid_argument"
        );
    }
    assert_eq!(stored(&stack, "a"), [0, 255, 10, 0]);
    assert_eq!(write(json!({ "content": "" })).await["bytes"], 0);
}

#[tokio::test]
async fn a_file_waits_for_an_offline_computer_and_a_retry_needs_no_address() {
    let store = Store::start().await;
    let mut stack = store.stack(&[]).await;
    stack.device.write("a.bin", "old");
    stack.take_device_offline().await;
    let write = || json!({ "path": "a.bin", "file": store.file("9000000"), "retry_token": "once" });
    let task = stack.call("file_write", write()).await;
    let unnamed = || json!({ "path": "b.bin", "file": store.file("0") });
    let twin = stack.call("file_write", unnamed()).await;
    assert_has(
        &stack.call("file_write", unnamed()).await,
        json!({ "task_id": twin["task_id"], "replayed": true }),
    );
    assert_eq!(
        stack.gateway.database.count("SELECT count(*) FROM tasks WHERE operation LIKE '%signature%'").await,
        0
    );

    // A gateway tidies when it starts.
    store.has_lapsed.store(true, Ordering::SeqCst);
    let age =
        "WITH aged AS (UPDATE uploads SET used_at = '2020-01-01' RETURNING 1) SELECT count(*) FROM aged";
    assert_eq!(stack.gateway.database.count(age).await, 3);
    stack.gateway.crash().await;
    stack.bring_device_online().await;
    assert_has(
        &stack.client.completed(&task).await,
        json!({ "bytes": 9_000_000, "changed_files": ["a.bin"] }),
    );
    stack.client.completed(&twin).await;
    assert!(stored(&stack, "a.bin") == bytes(9_000_000) && stored(&stack, "b.bin").is_empty());

    stack.gateway.crash().await;
    until("they are deleted", async || {
        stack.gateway.database.count("SELECT count(*) FROM upload_chunks").await == 0
    })
    .await;
    assert_has(
        &stack.call("file_write", write()).await,
        json!({ "task_id": task["task_id"], "replayed": true }),
    );
    stack.client.completed(&stack.call("workspace_undo", json!({ "task_id": task["task_id"] })).await).await;
    assert_eq!(stored(&stack, "a.bin"), b"old");
}

#[tokio::test]
async fn a_fetch_that_fails_leaves_the_old_file() {
    let (store, private) = (Store::start().await, Store::start().await);
    let stack = store.stack(&["--max-upload-bytes", "3000000"]).await;
    stack.device.write("a", "old");
    for (file, expected) in [
        (store.file("broken"), "unavailable"),
        (store.file("moved"), "unavailable"),
        (store.file("3000001"), "too_large"),
        (store.file("endless"), "too_large"),
        (private.file("1"), "not_allowed"),
        (json!({ "download_url": "/mnt/data/a", "file_id": "a" }), "invalid_argument"),
        (json!("/mnt/data/a"), "invalid_argument"),
    ] {
        let refusal =
            stack.call("file_write", json!({ "path": "a", "file": file, "retry_token": "unused" })).await;
        assert!(
            code(&refusal) == expected && !refusal.to_string().contains("signature"),
            "{file}: {refusal}"
        );
    }
    assert_eq!(stored(&stack, "a"), b"old");
    assert_eq!(stack.gateway.database.count("SELECT count(*) FROM uploads").await, 0);
}

#[tokio::test]
async fn a_transfer_goes_on_after_the_link_is_cut() {
    let store = Store::start().await;
    let gateway = Gateway::start(&["--allow-private-host", &store.address]).await;
    let proxy = Proxy::to(&gateway.url).await;
    let device = Device::pair_through(&proxy.url, &gateway, ACCOUNT, "Home PC").await;
    let stack = Stack::around(gateway, device).await;
    let task = stack.store("file_write", json!({ "path": "a.bin", "file": store.file("60000000") })).await;
    stack.client.wait_for(&task, "running").await;
    proxy.cut();
    stack.client.completed(&task).await;
    assert!(stored(&stack, "a.bin") == bytes(60_000_000));
}

#[tokio::test]
async fn a_chats_files_reach_an_agent_as_text_and_images() {
    let store = Store::start().await;
    let stack = store.stack(&[]).await;
    let tools = stack.client.rpc("tools/list", json!({})).await;
    let taking = tools["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["_meta"]["openai/fileParams"].is_array());
    assert_eq!(
        Vec::from_iter(taking.map(|tool| text(&tool["name"]))),
        ["agent_send", "agent_send_peer", "file_write"]
    );

    let send =
        json!({ "message": "[[attachments]]", "attachments": [store.file("report"), store.file("photo")] });
    let turn = stack.client.completed(&stack.call("agent_send", send).await).await;
    let heard = text(&turn["output"]);
    assert!(heard.contains("Sales rose") && heard.contains(&BASE64_STANDARD.encode(PNG)), "{heard}");
    let binary = json!({ "peer_id": turn["peer_id"], "message": "look", "attachments": store.file("100") });
    let turn = stack.client.completed(&stack.call("agent_send_peer", binary).await).await;
    let saved = text(&turn["changed_files"][0]);
    assert!(saved.starts_with("attached-") && saved.ends_with("-100"), "{turn}");
    assert_eq!(std::fs::read(stack.device.folder.join(saved)).unwrap(), bytes(100));
}
