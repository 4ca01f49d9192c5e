//! A device that speaks the link by hand, and badly.

use longarm_testkit::harness::{Device, Stack, until};
use serde_json::json;

use crate::link::Link;

#[tokio::test]
async fn a_device_cannot_touch_another_devices_tasks_peers_or_workspaces() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let victim = stack.submit(&peer, "[[wait go]][[say true]]").await;
    let faulty = Device::pair(&stack.gateway, "Faulty").await;
    let mut link = Link::dial(&stack, &faulty).await;
    link.hello(&faulty.id).await;
    let workspace = stack.client.wait_until_online(&faulty.id).await["workspaces"][0]["workspace_id"].take();

    let facts = json!([{ "peer_closed": { "id": peer["peer_id"] } }, { "workspace_closed": { "id": stack.workspace_id } }, { "newer_fact": 1 }]);
    let report = json!({ "task_id": victim["task_id"], "seq": 9, "mark": 1, "status": "completed", "position": 0, "output": "false", "facts": facts });
    link.send(json!({ "newer_frame": 1 })).await;
    link.send(json!({ "report": report })).await;
    assert!(link.gets("ack").await);

    // On its own task: details that no reader could decode, and output that overlaps.
    let own = stack
        .client
        .call("shell_run", json!({ "workspace_id": workspace, "command": "true", "wait_seconds": 0 }))
        .await;
    assert!(link.gets("task").await);
    for (seq, status) in [(1, "queued"), (2, "completed")] {
        let id = &own["task_id"];
        link.send(format!(r#"{{"report":{{"task_id":{id},"seq":{seq},"mark":1,"status":"{status}","position":0,"output":"own","details":{{"a":"\ud800"}}}}}}"#)).await;
        assert!(link.gets("ack").await);
    }
    assert_eq!(stack.client.finish(&own).await["output"], "own");

    stack.device.write("go", "");
    assert_eq!(stack.client.finish(&victim).await["output"], "true");
    assert_eq!(stack.send(&peer, "still open").await["output"], "still open");
}

#[tokio::test]
async fn a_hello_that_arrives_after_a_newer_link_changes_nothing() {
    let mut stack = Stack::start().await;
    stack.take_device_offline().await;
    let mut stale = Link::dial(&stack, &stack.device).await;
    stack.bring_device_online().await;
    let task = stack.submit(&stack.peer().await, "[[append ran x]][[wait go]][[say done]]").await;
    until("it starts", async || !stack.device.lines("ran").is_empty()).await;

    stale.hello(&stack.device.id).await;
    assert!(!stale.gets("welcome").await);
    stack.device.write("go", "");
    assert_eq!(stack.client.finish(&task).await["output"], "done");
}

#[tokio::test]
async fn a_credential_holds_only_its_four_newest_sockets_before_their_hello() {
    let stack = Stack::start().await;
    let [faulty, other] =
        [Device::pair(&stack.gateway, "Faulty").await, Device::pair(&stack.gateway, "Other").await];
    let mut bystander = Link::dial(&stack, &other).await;
    let mut silent = Vec::new();
    for _ in 0..12 {
        let mut link = Link::dial(&stack, &faulty).await;
        assert!(link.is_read().await);
        silent.push(link);
    }
    for (index, link) in silent.iter_mut().enumerate() {
        until("only the newest are read", async || link.is_read().await == (index >= 8)).await;
    }
    for (link, device) in [(&mut silent[11], &faulty), (&mut bystander, &other)] {
        link.hello(&device.id).await;
        assert!(link.gets("welcome").await);
    }
}
