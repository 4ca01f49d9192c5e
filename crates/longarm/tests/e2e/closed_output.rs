//! Commands whose reader has left, as `head` does.

use std::process::Stdio;

use longarm_testkit::harness::{ACCOUNT, Home, PATIENCE, Stack, free_port, until};
use serde_json::json;

fn unread() -> Stdio {
    std::io::pipe().unwrap().1.into()
}

async fn run_into(stdout: Stdio, home: &Home, arguments: &[&str]) -> (Option<i32>, String) {
    let child = home.command(arguments).stdout(stdout).stderr(Stdio::piped()).spawn().unwrap();
    let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await.unwrap().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[tokio::test]
async fn each_command_ends_quietly() {
    let mut stack = Stack::start().await;
    stack.device.home.env.push(("LONGARM_URL".into(), stack.client.url.clone()));
    stack.device.home.env.push(("LONGARM_TOKEN".into(), stack.client.token.clone()));
    let (device, gateway) = (&stack.device.home, &stack.gateway.home);
    let endless =
        json!({ "workspace_id": stack.workspace_id, "message": "[[say hi]][[wait never]]" }).to_string();
    for (home, arguments, code) in [
        (device, &["device", "status", "--no-discovery"][..], 0),
        (device, &["device", "allow", "project"], 0),
        (device, &["tools"], 0),
        (device, &["completions", "bash"], 0),
        (device, &["--help"], 0),
        (device, &["call", "list_devices"], 0),
        (device, &["call", "agent_send", &endless], 141),
        (gateway, &["account", "list"], 0),
        (gateway, &["token", "list"], 0),
    ] {
        assert_eq!(run_into(unread(), home, arguments).await, (Some(code), String::new()), "{arguments:?}");
    }
    let mut mistake = gateway.command(&["account", "add", ACCOUNT]);
    assert_eq!(mistake.stderr(unread()).status().await.unwrap().code(), Some(1));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn output_that_a_full_disk_loses_is_a_failure() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let (code, said) = run_into(full.into(), &Home::default(), &["tools"]).await;
    assert!(code == Some(1) && said.starts_with("longarm: cannot write the output"), "{said}");
}

#[tokio::test]
async fn up_serves_with_nobody_reading() {
    let (home, address) = (Home::default(), format!("127.0.0.1:{}", free_port()));
    let mut up = home.command(&["up", "--listen", &address, "--no-discovery", "--no-sandbox"]);
    let mut up = up.stdout(unread()).stderr(unread()).spawn().unwrap();
    until("the daemon is linked", async || {
        assert_eq!(up.try_wait().unwrap(), None);
        home.run(&["device", "status", "--no-discovery", "--no-sandbox"]).await.contains("connected")
    })
    .await;
    home.run(&["ready", "--listen", &address]).await;
    assert!(std::process::Command::new("kill").arg(up.id().unwrap().to_string()).status().unwrap().success());
    assert!(up.wait().await.unwrap().success());
}
