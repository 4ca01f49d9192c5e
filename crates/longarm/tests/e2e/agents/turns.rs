//! What goes into a turn, and what comes out.

use longarm_testkit::{
    harness::{Device, Gateway, Stack, code, text, until, with},
    model_servers::{CHAT, ModelServer},
};
use serde_json::{Value, json};

use super::{add_agent, create, peer_with, said};

#[tokio::test]
async fn a_result_tells_in_brief_what_was_done() {
    let stack = Stack::start().await;
    let script = "[[say Looking.]][[run echo ok]][[write a.txt one]][[write a.txt two]][[usage 1200 200000]]";
    let turn = stack.client.finish(&stack.call("agent_send", json!({ "message": script })).await).await;
    assert_eq!(turn["output"], "Looking.\n\nok\nwritten\n\nwritten");
    assert_eq!(turn["activity"], json!(["Run: echo ok", "Edit: a.txt", "Edit: a.txt"]));
    assert_eq!(turn["changed_files"], json!(["a.txt"]));
    assert_eq!(turn["context"], json!({ "used": 1200, "size": 200_000 }));

    let peer = json!({ "workspace_id": stack.workspace_id, "peer_id": turn["peer_id"] });
    let many: String = (0..100).map(|number| format!("[[write {number:0100}.txt x]]")).collect();
    let turn = stack.send(&peer, &format!("{many}[[stop max_tokens]]")).await;
    assert_eq!((&turn["tool_calls"], &turn["more_changed_files"]), (&json!(100), &json!(true)), "{turn}");
    assert!(text(&turn["stopped_early"]).contains("limit"));
    assert!(with(&turn, json!({ "output": "" })).to_string().len() < 3_500, "{turn}");
}

#[tokio::test]
async fn files_and_images_reach_the_agent_or_nothing_does() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    stack.device.write("notes.txt", "\u{feff}héllo");
    stack.device.write("shot.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    std::fs::write(stack.device.home.path().join("outside.txt"), "secret").unwrap();
    let send = async |more: Value| {
        stack
            .client
            .call("agent_send_peer", with(&with(&peer, json!({ "message": "[[attachments]]" })), more))
            .await
    };

    for (bad, expected) in [
        (json!({ "files": ["../outside.txt"] }), "not_allowed"),
        (json!({ "files": ["notes.txt", "missing.txt"] }), "not_found"),
        (json!({ "images": ["notes.txt"] }), "invalid_argument"),
    ] {
        assert_eq!(code(&send(bad).await), expected);
    }
    assert_eq!(said(&stack, &peer, "[[recall]]").await, "");

    let turn =
        send(json!({ "files": ["notes.txt"], "images": [stack.device.folder.join("shot.png")] })).await;
    let blocks: Value = serde_json::from_str(&text(&turn["output"])).unwrap();
    assert!(text(&blocks[0]["text"]).ends_with("notes.txt:\nhéllo"), "{blocks}");
    assert_eq!(
        blocks[1],
        json!({ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAANSUhEUg==" })
    );
}

#[tokio::test]
async fn an_unknown_model_is_refused_with_the_choices() {
    let stack = Stack::start().await;
    let refused = create(&stack, json!({ "model": "huge" })).await;
    assert_eq!(code(&refused), "invalid_argument");
    assert!(text(&refused["error"]["message"]).contains("small, large"), "{refused}");
}

#[tokio::test]
async fn under_ask_an_agent_gets_only_the_secrets_that_are_its_own() {
    let gateway = Gateway::start(&[]).await;
    let mut device = Device::pair(&gateway, "Home PC").await;
    let secrets = ["LONGARM_TOKEN", "CLOUD_SECRET", "MY_KEY", "OPENAI_API_KEY"];
    device.home.env.extend(secrets.map(|name| (name.to_owned(), "set".to_owned())));
    let program = longarm_testkit::harness::binary("scripted-agent");
    device
        .home
        .run(&["device", "agent", "add", "mine", "--env", "MY_*", "--", program.to_str().unwrap()])
        .await;
    let stack = Stack::around(gateway, device).await;
    add_agent(&stack, "other", &[]).await;
    let script = secrets.map(|name| format!("[[env {name}]]")).join("[[say  ]]");
    let seen = async |agent| said(&stack, &peer_with(&stack, json!({ "agent": agent })).await, &script).await;

    assert_eq!(seen("mine").await, "unset unset set unset");
    assert_eq!(seen("other").await, "unset unset unset unset");
    stack.allow("full").await;
    assert_eq!(seen("other").await, "unset set set set");
}

#[tokio::test]
async fn a_local_model_can_take_an_agents_place() {
    let (double, mut stack) = (ModelServer::lm_studio(), Stack::start().await);
    stack.device.home.run(&["device", "model-server", "add", &double.url()]).await;
    until("the server is listed", async || {
        stack.client.device(&stack.device.id).await["model_servers"][0].is_string()
    })
    .await;
    assert_eq!(code(&create(&stack, json!({ "agent": "no-such-thing" })).await), "agent_unavailable");
    let peer = peer_with(&stack, json!({ "agent": CHAT })).await;
    let first = stack.send(&peer, "Say something.").await;
    assert_ne!(text(&first["output"]), "", "{first}");

    stack.take_device_offline().await;
    stack.bring_device_online().await;
    let second = stack.send(&peer, "Say something.").await;
    assert!(second["context"]["used"].as_u64() > first["context"]["used"].as_u64(), "{second}");

    // The owner has loaded it again with less. That stands for as long as the conversation fits.
    double.engine().loaded.clear();
    double.engine().load(CHAT, 1024);
    let fitting = stack.send(&peer, "Say something.").await;
    assert_eq!((&fitting["context"]["size"], &fitting["warning"]), (&json!(1024), &Value::Null), "{fitting}");
    let long = stack.send(&peer, &"word ".repeat(1500)).await;
    assert_eq!((&long["context"]["size"], &long["reloaded"]), (&json!(4096), &json!(true)), "{long}");
    let hopeless = stack.send(&peer, &"word ".repeat(40_000)).await;
    assert!(text(&hopeless["error"]["message"]).ends_with("start a new one."), "{hopeless}");

    let closed = stack.client.call("agent_close_peer", json!({ "peer_id": peer["peer_id"] })).await;
    assert_eq!(closed["status"], "completed");
}
