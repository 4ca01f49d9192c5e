//! The daemon starts its own binary again, also once that file has gone.
#![cfg(target_os = "linux")]

use longarm_testkit::harness::{Device, Gateway, Stack, binary};
use serde_json::json;

#[tokio::test]
async fn commands_and_the_codex_relay_run_after_the_binary_is_deleted() {
    let gateway = Gateway::start(&[]).await;
    let mut device = Device::pair(&gateway, "Home PC").await;
    device.forgo_sandbox();
    // As Codex's adapter does, it starts the program that it is told is Codex. Here `cat` is the real one.
    let adapter = format!(
        r#"echo '{{"method":"turn/start"}}' | "$CODEX_PATH" >relayed; exec '{}'"#,
        binary("scripted-agent").display()
    );
    device
        .home
        .run(&["device", "agent", "add", "codex", "--env", "CODEX_PATH", "--", "sh", "-c", &adapter])
        .await;
    device.home.env.push(("CODEX_PATH".into(), "cat".into()));
    let program = device.home.install_program().await;
    let stack = Stack::around(gateway, device).await;
    std::fs::remove_file(program).unwrap();

    let turn = stack.call("agent_send", json!({ "agent": "codex", "message": "hello" })).await;
    assert_eq!(stack.client.finish(&turn).await["output"], "hello");
    assert!(stack.device.lines("relayed").concat().contains("untrusted"));
    let command = stack.call("shell_run", json!({ "command": "echo ran" })).await;
    assert_eq!(stack.client.decide(&command, "allow").await["output"], "ran\n");
}
