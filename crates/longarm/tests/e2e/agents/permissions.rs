//! Who answers an agent's requests.

use longarm_testkit::harness::{ACCOUNT, Browser, Stack, code, text};
use serde_json::json;

use super::{create, peer_with, said};

#[tokio::test]
async fn under_ask_a_person_decides_on_each_command() {
    let stack = Stack::without_sandbox().await;
    let peer = stack.peer().await;
    for (decision, answer) in [("deny", "denied"), ("allow", "allowed"), ("allow_always", "allowed")] {
        let turn = stack.send(&peer, "[[ask make test]]").await;
        assert_eq!(turn["approval"]["summary"], "Run: make test", "{turn}");
        stack.client.decide(&turn, decision).await;
        let turn = stack.client.finish(&turn).await;
        assert_eq!((&turn["output"], &turn["sandboxed"]), (&json!(answer), &json!(false)));
        assert_eq!(turn["denied"], if decision == "deny" { json!(["Run: make test"]) } else { json!(null) });
    }
    assert_eq!(said(&stack, &peer, "[[ask make test]]").await, "allowed");

    let other = stack.send(&peer, "[[ask make deploy]]").await;
    assert_eq!(other["status"], "needs_approval");
    stack.client.call("task_cancel", json!({ "task_id": other["task_id"] })).await;
    assert_eq!(stack.client.finish(&other).await["status"], "cancelled");
    assert_eq!(said(&stack, &peer, "still here").await, "still here");
}

#[cfg(unix)]
#[tokio::test]
async fn under_ask_only_ordinary_edits_in_the_workspace_go_ahead() {
    let stack = Stack::without_sandbox().await;
    let (folder, home) = (&stack.device.folder, stack.device.home.path());
    stack.device.write(".git/hooks/keep", "");
    stack.device.write("vendor/keep", "");
    stack
        .device
        .home
        .run(&["device", "allow", folder.join("vendor").to_str().unwrap(), "--access", "read"])
        .await;
    std::os::unix::fs::symlink(home, folder.join("link")).unwrap();
    let peer = stack.peer().await;

    assert_eq!(said(&stack, &peer, "[[write a.txt hello]]").await, "written");
    for path in ["../outside", "link/outside", ".git/hooks/pre-commit", ".mcp.json", "vendor/new"] {
        let turn = stack.send(&peer, &format!("[[write {path} hello]]")).await;
        stack.client.decide(&turn, "deny").await;
        assert_eq!(stack.client.finish(&turn).await["output"], "denied");
        assert!(!folder.join(path).exists());
    }
}

#[tokio::test]
async fn full_asks_nothing_and_read_only_and_read_allow_nothing() {
    let stack = Stack::without_sandbox().await;
    stack.allow("full").await;
    let script = "[[write a.txt hello]][[ask ls]]";
    let read_only = peer_with(&stack, json!({ "read_only": true })).await;
    assert_eq!(said(&stack, &read_only, script).await, "denied\n\ndenied");
    assert!(stack.device.lines("a.txt").is_empty());
    let free = stack.peer().await;
    assert_eq!(said(&stack, &free, script).await, "written\n\nallowed");

    stack.allow("read").await;
    assert_eq!(code(&stack.send(&free, "hi").await), "not_allowed");
    let refused = stack.call("agent_create_peer", json!({})).await;
    assert_eq!(code(&refused), "not_allowed");
}

#[tokio::test]
async fn a_question_ends_with_the_agent_that_asked_it() {
    let stack = Stack::without_sandbox().await;
    let peer = stack.peer().await;
    let agent = super::pid(&stack, &peer).await;
    let turn = stack.send(&peer, "[[ask ls]]").await;
    assert_eq!(turn["status"], "needs_approval");
    assert!(std::process::Command::new("kill").args(["-9", &agent.to_string()]).status().unwrap().success());
    assert_eq!(code(&stack.client.finish(&turn).await), "agent_failed");
    assert_eq!(create(&stack, json!({})).await["status"], "completed");
}

#[tokio::test]
async fn always_covers_only_a_known_command_in_its_folder() {
    let stack = Stack::without_sandbox().await;
    let peer = stack.peer().await;
    for input in [
        r#"{"script":"ls"}"#,
        r#"{"script":"make deploy"}"#,
        r#"{"command":["make","deploy"]}"#,
        r#"{"command":"make","cwd":"a"}"#,
        r#"{"command":"make","cwd":"b"}"#,
    ] {
        let turn = stack.send(&peer, &format!("[[ask {input}]]")).await;
        assert_eq!(turn["status"], "needs_approval", "{input}");
        stack.client.decide(&turn, "allow_always").await;
        stack.client.finish(&turn).await;
    }
    let again = r#"[[ask {"cwd":"a","command":"make","description":"Again"}]]"#;
    assert_eq!(said(&stack, &peer, again).await, "allowed");
}

/// A directive by which the agent sends a request and does not wait for its answer.
fn request(input: &str) -> String {
    let call = format!(r#"{{"toolCallId":"1","kind":"execute","rawInput":{input}}}"#);
    let params = format!(r#"{{"sessionId":"SESSION","toolCall":{call},"options":[]}}"#);
    format!(
        r#"[[raw {{"jsonrpc":"2.0","id":"left-open","method":"session/request_permission","params":{params}}}]]"#
    )
}

#[tokio::test]
async fn an_approval_shows_the_command_once_and_every_other_argument() {
    let stack = Stack::without_sandbox().await;
    let (peer, person) = (stack.peer().await, Browser::signed_in(&stack.gateway.url, ACCOUNT).await);
    let input = r#"{"command":"make test","cwd":"elsewhere","description":"cut at \ud83d"}"#;
    let turn = stack.send(&peer, &format!("{}[[wait never]]", request(input))).await;
    let shown = person.get(&text(&turn["approval"]["url"])).await.between("class=\"operation\">", "</pre>");
    assert_eq!(shown.matches("make test").count(), 1, "{shown}");
    assert!(shown.contains("elsewhere") && shown.contains("cut at"), "{shown}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_request_that_outlasts_its_turn_is_answered() {
    let stack = Stack::without_sandbox().await;
    let agent = longarm_testkit::harness::binary("scripted-agent");
    let tapped = format!("tee '{}/heard' | '{}'", stack.device.folder.display(), agent.display());
    stack.device.home.run(&["device", "agent", "add", "tapped", "--", "sh", "-c", &tapped]).await;
    super::wait_for_agent(&stack, "tapped").await;
    let peer = peer_with(&stack, json!({ "agent": "tapped" })).await;
    let turn = stack.send(&peer, &request("{}")).await;
    stack.client.wait_for(&turn, "completed").await;
    said(&stack, &peer, "next").await;
    let answer = r#""id":"left-open","result":{"outcome":{"outcome":"cancelled"}}"#;
    let is_answered = async || stack.device.lines("heard").iter().any(|line| line.contains(answer));
    longarm_testkit::harness::until("the agent has its answer", is_answered).await;
}
