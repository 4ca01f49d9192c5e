//! What idle schedules cost, and how soon a due one is admitted.

use std::time::{Duration, Instant};

use anyhow::ensure;
use chrono::{TimeDelta, Utc};
use longarm_testkit::harness::{ACCOUNT, Browser, Stack, until};
use serde_json::json;

use crate::{processes, times::median_ms};

const IDLE: Duration = Duration::from_secs(20);
const SAMPLES: i64 = 10;
const AT_ONE_TIME: i64 = 100;

#[derive(clap::Args)]
pub struct Schedules {
    #[arg(long, default_value_t = 10_000)]
    count: u32,
}

impl Schedules {
    pub async fn run(self) -> anyhow::Result<()> {
        let stack = Stack::with_flags(&["--max-schedules", "1000000"]).await;
        stack.allow("full").await;
        let database = &stack.gateway.database;
        let set = async |cron: &str, command: &str| {
            let arguments = json!({ "workspace_id": stack.workspace_id, "command": command });
            let set = stack
                .client
                .call("schedule_set", json!({ "cron": cron, "tool": "shell_run", "arguments": arguments }))
                .await;
            ensure!(set["schedule_id"].is_string(), "{set}");
            Ok(())
        };
        println!("with none: {:.2}% of a core", idle_share().await);
        set("0 0 29 2 *", "true").await?;
        let copy = format!(
            "INSERT INTO schedules (id, account_id, grant_id, scopes, device_id, cron, time_zone, tool, arguments, next_run, check_at)
             SELECT gen_random_uuid(), account_id, grant_id, scopes, device_id, cron, time_zone, tool, arguments, next_run, check_at
             FROM schedules, generate_series(2, {}); ANALYZE",
            self.count
        );
        database.execute(&copy).await;
        println!("with {} idle: {:.2}% of a core", self.count, idle_share().await);

        let (browser, mut times) =
            (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, [(); 3].map(|()| Vec::new()));
        for number in 0..SAMPLES {
            let start = Instant::now();
            set("0 0 29 2 *", &format!("echo {number}")).await?;
            times[0].push(start.elapsed());
            stack.client.call("schedule_list", json!({})).await;
            times[1].push(start.elapsed() - times[0][number as usize]);
            let start = Instant::now();
            ensure!(browser.get("/schedules").await.status == 200, "the page failed");
            times[2].push(start.elapsed());
        }
        let [set_ms, list_ms, page_ms] = times.map(median_ms);
        println!("schedule_set {set_ms:.1} ms, schedule_list {list_ms:.1} ms, the page {page_ms:.1} ms");

        for (what, count, apart_ms) in [("one at a time", SAMPLES, 333), ("all at one time", AT_ONE_TIME, 0)]
        {
            let first = Utc::now() + TimeDelta::seconds(1);
            let hasten = format!(
                "DELETE FROM schedule_runs;
                 UPDATE schedules s SET next_run = time, check_at = time FROM (
                     SELECT id, timestamptz '{first}' + interval '{apart_ms} ms' * row_number() OVER () AS time FROM schedules LIMIT {count}) due
                 WHERE s.id = due.id"
            );
            database.execute(&hasten).await;
            let settled = "SELECT count(*) FROM schedule_runs JOIN schedules ON id = schedule_id WHERE open_task IS NULL";
            tokio::time::sleep(Duration::from_millis(2_000 + (count * apart_ms) as u64)).await;
            until("all have run", async || database.count(settled).await == count).await;
            let delay = "SELECT (extract(epoch FROM max(created_at - due_at)) * 1000)::bigint FROM schedule_runs JOIN tasks ON id = task_id";
            println!("{count} due, {what}: each admitted within {} ms", database.count(delay).await);
        }
        Ok(())
    }
}

/// Of the gateway, PostgreSQL and the daemon together, in percent.
async fn idle_share() -> f64 {
    let used = || processes::cpu(&[std::process::id()]);
    let before = used();
    tokio::time::sleep(IDLE).await;
    (used() - before).div_duration_f64(IDLE) * 100.0
}
