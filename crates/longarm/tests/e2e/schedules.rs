//! Schedules. Most have a time that is far off, which a test brings forward in the database.

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Client, Stack, UNTIL_GO, assert_has, code, eventually, text, until, with},
    receiver::Receiver,
};
use serde_json::{Value, json};

fn command(stack: &Stack, line: &str) -> Value {
    let arguments = json!({ "workspace_id": stack.workspace_id, "command": line });
    json!({ "cron": "0 0 29 2 *", "time_zone": "Europe/Berlin", "tool": "shell_run", "arguments": arguments })
}

async fn set(client: &Client, arguments: Value) -> Value {
    let set = client.call("schedule_set", arguments).await;
    assert!(set["schedule_id"].is_string(), "{set}");
    json!({ "schedule_id": set["schedule_id"] })
}

async fn listed(stack: &Stack) -> Value {
    stack.client.call("schedule_list", json!({})).await["schedules"][0].clone()
}

async fn make_due(stack: &Stack, ago: &str) {
    let hasten = format!(
        "UPDATE schedules SET next_run = now() - interval '{ago}', check_at = now() WHERE pause IS NULL"
    );
    stack.gateway.database.execute(&hasten).await;
}

/// Until it has so many, and all are settled.
async fn runs(stack: &Stack, count: i64) -> Value {
    let settled =
        "SELECT count(*) FROM schedule_runs JOIN schedules ON id = schedule_id WHERE open_task IS NULL";
    until("the runs have ended", async || stack.gateway.database.count(settled).await == count).await;
    listed(stack).await
}

#[tokio::test]
async fn it_fires_by_the_clock_until_it_is_paused_and_a_retry_sets_no_second_one() {
    let stack = Stack::unasking().await;
    let call = with(&command(&stack, "date +%s >>ran"), json!({ "cron": "* * * * * *", "name": "Tick" }));
    let (one, two) = tokio::join!(set(&stack.client, call.clone()), set(&stack.client, call.clone()));
    assert_eq!(one, two);
    let other = stack.client.call("schedule_set", with(&call, json!({ "cron": "@daily" }))).await;
    assert_eq!(code(&other), "conflict");
    until("it has run thrice", async || stack.device.lines("ran").len() >= 3).await;

    set(&stack.client, with(&one, json!({ "paused": true }))).await;
    let paused = listed(&stack).await;
    assert_has(&paused, json!({ "paused": true, "next_run": null, "summary": "date +%s >>ran" }));
    let task = stack.client.completed(&paused["runs"][0]).await;
    assert_eq!(task["exit_code"], 0);
    assert_eq!(
        stack.client.call("schedule_set", with(&one, json!({ "delete": true }))).await["deleted"],
        true
    );
    assert!(listed(&stack).await.is_null());
}

#[tokio::test]
async fn the_answer_shows_three_times_through_both_changes_of_the_clocks() {
    let stack = Stack::start().await;
    // New York has no 2:30 on March's second Sunday, and 1:30 twice on November's first.
    for (cron, time) in [("30 2 * 3 0#2", "T03:00:00-04:00"), ("30 1 * 11 0#1", "T01:30:00-04:00")] {
        let call = with(&command(&stack, "true"), json!({ "cron": cron, "time_zone": "america/new_york" }));
        let set = stack.client.call("schedule_set", call).await;
        let times = Vec::from_iter(set["next_runs"].as_array().unwrap().iter().map(text));
        assert!(times.len() == 3 && times.iter().all(|it| it.ends_with(time)), "{set}");
        assert!(times.is_sorted_by(|one, next| one[..4] < next[..4]) && set["next_run"] == times[0], "{set}");
    }
}

#[tokio::test]
async fn a_bad_expression_zone_or_call_is_refused_when_it_is_set() {
    let stack = Stack::with_flags(&["--max-schedules", "1"]).await;
    let good = command(&stack, "true");
    let calling = |more: Value| json!({ "arguments": with(&good["arguments"], more) });
    let agent = json!({ "workspace_id": stack.workspace_id, "message": "hi", "agent": "nobody" });
    for (change, words) in [
        (json!({ "cron": "every night" }), "minute, hour"),
        (json!({ "cron": "61 * * * *" }), "minute, hour"),
        (json!({ "cron": "0 0 30 2 *" }), "no time"),
        (json!({ "cron": null }), "needs cron"),
        (json!({ "time_zone": "CEST" }), "IANA"),
        (json!({ "tool": "schedule_set" }), "starts a task"),
        (json!({ "tool": "file_read" }), "starts a task"),
        (json!({ "tool": "agent_follow_up" }), "starts a task"),
        (json!({ "tool": "agent_send", "arguments": agent }), "no agent \"nobody\""),
        (calling(json!({ "command": null })), "command is required"),
        (calling(json!({ "commands": "x" })), "Unknown argument"),
        (calling(json!({ "workspace_id": uuid::Uuid::nil() })), "workspace"),
        (calling(json!({ "start_at": "2030-01-01T00:00:00Z" })), "cannot repeat start_at"),
        (calling(json!({ "command": "x".repeat(40_000) })), "over the limit"),
    ] {
        let refused = stack.client.call("schedule_set", with(&good, change)).await;
        assert!(
            refused["error"]["message"].as_str().is_some_and(|it| it.contains(words)),
            "{words}: {refused}"
        );
    }
    set(&stack.client, good).await;
    assert_eq!(code(&stack.client.call("schedule_set", command(&stack, "false")).await), "rate_limited");
}

#[tokio::test]
async fn it_needs_the_scopes_of_its_call_and_ends_with_its_grant() {
    let stack = Stack::start().await;
    let (maker, reader) =
        (stack.gateway.client_with(ACCOUNT, "shell").await, stack.gateway.client_with(ACCOUNT, "read").await);
    assert_eq!(code(&reader.call("schedule_set", command(&stack, "true")).await), "not_allowed");
    let schedule = set(&maker, command(&stack, "true")).await;
    assert_eq!(
        code(&reader.call("schedule_set", with(&schedule, json!({ "delete": true }))).await),
        "not_allowed"
    );
    assert_eq!(reader.call("schedule_list", json!({})).await["schedules"], json!([]));
    stack.gateway.add_account("other").await;
    assert_eq!(
        code(&stack.gateway.client("other").await.call("schedule_set", schedule.clone()).await),
        "not_found"
    );

    // The second was made by another app, and then changed by this one.
    let taken_over = set(&stack.client, command(&stack, "echo mine")).await;
    set(&maker, with(&taken_over, command(&stack, "echo theirs"))).await;
    stack.gateway.database.execute("UPDATE grants SET revoked_at = now() WHERE scopes = 'shell'").await;
    assert!(listed(&stack).await.is_null());
}

#[tokio::test]
async fn missed_times_become_one_run_and_none_starts_beside_an_open_one() {
    let mut stack = Stack::unasking().await;
    set(
        &stack.client,
        with(&command(&stack, &format!("echo once >>ran; {UNTIL_GO}")), json!({ "cron": "0 0 1 * *" })),
    )
    .await;
    stack.take_device_offline().await;
    make_due(&stack, "1 year").await;
    let parked = "SELECT count(*) FROM schedules WHERE check_at > now() + interval '1 minute'";
    until("it waits for the computer", async || stack.gateway.database.count(parked).await == 1).await;
    assert_has(
        &listed(&stack).await,
        json!({ "runs": [], "note": "It runs once when its computer is back." }),
    );
    stack.bring_device_online().await;
    until("it runs", async || listed(&stack).await["runs"][0]["status"] == "running").await;

    make_due(&stack, "0").await;
    stack.gateway.crash().await;
    stack.go();
    let after = runs(&stack, 1).await;
    assert!(text(&after["next_run"]) > crate::later::in_seconds(0), "{after}");
    assert_eq!(stack.device.lines("ran"), ["once"]);
}

#[tokio::test]
async fn a_time_whose_gateway_died_after_the_call_is_not_fired_again() {
    let stack = Stack::unasking().await;
    set(&stack.client, command(&stack, "echo once >>ran")).await;
    make_due(&stack, "0").await;
    let first = runs(&stack, 1).await;
    // Back to just before the run was recorded, and so long ago that a retry token is free again.
    let rewind = "UPDATE tasks SET finished_at = now() - interval '3 days';
        WITH lost AS (DELETE FROM schedule_runs RETURNING due_at) UPDATE schedules SET next_run = due_at, check_at = due_at FROM lost";
    stack.gateway.database.execute(rewind).await;
    assert_eq!(runs(&stack, 1).await["runs"], first["runs"]);
    assert_eq!(stack.device.lines("ran"), ["once"]);
}

#[tokio::test]
async fn three_failures_in_a_row_pause_it_and_the_console_resumes_runs_and_deletes_it() {
    let receiver = Receiver::start().await;
    let stack = Stack::with_flags(&["--allow-private-host", &receiver.address]).await;
    stack.stop_asking().await;
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    set(&stack.client, with(&command(&stack, "rm pass"), json!({ "name": "Nightly <b>" }))).await;
    for run in 1..=6 {
        assert_eq!(listed(&stack).await["paused"], false);
        if run == 3 {
            stack.device.write("pass", "");
        }
        make_due(&stack, "0").await;
        runs(&stack, run).await;
    }
    let told = receiver.wait_for("/hook", "schedule.paused", 200).await.json();
    assert!(text(&told["data"]["text"]).contains("“Nightly <b>” is paused. It failed three times"), "{told}");
    assert_eq!(listed(&stack).await["runs"][0]["exit_code"], 1);
    browser.get("/").await.assert_shows(200, "1 schedule");

    let page = browser.get("/schedules").await;
    page.assert_shows(200, "Exit code 1");
    browser.submit(&page.form("wish"), &[("wish", "run")]).await;
    assert_eq!(runs(&stack, 7).await["paused"], true);
    browser.submit(&page.form("wish"), &[("wish", "resume")]).await.assert_shows(200, "Next:");
    make_due(&stack, "0").await;
    assert_eq!(runs(&stack, 8).await["paused"], false);
    browser.submit(&page.form("/delete"), &[]).await.assert_shows(200, "There are none");
}

#[tokio::test]
async fn a_call_that_has_come_to_be_refused_counts_as_a_failure() {
    let stack = Stack::start().await;
    let (peer, chat) = (stack.peer().await, &stack.client);
    let call = json!({ "cron": "* * * * * *", "tool": "agent_send_peer", "arguments": with(&peer, json!({ "message": "hi" })), "paused": true });
    let schedule = set(chat, call).await;
    chat.completed(&chat.call("agent_close_peer", json!({ "peer_id": peer["peer_id"] })).await).await;
    set(chat, with(&schedule, json!({ "paused": false }))).await;
    let stopped =
        eventually("it is paused", async || Some(listed(&stack).await).filter(|it| it["paused"] == true))
            .await;
    assert!(
        stopped["runs"].as_array().unwrap().len() == 3 && code(&stopped["runs"][0]) == "peer_closed",
        "{stopped}"
    );
}

#[tokio::test]
async fn a_restored_database_fires_nothing_unasked() {
    let mut stack = Stack::start().await;
    set(&stack.client, command(&stack, "true")).await;
    stack.gateway.process.kill().await;
    make_due(&stack, "1 day").await;
    // A restore writes each row again.
    stack.gateway.database.execute("UPDATE settings SET value = value").await;
    stack.gateway.start_again().await;
    assert_has(&listed(&stack).await, json!({ "paused": true, "runs": [] }));
}
