//! The time in which the daemon is stopped counts against nobody.

use std::time::Duration;

use futures_util::future::join_all;
use longarm_testkit::harness::{Signal, Stack, until};
use serde_json::json;

#[tokio::test]
async fn commands_that_could_finish_meanwhile_complete_with_all_their_output() {
    let mut stack = Stack::start().await;
    stack.allow("full").await;
    // The last one fills its pipe, and can only end once the daemon reads again.
    let lengths = [1, 2, 3, 100_000];
    let tasks = join_all(lengths.map(|lines| {
        let command = format!("echo >>started; until [ -e go ]; do sleep 0.02; done; seq {lines}");
        stack.call("shell_run", json!({ "command": command, "timeout_seconds": 5, "wait_seconds": 0 }))
    }))
    .await;
    until("all have started", async || stack.device.lines("started").len() == lengths.len()).await;
    stack.device.daemon().signal(Signal::STOP);
    stack.device.write("go", "");
    tokio::time::sleep(Duration::from_secs(7)).await;
    stack.device.daemon().signal(Signal::CONT);

    for (task, lines) in tasks.iter().zip(lengths) {
        let ended = stack.client.finish(task).await;
        assert_eq!(ended["status"], "completed", "{}", ended["error"]);
        assert!(ended["output"] == (1..=lines).map(|n| format!("{n}\n")).collect::<String>());
    }
}
