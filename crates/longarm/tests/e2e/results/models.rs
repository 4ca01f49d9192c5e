//! The tools for local models, against the LM Studio double.

use longarm_testkit::{
    harness::{Device, Gateway, Stack, with},
    model_servers::{CHAT, EMBEDDING, ModelServer},
};
use serde_json::json;

use super::Transcript;

async fn stack_with(double: &ModelServer) -> Stack {
    let gateway = Gateway::start(&[]).await;
    let mut device = Device::pair(&gateway, "Home PC").await;
    // Only the double's `lms` may be found.
    device.home.env.push(("PATH".into(), "/usr/bin:/bin".into()));
    double.install_lms(device.home.path()).await;
    device.home.run(&["device", "model-server", "add", &double.url()]).await;
    Stack::around(gateway, device).await
}

#[tokio::test]
async fn conversations_answer_as_recorded() {
    let double = ModelServer::lm_studio();
    let stack = stack_with(&double).await;
    let mut log = Transcript::of(&stack);
    log.call("list_models", json!({})).await;
    log.call("chat", json!({ "model": CHAT, "prompt": "Hello." })).await;
    log.call("chat", json!({ "model": "absent", "prompt": "Hello." })).await;
    log.call("embed", json!({ "model": EMBEDDING, "texts": ["one", "one"] })).await;
    let started = log.call("session_start", json!({ "model": CHAT, "title": "Notes" })).await;
    let session = json!({ "session_id": started["session_id"] });
    log.call("session_send", with(&session, json!({ "message": "One two three. ".repeat(20) }))).await;
    log.call("task_start", with(&session, json!({ "prompt": "Go on.", "wait_seconds": 50 }))).await;
    log.call("session_get", session.clone()).await;
    log.call("session_get", json!({})).await;
    log.call("session_compact", session.clone()).await;
    log.call("session_delete", session.clone()).await;
    log.call("session_send", with(&session, json!({ "message": "Hello." }))).await;
    log.assert_is("models");
}

#[tokio::test]
async fn looking_after_a_server_answers_as_recorded() {
    let double = ModelServer::lm_studio();
    let stack = stack_with(&double).await;
    let (mut log, model) = (Transcript::of(&stack), json!({ "model": CHAT }));
    log.call("model_defaults", with(&model, json!({ "context_length": 1024 }))).await;
    log.call("estimate_load", model.clone()).await;
    log.call("load_model", model.clone()).await;
    log.call("server_status", json!({})).await;
    log.call("unload_model", model).await;
    log.call("download_model", json!({ "model": "acme/new", "wait_seconds": 50 })).await;
    log.call("download_status", json!({})).await;
    log.call("server_stop", json!({})).await;
    log.call("server_start", json!({})).await;
    log.assert_is("model_admin");
}
