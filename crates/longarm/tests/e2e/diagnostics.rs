//! `connection_diagnostics`.

use longarm_testkit::harness::{ACCOUNT, Device, Gateway, Stack, text, until};
use serde_json::json;

const TOOL: &str = "connection_diagnostics";

#[tokio::test]
async fn names_the_first_broken_link_and_the_calls_that_arrived() {
    let gateway = Gateway::start(&[]).await;
    let unpaired = gateway.client(ACCOUNT).await.call(TOOL, json!({})).await;
    assert!(unpaired["first_broken"] == "device" && text(&unpaired["next"]).contains("longarm device pair"));

    let device = Device::pair(&gateway, "Home PC").await;
    let mut stack = Stack::around(gateway, device).await;
    let client = stack.gateway.client(ACCOUNT).await;
    client.call("task_cancel", json!({})).await;
    let healthy = client.in_chat("one").call(TOOL, json!({})).await;
    assert!(healthy["ok"] == true && healthy["checks"].as_array().unwrap().len() == 7, "{healthy}");
    let [arrived] = &healthy["recent_calls"].as_array().unwrap()[..] else { panic!("{healthy}") };
    assert_eq!([&arrived["tool"], &arrived["error_code"]], ["task_cancel", "invalid_argument"]);

    let broken = async |arguments| client.call(TOOL, arguments).await["first_broken"].take();
    assert_eq!(broken(json!({ "ai_session_id": stack.workspace_id })).await, "ai_session");
    stack.device.home.run(&["device", "deny", stack.device.folder.to_str().unwrap()]).await;
    until("no folder is allowed", async || broken(json!({})).await == "folders").await;
    stack.take_device_offline().await;
    assert_eq!(broken(json!({})).await, "link");
}
