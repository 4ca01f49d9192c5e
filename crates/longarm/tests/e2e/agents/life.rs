//! Sleeping, waking, cancelling and closing.

use longarm_testkit::harness::{Stack, code, is_alive, text, until};
use serde_json::json;

use super::{add_agent, create, orphan, peer_with, pid, said};

#[tokio::test]
async fn the_longest_idle_makes_room_and_wakes_as_it_was() {
    let stack = Stack::with_flags(&["--max-live-agents", "2"]).await;
    let (first, second) = (peer_with(&stack, json!({ "model": "LARGE" })).await, stack.peer().await);
    let (first_pid, second_pid) = (pid(&stack, &first).await, pid(&stack, &second).await);
    let third = stack.peer().await;
    assert!(!is_alive(first_pid) && is_alive(second_pid));
    assert_eq!(said(&stack, &first, "[[recall]][[model]]").await, "[[pid]]large");
    assert!(!is_alive(second_pid));

    // With both slots busy, a turn waits.
    let busy = [stack.submit(&first, "[[wait go]]").await, stack.submit(&third, "[[wait go]]").await];
    for turn in &busy {
        stack.client.wait_for(turn, "running").await;
    }
    let waiting = stack
        .call("agent_send_peer", json!({ "peer_id": second["peer_id"], "message": "hi", "wait_seconds": 1 }))
        .await;
    assert_eq!(waiting["status"], "queued");
    stack.device.write("go", "");
    assert_eq!(stack.client.finish(&waiting).await["output"], "hi");
}

#[tokio::test]
async fn an_idle_peer_sleeps_unless_it_could_not_wake() {
    let stack = Stack::with_flags(&["--agent-idle-seconds", "1"]).await;
    add_agent(&stack, "forgetful", &[]).await;
    let forgetful = peer_with(&stack, json!({ "agent": "forgetful" })).await;
    let lasting = peer_with(&stack, json!({ "agent": "scripted" })).await;
    let (kept, sleeper) = (pid(&stack, &forgetful).await, pid(&stack, &lasting).await);
    until("it sleeps", async || !is_alive(sleeper)).await;
    assert_eq!(said(&stack, &lasting, "[[recall]]").await, "[[pid]]");
    assert_eq!(pid(&stack, &forgetful).await, kept);
}

#[tokio::test]
async fn after_a_killed_daemon_a_peer_remembers_or_is_lost_and_never_blank() {
    let mut stack = Stack::start().await;
    let (busy, unused) = (stack.peer().await, stack.peer().await);
    add_agent(&stack, "forgetful", &[]).await;
    let forgetful = peer_with(&stack, json!({ "agent": "forgetful" })).await;
    let idle_pid = pid(&stack, &forgetful).await;
    let cut = stack.submit(&busy, "[[orphan child]][[wait never]]").await;
    let child = orphan(&stack, "child").await;

    stack.take_device_offline().await;
    until("nothing is left", async || !is_alive(child) && !is_alive(idle_pid)).await;
    stack.bring_device_online().await;
    assert_eq!(stack.client.finish(&cut).await["status"], "interrupted");
    assert_eq!(said(&stack, &busy, "[[recall]]").await, "[[orphan child]][[wait never]]");
    assert_eq!(said(&stack, &unused, "first words").await, "first words");
    for _ in 0..2 {
        assert_eq!(code(&stack.send(&forgetful, "[[recall]]").await), "peer_lost");
    }

    std::fs::remove_dir_all(stack.device.home.path().join("conversations")).unwrap();
    stack.send(&busy, "[[crash]]").await;
    std::fs::remove_dir_all(stack.device.home.path().join("conversations")).ok();
    assert_eq!(code(&stack.send(&busy, "[[recall]]").await), "peer_lost");
}

#[tokio::test]
async fn a_cancel_stops_the_work_whatever_the_agent_does() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let cancel = async |script: &str, started: &str| {
        let turn = stack.submit(&peer, script).await;
        until("it starts", async || !stack.device.lines(started).is_empty()).await;
        stack.client.call("task_cancel", json!({ "task_id": turn["task_id"] })).await;
        assert_eq!(stack.client.finish(&turn).await["status"], "cancelled");
    };
    let first_pid = pid(&stack, &peer).await;
    cancel("[[append a 1]][[wait never]][[append late 1]]", "a").await;
    assert_eq!(pid(&stack, &peer).await, first_pid);

    cancel("[[orphan child]][[wait never]]", "child").await;
    assert!(!stack.device.process(&stack.device.lines("child")[0]).is_some_and(is_alive));

    let second_pid = pid(&stack, &peer).await;
    cancel("[[stubborn]][[append b 1]][[wait never]][[append late 1]]", "b").await;
    assert!(!is_alive(second_pid));
    assert_eq!(said(&stack, &peer, "[[recall]]").await.lines().count(), 6);
    assert!(stack.device.lines("late").is_empty());
}

#[tokio::test]
async fn closing_or_narrowing_ends_all_that_an_idle_peer_started() {
    let stack = Stack::without_sandbox().await;
    stack.allow("full").await;
    let (closed, narrowed) = (stack.peer().await, stack.peer().await);
    said(&stack, &closed, "[[orphan a]]").await;
    assert_eq!(said(&stack, &narrowed, "[[orphan b]][[ask ls]]").await, "allowed");
    let (a, b) = (orphan(&stack, "a").await, orphan(&stack, "b").await);

    let closing = stack.client.call("agent_close_peer", json!({ "peer_id": closed["peer_id"] })).await;
    assert_eq!(stack.client.finish(&closing).await["status"], "completed");
    assert!(!is_alive(a) && is_alive(b));
    assert_eq!(code(&stack.send(&closed, "hi").await), "peer_closed");

    stack.allow("ask").await;
    until("its command ends", async || !is_alive(b)).await;
    let asking = stack.send(&narrowed, "[[ask ls]]").await;
    assert_eq!(asking["status"], "needs_approval");
    stack.device.home.run(&["device", "agent", "remove", "scripted"]).await;
    assert_eq!(code(&stack.client.finish(&asking).await), "not_allowed");
    assert_eq!(code(&stack.send(&narrowed, "hi").await), "agent_unavailable");
}

#[tokio::test]
async fn only_a_conversation_of_this_folder_can_be_resumed_and_only_once() {
    let stack = Stack::start().await;
    let store = stack.device.home.path().join("conversations");
    std::fs::create_dir(&store).unwrap();
    for (id, cwd) in [("here", stack.device.folder.as_path()), ("elsewhere", stack.device.home.path())] {
        std::fs::write(store.join(id), format!("{}\n", json!({ "cwd": cwd, "prompt": "from the terminal" })))
            .unwrap();
    }
    let resumable = async || stack.call("agent_list_peers", json!({})).await["resumable"].take();
    let entry =
        json!({ "agent": "scripted", "resume": "here", "title": "from the terminal", "updated_at": null });
    assert_eq!(resumable().await, json!([entry]));
    for id in ["elsewhere", "unknown"] {
        assert_eq!(code(&create(&stack, json!({ "resume": id })).await), "not_found");
    }

    let peer = peer_with(&stack, json!({ "resume": "here" })).await;
    assert_eq!(said(&stack, &peer, "[[recall]]").await, "from the terminal");
    assert_eq!(resumable().await, json!([]));
    assert_eq!(code(&create(&stack, json!({ "resume": "here" })).await), "conflict");
}

#[tokio::test]
async fn a_conversation_from_an_earlier_pairing_can_be_resumed() {
    let mut stack = Stack::start().await;
    said(&stack, &stack.peer().await, "before").await;
    stack.device.kill().await;
    let Stack { gateway, mut device, .. } = stack;
    let pairing_code = gateway.home.run(&["pairing-code", "--account", "owner"]).await;
    device.home.run(&["device", "unpair"]).await;
    device.home.run(&["device", "pair", &gateway.url, "--code", &pairing_code]).await;
    let listed = gateway.client("owner").await.call("list_devices", json!({})).await;
    device.id = text(&listed["devices"][0]["device_id"]);

    let stack = Stack::around(gateway, device).await;
    let resume = stack.call("agent_list_peers", json!({})).await["resumable"][0]["resume"].take();
    let peer = peer_with(&stack, json!({ "resume": resume })).await;
    assert_eq!(said(&stack, &peer, "[[recall]]").await, "before");
}
