//! Finding an installed agent, on a `PATH` that holds only doubles.
#![cfg(unix)]

use std::{fs, os::unix::fs::PermissionsExt};

use longarm_testkit::harness::{Device, Gateway, Stack, binary, code, eventually, text};
use serde_json::json;

use super::{create, peer_with, said};

#[tokio::test]
async fn codex_alone_gets_its_pinned_adapter_once() {
    let gateway = Gateway::start(&[]).await;
    let mut device = Device::pair(&gateway, "Home PC").await;
    let (home, agent) = (device.home.path().to_owned(), binary("scripted-agent"));
    let npm = format!(
        r#"#!/bin/sh
        PATH=/usr/bin:/bin
        echo "$@" >>"$HOME/project/npm-calls"
        mkdir -p node_modules/.bin && ln -s '{}' node_modules/.bin/codex-acp
        [ -e "$HOME/project/online" ] || {{ echo 'the registry is out of reach' >&2; exit 1; }}
        until [ -e "$HOME/project/go" ]; do sleep 0.05; done"#,
        agent.display()
    );
    fs::create_dir(home.join("bin")).unwrap();
    for (name, script) in [("npm", npm.as_str()), ("codex", "#!/bin/sh\nexit 1")] {
        fs::write(home.join("bin").join(name), script).unwrap();
        fs::set_permissions(home.join("bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    device.home.env.push(("PATH".into(), home.join("bin").display().to_string()));
    device.flags = vec!["--no-sandbox"];
    let stack = Stack::around(gateway, device).await;
    assert_eq!(stack.client.device(&stack.device.id).await["agents"], json!(["scripted", "codex"]));

    let failed = create(&stack, json!({ "agent": "codex" })).await;
    assert_eq!(code(&failed), "agent_unavailable");
    assert!(text(&failed["error"]["message"]).contains("the registry is out of reach"), "{failed}");

    stack.device.write("online", "");
    let creating = stack.call("agent_create_peer", json!({ "agent": "codex", "wait_seconds": 0 })).await;
    eventually("the install shows", async || {
        stack.client.status(&creating).await["phase"].as_str()?.starts_with("Installing").then_some(())
    })
    .await;
    stack.device.write("go", "");
    assert_eq!(stack.client.finish(&creating).await["status"], "completed");

    let peer = peer_with(&stack, json!({ "agent": "codex" })).await;
    assert_eq!(said(&stack, &peer, "[[mode]]").await, "read-only");
    let calls = stack.device.lines("npm-calls");
    assert_eq!(calls.len(), 2);
    assert!(calls[1].contains("--ignore-scripts") && calls[1].ends_with("codex-acp@2.14.1"), "{calls:?}");
}
