use longarm_testkit::harness::{Stack, text};
use serde_json::json;

#[tokio::test]
async fn a_peer_answers_and_remembers_with_only_the_three_required_arguments() {
    let stack = Stack::start().await;
    let peer_id = stack.peer().await["peer_id"].clone();
    let message = "héllo \0 \u{1F980} \"quoted\"\n\u{2028}";
    let first = stack.call("agent_send_peer", json!({ "peer_id": peer_id, "message": message })).await;
    assert_eq!((&first["status"], &first["output"]), (&json!("completed"), &json!(message)), "{first}");
    assert_eq!(
        (&first["device_name"], &first["replayed"], &first["more"]),
        (&json!("Home PC"), &json!(false), &json!(false))
    );
    assert_eq!(stack.client.status(&first).await["output"], message);

    let second = stack.call("agent_send_peer", json!({ "peer_id": peer_id, "message": "[[recall]]" })).await;
    assert!(text(&second["output"]).contains("héllo"), "{second}");
}

#[tokio::test]
async fn killing_the_gateway_mid_turn_loses_nothing() {
    let mut stack = Stack::start().await;
    let peer = stack.peer().await;
    let task = stack
        .submit(
            &peer,
            "[[append ran once]][[say before ]][[wait go]][[flood 640000]][[say after]][[append ran done]]",
        )
        .await;
    stack.client.wait_for(&task, "running").await;
    stack.gateway.process.kill().await;

    // The turn goes on, and ends, with no gateway.
    stack.device.write("go", "");
    longarm_testkit::harness::until("the turn ends", async || stack.device.lines("ran").len() == 2).await;
    stack.gateway.start_again().await;

    let ended = stack.client.finish(&task).await;
    let flood: String = (0..10_000).map(|line| format!("{line:063}\n")).collect();
    assert_eq!(ended["status"], "completed");
    assert!(ended["output"] == format!("before {flood}after"));
    assert_eq!(stack.device.lines("ran"), ["once", "done"]);
}
