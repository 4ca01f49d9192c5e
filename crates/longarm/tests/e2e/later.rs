//! `start_at`, and work that outlasts an agent's usage limit.

use chrono::{SecondsFormat, TimeDelta, Utc};
use longarm_testkit::{
    git::publish_project,
    harness::{ACCOUNT, Browser, Stack, assert_has, code, eventually, text, with},
};
use serde_json::{Value, json};

pub fn in_seconds(seconds: i64) -> String {
    (Utc::now() + TimeDelta::seconds(seconds)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// As if its time had come.
async fn hasten(stack: &Stack, task: &Value) {
    let id = text(&task["task_id"]);
    stack.gateway.database.execute(&format!("UPDATE tasks SET held_until = now() WHERE id = '{id}'")).await;
}

async fn until_it_waits(stack: &Stack, task: &Value) -> Value {
    eventually("it waits", async || {
        Some(stack.client.status(task).await).filter(|it| it["waits_until"].is_string())
    })
    .await
}

#[tokio::test]
async fn a_later_task_holds_up_nothing_outlives_restarts_and_runs_once() {
    let mut stack = Stack::with_flags(&["--queue-seconds", "600"]).await;
    let (peer, time) = (stack.peer().await, in_seconds(3600));
    let call =
        with(&peer, json!({ "message": "[[append ran later]]", "start_at": time, "retry_token": "once" }));
    let later = stack.client.call("agent_send_peer", call.clone()).await;
    assert_has(&later, json!({ "status": "queued", "start_at": time }));
    assert!(
        text(&later["expires_at"]) > in_seconds(4000) && text(&later["next"]).contains("do not wait"),
        "{later}"
    );
    stack.client.completed(&stack.send(&peer, "[[append ran now]]").await).await;
    let moved = with(&call, json!({ "start_at": in_seconds(7200) }));
    assert_eq!(code(&stack.client.call("agent_send_peer", moved).await), "retry_token_conflict");

    stack.take_device_offline().await;
    stack.gateway.crash().await;
    assert_has(
        &stack.client.call("agent_send_peer", call).await,
        json!({ "task_id": later["task_id"], "status": "queued" }),
    );
    stack.submit(&peer, "[[append ran before]]").await;
    hasten(&stack, &later).await;
    eventually("it is released", async || {
        stack.client.status(&later).await["start_at"].is_null().then_some(())
    })
    .await;
    let last = stack.submit(&peer, "[[append ran after]]").await;
    stack.bring_device_online().await;
    stack.client.completed(&last).await;
    assert_eq!(stack.device.lines("ran"), ["now", "before", "later", "after"]);
}

#[tokio::test]
async fn it_starts_by_the_clock_and_can_be_withdrawn_until_then() {
    let stack = Stack::unasking().await;
    let time = in_seconds(2);
    let withdrawn =
        stack.call("shell_run", json!({ "command": "echo no >>ran", "start_at": in_seconds(600) })).await;
    let cancelled = stack.client.call("task_cancel", json!({ "task_id": withdrawn["task_id"] })).await;
    assert_has(&cancelled, json!({ "status": "cancelled", "started": false }));
    hasten(&stack, &withdrawn).await;
    let task = stack.call("shell_run", json!({ "command": "date -u +%FT%TZ >>ran", "start_at": time })).await;
    stack.client.completed(&task).await;
    assert!(matches!(&stack.device.lines("ran")[..], [started] if *started >= time));
}

#[tokio::test]
async fn a_time_that_cannot_be_meant_is_refused_with_the_present_one() {
    let stack = Stack::start().await;
    for time in ["tonight".into(), "2030-01-01T03:00:00".into(), in_seconds(-200_000), in_seconds(40_000_000)]
    {
        let refused = stack.call("agent_send", json!({ "message": "hi", "start_at": time })).await;
        assert!(
            code(&refused) == "invalid_argument" && text(&refused["error"]["message"]).contains("is now 20"),
            "{refused}"
        );
    }
    stack
        .client
        .completed(&stack.call("agent_send", json!({ "message": "hi", "start_at": in_seconds(-60) })).await)
        .await;
    let minute = &in_seconds(600)[..16];
    for offset in ["Z", "+00:00"] {
        let held = stack
            .call("shell_run", json!({ "command": "true", "start_at": format!("{minute}{offset}") }))
            .await;
        assert_eq!(held["start_at"], format!("{minute}:00Z"));
    }

    let opening = stack.call("agent_send", json!({ "message": "hi", "start_at": in_seconds(600) })).await;
    let early =
        stack.call("agent_send_peer", json!({ "peer_id": opening["peer_id"], "message": "hi" })).await;
    assert_eq!(code(&early), "conflict");
}

#[tokio::test]
async fn a_plain_turn_at_its_limit_gives_the_call_that_goes_on() {
    let stack = Stack::start().await;
    let (peer, time) = (stack.peer().await, in_seconds(3600));
    stack.device.write("../signals/limit", &time);
    let failed = stack.send(&peer, "[[limit ../signals/limit]]").await;
    assert_eq!(code(&failed), "agent_limit");
    let next = text(&failed["next"]);
    let call: Value =
        serde_json::from_str(&next[next.find('{').unwrap()..=next.rfind('}').unwrap()]).unwrap();
    let queued = stack.client.call("agent_send_peer", call).await;
    assert_has(&queued, json!({ "status": "queued", "start_at": time }));
    stack.client.call("task_cancel", json!({ "task_id": queued["task_id"] })).await;

    stack.send(&peer, "[[limit ../signals/limit]]").await;
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let form = browser.get(&format!("/peers/{}", text(&peer["peer_id"]))).await.form("go-on");
    browser.submit(&form, &[("start_at", &time)]).await.assert_shows(200, "Scheduled");
}

#[tokio::test]
async fn unattended_work_waits_for_the_reset_and_keeps_no_other_agent_waiting() {
    let stack = Stack::with_flags(&["--max-live-agents", "1"]).await;
    stack.device.write("file", "");
    publish_project(&stack.device.folder);
    stack.allow("full").await;
    let limit = stack.device.home.path().join("limit");
    let job = format!("[[limit {}]][[append done yes]]", limit.display());
    for (tool, arguments) in [
        ("agent_run_loop", json!({ "goal": job, "max_rounds": 1 })),
        ("agent_send", json!({ "message": job, "start_at": in_seconds(0) })),
    ] {
        std::fs::write(&limit, in_seconds(2)).unwrap();
        let task = stack.store(tool, arguments).await;
        assert!(text(&until_it_waits(&stack, &task).await["next"]).contains("goes on by itself"));
        stack.client.completed(&stack.call("agent_send", json!({ "message": "meanwhile" })).await).await;
        std::fs::remove_file(&limit).unwrap();
        assert_has(&stack.client.completed(&task).await, json!({ "waits_until": null }));
        assert!(
            stack.client.status(&task).await["changed_files"].as_array().unwrap().contains(&json!("done"))
        );
    }
    std::fs::write(&limit, in_seconds(3600)).unwrap();
    let task = until_it_waits(&stack, &stack.store("agent_run_loop", json!({ "goal": job })).await).await;
    assert_eq!(
        stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await["status"],
        "cancelled"
    );
}
