//! Reasoning whose opening tag was written by the template.

use longarm_testkit::{
    harness::{Stack, until, with},
    model_servers::{CHAT, ModelServer, Step, VISION},
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::suite::{completes, reaches_phase, stack_with};

async fn message_to(stack: &Stack, model: &str) -> Value {
    let started = completes(stack, "session_start", json!({ "model": model })).await;
    json!({ "session_id": started["session_id"], "message": "Two and two?", "include_reasoning": true })
}

/// Starts a turn that stalls in its reasoning until the token is cancelled.
async fn start_thinking(stack: &Stack, double: &ModelServer, message: &Value) -> (Value, CancellationToken) {
    let go_on = CancellationToken::new();
    double.engine().steps.push_back(Step::SayAround(
        "Hm.".into(),
        go_on.clone(),
        "\n</think>\n\nFour".into(),
    ));
    (stack.client.call("session_send", with(message, json!({ "wait_seconds": 0 }))).await, go_on)
}

async fn assert_kept_apart(stack: &Stack, double: &ModelServer, message: &Value) {
    let (task, go_on) = start_thinking(stack, double, message).await;
    reaches_phase(stack, &task, "thinking").await;
    go_on.cancel();
    let ended = stack.client.finish(&task).await;
    assert_eq!([&ended["output"], &ended["reasoning"]], ["Four", "Hm.\n"], "{ended}");
    completes(stack, "session_send", with(message, json!({ "message": "Thanks" }))).await;
    let history = double.engine().chats.last().unwrap()["messages"].to_string();
    assert!(history.contains("Four") && !history.contains("Hm."), "{history}");
}

#[tokio::test]
async fn the_reasoning_of_a_model_that_can_reason_reaches_neither_output_nor_history() {
    for (double, model) in [(ModelServer::lm_studio(), VISION), (ModelServer::ollama(), CHAT)] {
        let stack = stack_with(&double.url()).await;
        assert_kept_apart(&stack, &double, &message_to(&stack, model).await).await;
    }
}

#[tokio::test]
async fn a_model_with_no_sign_of_reasoning_streams_until_it_has_shown_one() {
    let double = ModelServer::lm_studio();
    let stack = stack_with(&double.url()).await;
    let message = message_to(&stack, CHAT).await;
    let (task, go_on) = start_thinking(&stack, &double, &message).await;
    until("it streams", async || stack.client.status(&task).await["output"] == "Hm.").await;
    go_on.cancel();
    assert_eq!(stack.client.finish(&task).await["output"], "Hm.\n</think>\n\nFour");
    assert_kept_apart(&stack, &double, &with(&message, json!({ "message": "Again?" }))).await;
}
