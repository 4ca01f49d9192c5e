use longarm_testkit::{
    harness::{Stack, until},
    model_servers::{CHAT, ModelServer, Step},
};
use serde_json::json;

use super::suite::{assert_error, completes, reaches_phase, run, stack_with};

#[tokio::test]
async fn lm_studio_is_looked_after_with_fixed_arguments() {
    let double = ModelServer::lm_studio();
    let mut stack = Stack::start().await;
    // Only the double's `lms` may be found.
    stack.device.home.env.push(("PATH".into(), "/usr/bin:/bin".into()));
    stack.take_device_offline().await;
    stack.bring_device_online().await;
    double.install_lms(stack.device.home.path()).await;
    double.stop().await;
    let added = stack.device.home.run(&["device", "model-server", "add", &double.url()]).await;
    assert!(added.contains("is not running"), "{added}");
    let client = &stack.client;
    assert_eq!(client.call("server_status", json!({})).await["servers"][0]["running"], false);
    assert_eq!(completes(&stack, "server_start", json!({})).await["changed"], true);
    assert_eq!(completes(&stack, "server_start", json!({})).await["changed"], false);

    completes(&stack, "model_defaults", json!({ "model": CHAT, "context_length": 1024, "temperature": 0.5 }))
        .await;
    assert_eq!(client.call("estimate_load", json!({ "model": CHAT })).await["total_bytes"], 1_250_000_000);
    assert_error(&client.call("estimate_load", json!({ "model": "--all" })).await, "not_found", &[CHAT]);
    assert_eq!(completes(&stack, "load_model", json!({ "model": CHAT })).await["context_length"], 1024);
    let status = client.call("server_status", json!({})).await;
    assert_eq!(status["servers"][0]["loaded"], json!([{ "model": CHAT, "context_length": 1024 }]));

    double.engine().steps.push_back(Step::Stall(Default::default()));
    let task = client.call("task_start", json!({ "model": CHAT, "prompt": "Hello." })).await;
    reaches_phase(&stack, &task, "answering").await;
    assert_eq!(double.engine().chats[0]["temperature"], 0.5);
    assert_error(&run(&stack, "unload_model", json!({ "model": CHAT })).await, "conflict", &["in use"]);
    assert_error(&run(&stack, "server_stop", json!({})).await, "conflict", &["in use"]);
    client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
    client.wait_for(&task, "cancelled").await;
    assert_eq!(completes(&stack, "unload_model", json!({ "model": CHAT })).await["changed"], true);
    assert_eq!(
        completes(&stack, "model_defaults", json!({ "model": CHAT, "clear": true })).await["defaults"],
        json!({})
    );
    completes(&stack, "server_stop", json!({})).await;

    let port = double.url().rsplit(':').next().unwrap().to_owned();
    assert_eq!(
        double.engine().commands,
        [
            &format!("server start --port {port} --bind 127.0.0.1"),
            "load --estimate-only --yes --context-length 1024 -- acme/chat",
            "server stop"
        ]
    );
}

#[tokio::test]
async fn a_download_is_followed_to_its_end() {
    let double = ModelServer::lm_studio();
    let stack = stack_with(&double.url()).await;
    let download = async |model: &str| run(&stack, "download_model", json!({ "model": model })).await;
    assert_eq!(download(CHAT).await["download"], json!({ "state": "already_downloaded" }));
    assert_eq!(download("acme/new").await["download"]["state"], "completed");
    assert_error(&download("acme/broken").await, "model_failed", &["could not download"]);
    let status = stack.client.call("download_status", json!({ "model": "acme/new" })).await;
    assert_eq!(status["downloads"][0]["downloaded_bytes"], 1_000_000, "{status}");
    assert_eq!(stack.client.call("list_models", json!({})).await["models"][3]["model"], "acme/new");
}

#[tokio::test]
async fn only_the_owner_names_servers_keys_and_integrations() {
    let (double, stranger) = (ModelServer::lm_studio(), ModelServer::lm_studio());
    double.engine().api_key = Some("sesame".into());
    let (stack, url) = (Stack::start().await, double.url());
    let (client, home) = (&stack.client, &stack.device.home);
    assert_error(&client.call("list_models", json!({})).await, "unavailable", &["model-server add"]);
    assert!(
        home.refusal(&["device", "model-server", "add", "ftp://x"]).await.contains("http://127.0.0.1:1234")
    );

    let add = [
        "device",
        "model-server",
        "add",
        &format!("{url}/v1"),
        "--api-key-stdin",
        "--integration",
        "mcp/web",
    ];
    let added = home.try_run(&add, "\u{feff}sesame\r\n").await;
    assert!(added.stdout.starts_with(&format!("Added LM Studio at {url}. Models: 3.")), "{}", added.stdout);
    until("it is listed", async || client.device(&stack.device.id).await["model_servers"] == json!([url]))
        .await;
    let chat = async |name: &str| {
        run(&stack, "chat", json!({ "model": CHAT, "prompt": "Hi.", "integrations": [name] })).await
    };
    assert_eq!(chat("mcp/web").await["status"], "completed");
    assert_error(&chat("mcp/shell").await, "not_allowed", &["--integration mcp/shell"]);
    let elsewhere = json!({ "model": "acme/new", "server": stranger.url() });
    assert_error(
        &run(&stack, "download_model", elsewhere).await,
        "not_found",
        &["not one of this computer's"],
    );

    home.run(&["device", "model-server", "remove", &url]).await;
    assert_error(&chat("mcp/web").await, "unavailable", &["No model server"]);
}
