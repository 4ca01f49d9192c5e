//! Nothing runs twice, nothing accepted is lost, and no status is false.

use longarm_testkit::{
    harness::{ACCOUNT, Device, Gateway, Signal, Stack, code, until, with},
    proxy::Proxy,
};
use serde_json::{Value, json};

async fn stack_behind_proxy(flags: &[&str]) -> (Stack, Proxy) {
    let gateway = Gateway::start(flags).await;
    let proxy = Proxy::to(&gateway.url).await;
    let device = Device::pair_through(&proxy.url, &gateway, ACCOUNT, "Home PC").await;
    (Stack::around(gateway, device).await, proxy)
}

/// `task_cancel` waits for the device, which in these tests cannot answer yet.
async fn ask_to_cancel(stack: &Stack, task: &Value) {
    let cancel = stack.client.call("task_cancel", json!({ "task_id": task["task_id"] }));
    tokio::select! {
        early = cancel => assert_eq!(early["cancel_requested"], true, "{early}"),
        () = until("the cancel is stored", async || stack.client.status(task).await["cancel_requested"] == true) => {}
    }
    assert_eq!(stack.client.status(task).await["status"], "queued");
}

#[tokio::test]
async fn tasks_for_an_offline_device_run_in_order_when_it_returns_unless_cancelled_or_expired() {
    let mut stack = Stack::start().await;
    let peer = stack.peer().await;
    stack.send(&peer, "first").await;
    stack.take_device_offline().await;
    let mut tasks = Vec::new();
    for number in 0..40 {
        // It answers at once, whatever the wait.
        tasks.push(stack.send(&peer, &format!("[[append ran {number}]]")).await);
    }
    assert!(tasks[0]["status"] == "queued" && tasks[0]["expires_at"].is_string(), "{}", tasks[0]);
    assert_eq!(
        stack.client.call("task_cancel", json!({ "task_id": tasks[1]["task_id"] })).await["status"],
        "cancelled"
    );
    stack
        .gateway
        .database
        .execute(&format!(
            "UPDATE tasks SET expires_at = now() WHERE id = '{}'",
            tasks[2]["task_id"].as_str().unwrap()
        ))
        .await;
    stack.client.wait_for(&tasks[2], "expired").await;
    assert_eq!(
        code(&stack.client.call("workspace_open", json!({ "path": stack.device.folder })).await),
        "device_offline"
    );

    stack.gateway.crash().await;
    stack.bring_device_online().await;
    assert_eq!(stack.client.finish(&tasks[39]).await["status"], "completed");
    let expected: Vec<_> =
        (0..40).filter(|number| ![1, 2].contains(number)).map(|number| number.to_string()).collect();
    assert_eq!(stack.device.lines("ran"), expected);
}

#[tokio::test]
async fn a_task_written_to_a_half_open_socket_runs_once_or_if_cancelled_or_expired_never() {
    let (stack, proxy) = stack_behind_proxy(&[]).await;
    let peer = stack.peer().await;
    proxy.leave_half_open();
    let cancelled = stack.submit(&peer, "[[append ran cancelled]]").await;
    let expired = stack.submit(&peer, "[[append ran expired]]").await;
    let wanted = stack.submit(&peer, "[[append ran wanted]]").await;
    ask_to_cancel(&stack, &cancelled).await;
    stack
        .gateway
        .database
        .execute(&format!(
            "UPDATE tasks SET expires_at = now() WHERE id = '{}'",
            expired["task_id"].as_str().unwrap()
        ))
        .await;

    proxy.cut();
    for (task, status) in [(cancelled, "cancelled"), (expired, "expired"), (wanted, "completed")] {
        assert_eq!(stack.client.finish(&task).await["status"], status);
    }
    assert_eq!(stack.device.lines("ran"), ["wanted"]);
}

#[tokio::test]
async fn a_sleeping_laptop_does_not_run_what_was_cancelled_or_expired_in_its_socket() {
    let mut stack = Stack::with_flags(&["--queue-seconds", "4"]).await;
    let (one, other) = (stack.peer().await, stack.peer().await);
    stack.device.daemon().signal(Signal::STOP);
    let expired = stack.submit(&one, "[[append ran expired]]").await;
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    let cancelled = stack.submit(&other, "[[append ran cancelled]]").await;
    ask_to_cancel(&stack, &cancelled).await;
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    assert_eq!(
        stack.client.status(&expired).await["status"],
        "queued",
        "only the device may end what it was sent"
    );

    stack.device.daemon().signal(Signal::CONT);
    assert_eq!(stack.client.finish(&expired).await["status"], "expired");
    assert_eq!(stack.client.finish(&cancelled).await["status"], "cancelled");
    assert!(stack.device.lines("ran").is_empty());
}

#[tokio::test]
async fn a_turn_waiting_on_the_device_does_not_start_if_its_cancel_was_lost() {
    let (stack, proxy) = stack_behind_proxy(&[]).await;
    let peer = stack.peer().await;
    let first = stack.submit(&peer, "[[wait go]][[sleep 600]][[append ran first]]").await;
    let second = stack.submit(&peer, "[[append ran second]]").await;
    stack.client.wait_for(&first, "running").await;
    proxy.leave_half_open();
    ask_to_cancel(&stack, &second).await;
    stack.device.write("go", "");
    until("the first turn ends", async || !stack.device.lines("ran").is_empty()).await;

    proxy.cut();
    assert_eq!(stack.client.finish(&first).await["status"], "completed");
    assert_eq!(stack.client.finish(&second).await["status"], "cancelled");
    assert_eq!(stack.device.lines("ran"), ["first"]);
}

#[tokio::test]
async fn a_killed_daemon_reports_interrupted_and_still_runs_what_had_not_started() {
    let mut stack = Stack::start().await;
    let peer = stack.peer().await;
    let started = stack.submit(&peer, "[[append ran started]][[say half]][[wait never]]").await;
    let waiting = stack.submit(&peer, "[[append ran waiting]]").await;
    until("it has spoken", async || stack.client.status(&started).await["output"] == "half").await;
    stack.take_device_offline().await;
    assert_eq!(stack.client.status(&started).await["status"], "running");

    stack.bring_device_online().await;
    let ended = stack.client.finish(&started).await;
    assert_eq!((&ended["status"], &ended["output"]), (&json!("interrupted"), &json!("half")));
    assert_eq!(stack.client.finish(&waiting).await["status"], "completed");
    assert_eq!(stack.device.lines("ran"), ["started", "waiting"]);
}

fn copy_journal(stack: &Stack, from: &str, to: &str) {
    let folder = stack.device.home.state().join("device");
    for suffix in ["", "-wal"] {
        let _ = std::fs::remove_file(folder.join(format!("{to}{suffix}")));
        let _ = std::fs::copy(folder.join(format!("{from}{suffix}")), folder.join(format!("{to}{suffix}")));
    }
}

#[tokio::test]
async fn a_journal_that_is_lost_or_restored_reruns_nothing() {
    for replacement in ["missing.db", "backup.db"] {
        let mut stack = Stack::start().await;
        stack.take_device_offline().await;
        copy_journal(&stack, "journal.db", "backup.db");
        stack.bring_device_online().await;
        stack.peer().await;

        let unheard = stack
            .call("agent_send", json!({ "message": "[[append ran x]][[wait never]]", "wait_seconds": 0 }))
            .await;
        until("it starts", async || !stack.device.lines("ran").is_empty()).await;
        stack.take_device_offline().await;
        // The worst case: it started, and the gateway never heard so.
        stack
            .gateway
            .database
            .execute("UPDATE tasks SET last_seq = 0, status = 'queued' WHERE finished_at IS NULL")
            .await;
        let unsent = stack.call("agent_send", json!({ "message": "[[append ran y]]" })).await;

        copy_journal(&stack, replacement, "journal.db");
        stack.bring_device_online().await;
        assert_eq!(stack.client.finish(&unheard).await["status"], "interrupted", "{replacement}");
        assert_eq!(stack.client.finish(&unsent).await["status"], "completed");
        assert_eq!(stack.device.lines("ran"), ["x", "y"]);
    }
}

#[tokio::test]
async fn a_cancel_stops_the_turn_and_holds_up_no_other() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let running = stack.submit(&peer, "[[wait never]]").await;
    let queued = stack.submit(&peer, "[[append ran queued]]").await;
    let last = stack.submit(&peer, "[[append ran last]]").await;
    stack.client.wait_for(&running, "running").await;
    for task in [&queued, &running] {
        assert_eq!(stack.client.status(&last).await["status"], "queued");
        stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
        let ended = stack.client.finish(task).await;
        assert!(ended["status"] == "cancelled" && ended["cancel_requested"].is_null(), "{ended}");
    }
    stack.client.finish(&last).await;
    assert_eq!(
        stack.client.call("task_cancel", json!({ "task_id": last["task_id"] })).await["status"],
        "completed"
    );
    assert_eq!(stack.device.lines("ran"), ["last"]);
}

#[tokio::test]
async fn an_approval_survives_a_gateway_restart_and_its_answer_can_be_repeated() {
    let mut stack = Stack::without_sandbox().await;
    let task = stack.send(&stack.peer().await, "[[ask rm -rf build]]").await;
    assert_eq!(task["status"], "needs_approval");
    stack.gateway.crash().await;
    assert_eq!(stack.client.status(&task).await["approval"], task["approval"]);

    let answer = json!({ "task_id": task["task_id"], "approval_id": task["approval"]["approval_id"], "decision": "allow" });
    assert_eq!(
        code(&stack.gateway.client(ACCOUNT).await.call("task_approve", answer.clone()).await),
        "not_allowed"
    );
    assert_eq!(
        code(
            &stack
                .client
                .call("task_approve", with(&answer, json!({ "approval_id": task["task_id"] })))
                .await
        ),
        "not_found"
    );
    stack.client.call("task_approve", answer.clone()).await;
    assert_eq!(stack.client.finish(&task).await["output"], "allowed");
    assert_eq!(stack.client.call("task_approve", answer.clone()).await["status"], "completed");
    assert_eq!(
        code(&stack.client.call("task_approve", with(&answer, json!({ "decision": "deny" }))).await),
        "conflict"
    );
}

#[tokio::test]
async fn an_unanswered_approval_is_a_denial() {
    let stack = Stack::without_sandbox_with(&["--approval-seconds", "1"]).await;
    let task = stack.submit(&stack.peer().await, "[[ask ls]]").await;
    assert_eq!(stack.client.finish(&task).await["output"], "denied");
}

#[tokio::test]
async fn revoking_a_token_narrowing_a_folder_and_removing_the_device_each_stop_work() {
    let mut stack = Stack::start().await;
    let peer = stack.peer().await;
    let doomed = stack.gateway.client(ACCOUNT).await;
    let task = doomed
        .call("agent_send_peer", with(&peer, json!({ "message": "[[wait never]]", "wait_seconds": 0 })))
        .await;
    stack.client.wait_for(&task, "running").await;
    stack.gateway.home.run(&["token", "revoke", &doomed.token]).await;
    assert_eq!(stack.client.finish(&task).await["status"], "cancelled");
    assert_eq!(doomed.request("ping", json!({})).send().await.unwrap().status(), 401);

    let task = stack.submit(&peer, "[[say working]][[wait never]]").await;
    until("it works", async || stack.client.status(&task).await["output"] == "working").await;
    stack.allow("read").await;
    assert_eq!(code(&stack.client.finish(&task).await), "not_allowed");
    assert_eq!(code(&stack.send(&peer, "hello").await), "not_allowed");

    stack.allow("ask").await;
    let task = stack.submit(&peer, "[[pid]][[wait never]]").await;
    let pid = longarm_testkit::harness::eventually("it says its pid", async || {
        stack.device.process(stack.client.status(&task).await["output"].as_str()?)
    })
    .await;
    stack.device.home.run(&["device", "unpair"]).await;
    assert_eq!(stack.client.finish(&task).await["status"], "interrupted");
    assert!(!stack.device.daemon().exit().await.success());
    until("the agent is gone", async || !longarm_testkit::harness::is_alive(pid)).await;
    assert_eq!(stack.client.call("list_devices", json!({})).await["devices"], json!([]));
}

#[tokio::test]
async fn a_stopping_gateway_answers_its_waiters() {
    let mut stack = Stack::start().await;
    let (peer, client) = (stack.peer().await, stack.client.clone());
    let waiter = tokio::spawn(async move {
        client
            .call(
                "agent_send_peer",
                with(&peer, json!({ "message": "[[append ran x]][[wait go]]", "wait_seconds": 50 })),
            )
            .await
    });
    until("it starts", async || !stack.device.lines("ran").is_empty()).await;
    assert!(stack.gateway.process.terminate().await.success());
    let task = waiter.await.unwrap();
    assert!(task["status"] == "running" || task["status"] == "queued", "{task}");

    stack.device.write("go", "");
    stack.gateway.start_again().await;
    assert_eq!(stack.client.finish(&task).await["status"], "completed");
}

#[tokio::test]
async fn a_backlog_starts_in_order_and_before_newer_work() {
    let mut stack = Stack::unasking().await;
    stack.take_device_offline().await;
    stack.call("shell_run", json!({ "command": "sleep 0.5" })).await;
    for number in 0..10 {
        stack.call("file_write", json!({ "path": "file", "content": number })).await;
    }
    let turn = stack.call("agent_send", json!({ "message": "[[run cat file]]" })).await;
    stack.bring_device_online().await;
    let newer =
        stack.call("file_edit", json!({ "path": "file", "old_text": "9", "new_text": "9 and newer" })).await;
    assert_eq!(stack.client.finish(&newer).await["status"], "completed");
    assert!(stack.client.finish(&turn).await["output"].as_str().unwrap().starts_with('9'));
    assert_eq!(stack.device.lines("file"), ["9 and newer"]);
}

#[tokio::test]
async fn a_ledger_that_went_back_in_time_reruns_nothing_and_calls_nothing_unstarted() {
    let mut stack = Stack::start().await;
    let task = stack.send(&stack.peer().await, "[[append ran x]]").await;
    let reopen = format!(
        "UPDATE tasks SET status = 'queued', last_seq = 0, finished_at = NULL WHERE id = '{}'",
        task["task_id"].as_str().unwrap()
    );

    // Under a running gateway, as after a failover that lost the last commits.
    stack.gateway.database.execute(&reopen).await;
    assert_eq!(stack.client.finish(&task).await["status"], "interrupted");

    // From a dump, which writes every row again, and in which the task was not sent and has since expired.
    stack.take_device_offline().await;
    stack.gateway.process.kill().await;
    let restore = format!(
        "{reopen}; UPDATE tasks SET sent_to = NULL, expires_at = now(); UPDATE settings SET value = value"
    );
    stack.gateway.database.execute(&restore).await;
    stack.gateway.start_again().await;
    assert_eq!(stack.client.status(&task).await["status"], "interrupted");
    assert_eq!(stack.device.lines("ran"), ["x"]);
}
