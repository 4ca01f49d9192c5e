//! Limits in time. Hours and days pass by making the stored records older.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use longarm_testkit::harness::{ACCOUNT, App, Browser, text, until};
use serde_json::json;

use super::rig::{QUICK, Rig, TURN, WORK, completed, refused};

pub async fn retry_token(rig: &Rig) -> Result<()> {
    let turn = |length| json!({ "message": TURN, "retry_token": "t".repeat(length) });
    for length in [20, 200] {
        completed(&rig.timed(&format!("{length} bytes"), WORK, rig.turn(turn(length))).await?)?;
    }
    let result = rig.timed("one byte more is refused", QUICK, rig.turn(turn(201))).await?;
    refused(&result["error"], "invalid_argument", "200")?;
    for (age, is_taken) in [("23 hours 59 minutes", true), ("24 hours 1 minute", false)] {
        rig.gateway
            .database
            .execute(&format!("UPDATE tasks SET finished_at = now() - interval '{age}'"))
            .await;
        let what = format!("after {age} it is {}", if is_taken { "a replay" } else { "free" });
        let task = rig.timed(&what, WORK, rig.turn(turn(200))).await?;
        ensure!(task["replayed"] == is_taken, "{task}");
    }
    rig.has_run(3).await
}

pub async fn queue(rig: &mut Rig) -> Result<()> {
    rig.go_offline().await;
    let mut tasks = Vec::new();
    for minutes in [59, 60] {
        let task = rig.turn(json!({ "message": format!("[[append ran {minutes}]]") })).await;
        let age = format!("UPDATE tasks SET expires_at = expires_at - interval '{minutes} minutes'");
        rig.gateway.database.execute(&format!("{age} WHERE id = '{}'", text(&task["task_id"]))).await;
        tasks.push(task);
    }
    rig.timed("a task expires after an hour", 3 * QUICK, rig.client.wait_for(&tasks[1], "expired")).await?;
    rig.stack.device.start();
    completed(&rig.timed("after 59 minutes one still runs", WORK, rig.client.finish(&tasks[0])).await?)?;
    rig.has_run(1).await
}

/// This hour is a timer in the daemon, so it is the one setting that is changed.
pub async fn approval(rig: &mut Rig) -> Result<()> {
    rig.stack.gateway.home.env.push(("LONGARM_APPROVAL_SECONDS".into(), "2".into()));
    rig.restart().await;
    let task = rig.in_workspace("shell_run", json!({ "command": "echo x >>ran" })).await;
    ensure!(task["status"] == "needs_approval", "{task}");
    let task = rig
        .timed("unanswered for 2 s, in place of an hour, is a denial", 3 * QUICK, rig.client.finish(&task))
        .await?;
    refused(&task["error"], "not_allowed", "did not answer in time")?;
    rig.has_run(0).await
}

pub async fn tokens(rig: &Rig) -> Result<()> {
    let app = App::register(&rig.gateway.url, json!({})).await;
    let first = app.connect(&Browser::signed_in(&rig.gateway.url, ACCOUNT).await).await;
    ensure!(first["expires_in"] == 3600, "an access token lasts {} s", first["expires_in"]);
    let second = app.refresh(&first["refresh_token"]).await.1;
    for (minutes, what, expected) in [(59, "works", 200), (61, "revokes its grant", 400)] {
        let age = format!("UPDATE refresh_tokens SET superseded_at = now() - interval '{minutes} minutes'");
        rig.gateway.database.execute(&format!("{age} WHERE superseded_at IS NOT NULL")).await;
        let what = format!("a refresh token replaced {minutes} minutes ago {what}");
        let (status, _) = rig.timed(&what, QUICK, app.refresh(&first["refresh_token"])).await?;
        ensure!(status == expected, "it got {status}");
    }
    let status = app.client(&second).request("ping", json!({})).send().await?.status();
    ensure!(status == 401, "the grant's access token got {status}");
    Ok(())
}

pub async fn retention(rig: &mut Rig) -> Result<()> {
    let database = rig.gateway.database.clone();
    let count = async |tool: &str| {
        let rows = format!(
            "SELECT (SELECT count(*) FROM tasks WHERE tool = '{tool}') + (SELECT count(*) FROM audit WHERE tool = '{tool}')
                  + (SELECT count(*) FROM task_events WHERE output = '{tool}')"
        );
        database.count(&rows).await
    };
    database.execute(&aged("kept", 100, "+")).await;
    for records in [5_000, 50_000] {
        database.execute(&aged("old", records, "-")).await;
        ensure!(count("old").await == 3 * records, "the records were not made");
        // A gateway sweeps when it starts.
        rig.stack.gateway.crash().await;
        let what = format!("{records} tasks past 30 days, and audit records past 180, are deleted");
        rig.timed(&what, WORK, until("they are gone", async || count("old").await == 0)).await?;
        ensure!(count("kept").await == 300, "records within their time were deleted");
    }
    Ok(())
}

/// Stores tasks, their output and audit records under the name `tool`, an hour on one `side` of their limits.
fn aged(tool: &str, records: i64, side: &str) -> String {
    let rows = |days| {
        format!(
            "(SELECT (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || lpad(to_hex(n), 20, '0'))::uuid AS id, at
              FROM generate_series(1, {records}) n, (SELECT now() - interval '{days} days' {side} interval '1 hour' AS at) time) aged"
        )
    };
    format!(
        "INSERT INTO tasks (id, account_id, device_id, tool, fingerprint, status, expires_at, finished_at, operation)
         SELECT aged.id, account_id, devices.id, '{tool}', aged.id, 'completed', at, at, '{{}}' FROM devices, {};
         INSERT INTO task_events SELECT id, 1, 1, '{tool}' FROM tasks WHERE tool = '{tool}';
         INSERT INTO audit (id, account_id, at, micros, tool) SELECT aged.id, accounts.id, at, 1, '{tool}' FROM accounts, {}",
        rows(30),
        rows(180)
    )
}

pub async fn wait(rig: &Rig) -> Result<()> {
    let task = rig.submit(&rig.peer, &format!("[[wait go]]{TURN}")).await;
    rig.client.wait_for(&task, "running").await;
    let waits = [(Some(0), 0), (Some(5), 5), (None, 25), (Some(50), 50), (Some(51), 50)];
    let waits = waits.map(async |(asked, expected)| {
        let what = format!("wait_seconds of {} waits {expected} s", json!(asked));
        let (start, expected) = (Instant::now(), Duration::from_secs(expected));
        let call = rig.paced("task_status", json!({ "task_id": task["task_id"], "wait_seconds": asked }));
        let status = rig.timed(&what, expected + QUICK / 2, call).await?;
        ensure!(status["status"] == "running" && start.elapsed() >= expected, "it ended early: {status}");
        Ok(())
    });
    join_all(waits).await.into_iter().collect::<Result<()>>()?;
    rig.device.write("go", "");
    rig.has_run(1).await
}
