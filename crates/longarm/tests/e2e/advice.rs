//! A result's `next` fits what happened.

use longarm_testkit::harness::{Stack, text};
use serde_json::{Value, json};

/// Whether a task that completes is called done. The call and a later look at its task must agree.
async fn is_called_done(stack: &Stack, tool: &str, arguments: Value) -> bool {
    let answer = stack.call(tool, arguments).await;
    assert_eq!(stack.client.completed(&answer).await["next"], answer["next"]);
    text(&answer["next"]).contains("It is done")
}

#[tokio::test]
async fn a_command_is_called_done_only_if_it_exits_with_zero() {
    let stack = Stack::unasking().await;
    for (command, done) in [("true", true), ("exit 1", false), ("no-such-program", false)] {
        assert_eq!(
            is_called_done(&stack, "shell_run", json!({ "command": command })).await,
            done,
            "{command}"
        );
    }
}

#[tokio::test]
async fn a_turn_that_stopped_early_is_not_called_done() {
    let stack = Stack::start().await;
    for reason in ["end_turn", "max_tokens", "max_turn_requests", "refusal"] {
        let turn = json!({ "message": format!("[[say half]][[stop {reason}]]") });
        assert_eq!(is_called_done(&stack, "agent_send", turn).await, reason == "end_turn", "{reason}");
    }
}
