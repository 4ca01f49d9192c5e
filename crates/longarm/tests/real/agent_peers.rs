//! The whole product with each real agent, at the level `ask`.

use std::fs;

use longarm_testkit::{
    harness::{Stack, eventually, text, until},
    scripted_model::ScriptedModel,
};
use serde_json::{Value, json};

use crate::rig::{RealAgent, for_each_agent};

/// Easy to find among the processes, and run by nothing else.
const LONG_COMMAND: &str = "tail -f a.txt";

/// The command lines of the processes that are not the test's, the gateway's or the database's.
fn strangers() -> Vec<String> {
    let lines = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok_and(|id| id > 1));
    lines
        .filter_map(|entry| Some(fs::read_to_string(entry.path().join("cmdline")).ok()?.replace('\0', " ")))
        .filter(|line| {
            !line.is_empty()
                && !["postgres", "--exact", "longarm serve"].iter().any(|ours| line.contains(ours))
        })
        .collect()
}

fn long_command_runs() -> bool {
    strangers().iter().any(|line| line.trim() == LONG_COMMAND)
}

async fn completes(stack: &Stack, task: &Value) -> Value {
    let settled = async || {
        Some(stack.client.status(task).await)
            .filter(|now| now["status"] != "queued" && now["status"] != "running")
    };
    let task = eventually("the task settles", settled).await;
    assert_eq!(task["status"], "completed", "{task}");
    task
}

/// Runs a turn that must need no approval.
async fn unasked(stack: &Stack, peer: &Value, message: &str) -> Value {
    completes(stack, &stack.submit(peer, message).await).await
}

async fn edits(stack: &Stack, peer: &Value) {
    let turn = unasked(stack, peer, &format!("[[write {}/a.txt]]", stack.device.folder.display())).await;
    assert_eq!(
        (&turn["changed_files"], stack.device.lines("a.txt")),
        (&json!(["a.txt"]), vec!["hello".into()])
    );
    assert!(turn["context"]["used"].as_u64() > Some(0), "{turn}");
}

async fn cancel(stack: &Stack, turn: &Value) {
    stack.client.call("task_cancel", json!({ "task_id": turn["task_id"] })).await;
    stack.client.wait_for(turn, "cancelled").await;
}

async fn cancels_the_command(stack: &Stack, running: &Value) {
    until("the command runs", async || long_command_runs()).await;
    cancel(stack, running).await;
    assert!(!long_command_runs());
}

async fn survives_a_killed_daemon(stack: &mut Stack, peer: &Value, running: &Value) {
    until("the command runs", async || long_command_runs()).await;
    stack.take_device_offline().await;
    until("no process is left", async || strangers().is_empty()).await;
    stack.bring_device_online().await;
    stack.client.wait_for(running, "interrupted").await;
    let recalled = text(&unasked(stack, peer, "[[recall]]").await["output"]);
    assert!(recalled.starts_with("saw: ") && recalled.contains("a.txt"), "{recalled}");
}

for_each_agent!(without_a_sandbox);

async fn without_a_sandbox(real: RealAgent) {
    let model = ScriptedModel::start().await;
    let mut stack = real.stack(&model, false).await;
    let peer = stack.peer().await;

    // The first turn is the one cancelled, since some agents do not keep those.
    let streaming = stack.submit(&peer, "[[slow 300]]").await;
    until("output streams", async || {
        text(&stack.client.status(&streaming).await["output"]).contains("tick1")
    })
    .await;
    cancel(&stack, &streaming).await;
    edits(&stack, &peer).await;

    let command = async |stack: &Stack, line: &str, decision: &str| {
        let turn = stack.submit(&peer, &format!("[[shell {line}]]")).await;
        let asking = stack.client.wait_for(&turn, "needs_approval").await;
        assert!(text(&asking["approval"]["summary"]).contains(line), "{asking}");
        // The answering call waits for the turn's end, which a long command does not reach.
        tokio::select! {
        _ = stack.client.decide(&turn, decision) => {}
        () = until("the command runs", async || long_command_runs()) => {}
        }
        turn
    };
    for decision in ["allow", "deny"] {
        let turn = command(&stack, &format!("touch {decision}"), decision).await;
        let turn = completes(&stack, &turn).await;
        assert_eq!(stack.device.folder.join(decision).exists(), decision == "allow");
        assert_eq!(turn["denied"].is_array(), decision == "deny", "{turn}");
    }

    fs::write(stack.device.home.path().join("private.txt"), "not for agents").unwrap();
    let read = format!("cat {}/private.txt", stack.device.home.path().display());
    let turn = stack.submit(&peer, &format!("[[shell {read}]]")).await;
    stack.client.wait_for(&turn, "needs_approval").await;
    stack.client.decide(&turn, "deny").await;
    assert!(!completes(&stack, &turn).await.to_string().contains("not for agents"));

    cancels_the_command(&stack, &command(&stack, LONG_COMMAND, "allow").await).await;

    let running = command(&stack, LONG_COMMAND, "allow").await;
    survives_a_killed_daemon(&mut stack, &peer, &running).await;
    // The reopened agent asks as it did before.
    completes(&stack, &command(&stack, "touch later", "deny").await).await;
    assert!(!stack.device.folder.join("later").exists());
}

for_each_agent!(in_the_sandbox);

async fn in_the_sandbox(real: RealAgent) {
    let model = ScriptedModel::start().await;
    let mut stack = real.stack(&model, true).await;
    let private = stack.device.home.path().join("private.txt");
    fs::write(&private, "not for agents").unwrap();
    let peer = stack.peer().await;

    edits(&stack, &peer).await;
    let turn = unasked(&stack, &peer, &format!("[[shell cat a.txt {} >seen.txt]]", private.display())).await;
    assert_eq!(
        (&turn["sandboxed"], stack.device.lines("seen.txt")),
        (&json!(true), vec!["hello".into()]),
        "{turn}"
    );

    // A host other than its provider is a person's to allow.

    let elsewhere = ScriptedModel::start().await;
    let turn = stack.submit(&peer, &format!("[[shell curl -s --noproxy none {}]]", elsewhere.url)).await;
    let asking = stack.client.wait_for(&turn, "needs_approval").await;
    assert_eq!(asking["approval"]["summary"], elsewhere.url.replace("http://", "Connect to "));
    stack.client.decide(&turn, "deny").await;
    completes(&stack, &turn).await;

    let long = format!("[[shell {LONG_COMMAND}]]");
    cancels_the_command(&stack, &stack.submit(&peer, &long).await).await;
    let running = stack.submit(&peer, &long).await;
    survives_a_killed_daemon(&mut stack, &peer, &running).await;

    stack.client.call("agent_close_peer", json!({ "peer_id": peer["peer_id"] })).await;
    // The second peer starts in a project that has settings of its own.
    stack.device.write(".opencode/opencode.json", "{}");
    let listed = stack.call("agent_list_peers", json!({})).await;
    let creation = json!({ "read_only": true, "resume": text(&listed["resumable"][0]["resume"]) });
    let created = completes(&stack, &stack.call("agent_create_peer", creation).await).await;
    let reader = json!({ "workspace_id": stack.workspace_id, "peer_id": created["peer_id"] });
    let turn = unasked(&stack, &reader, "[[shell touch b.txt; cat a.txt]]").await;
    assert!(text(&turn["output"]).contains("hello") && !stack.device.folder.join("b.txt").exists(), "{turn}");
}
