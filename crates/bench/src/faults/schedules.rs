//! Schedules that tick through the fault run. No time may fire twice, and none may be lost.

use std::{collections::HashSet, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use longarm_testkit::harness::{text, until};
use serde_json::json;

use super::cluster::Cluster;

const PERIOD: TimeDelta = TimeDelta::seconds(1);

/// A task's retry token, start, end and status.
type Run = (String, DateTime<Utc>, Option<DateTime<Utc>>, String);

pub struct Schedules {
    /// Each computer's, with its first time.
    all: Vec<(String, DateTime<Utc>)>,
}

impl Schedules {
    pub async fn start(cluster: &Cluster) -> anyhow::Result<Self> {
        let mut all = Vec::new();
        for computer in &cluster.computers {
            let command = format!("echo tick >>{}", computer.record.with_extension("ticks").display());
            let arguments = json!({ "workspace_id": computer.trusted_workspace_id, "command": command });
            let set = json!({ "cron": "* * * * * *", "tool": "shell_run", "arguments": arguments });
            let set = cluster.clients[0].call("schedule_set", set).await;
            all.push((text(&set["schedule_id"]), text(&set["next_run"]).parse()?));
        }
        Ok(Self { all })
    }

    /// Ends them, and gives the promises that were broken. A run stands for the times from its own until its end.
    pub async fn check(self, cluster: &Cluster) -> anyhow::Result<Vec<String>> {
        let (database, end) = (cluster.gateways[0].lock().await.database.clone(), Utc::now());
        let behind = format!("SELECT count(*) FROM schedules WHERE next_run <= '{end}'");
        let caught_up = until("each has passed the end", async || database.count(&behind).await == 0);
        let _ = tokio::time::timeout(Duration::from_secs(60), caught_up).await;
        let (mut broken, mut counts) = (Vec::new(), [0; 3]);
        for ((id, first), computer) in self.all.iter().zip(&cluster.computers) {
            let before = cluster.clients[0].call("schedule_set", json!({ "schedule_id": id })).await;
            cluster.clients[0].call("schedule_set", json!({ "schedule_id": id, "paused": true })).await;
            let own = format!("FROM tasks WHERE convert_from(retry_token, 'UTF8') LIKE 'schedule {id} %'");
            tokio::time::sleep(Duration::from_millis(500)).await;
            until("its runs have ended", async || {
                database.count(&format!("SELECT count(*) {own} AND finished_at IS NULL")).await == 0
            })
            .await;
            let read = format!(
                "SELECT convert_from(retry_token, 'UTF8'), created_at, finished_at, status {own} ORDER BY number"
            );
            let runs: Vec<Run> =
                sqlx::query_as(sqlx::AssertSqlSafe(read)).fetch_all(&mut database.connect().await).await?;

            let (mut fired, mut expected, mut last_end) = (HashSet::new(), *first, *first - PERIOD);
            for (token, created_at, finished_at, status) in &runs {
                let due =
                    DateTime::from_timestamp_micros(token.rsplit(' ').next().unwrap_or_default().parse()?)
                        .unwrap_or_default();
                let fault = match () {
                    () if !fired.insert(due) => Some("was fired twice"),
                    () if due > expected => Some("came after a time that was lost"),
                    () if *created_at < last_end => Some("started while the last run was open"),
                    () => None,
                };
                broken.extend(fault.map(|fault| format!("{id}: {due} {fault}")));
                last_end = finished_at.unwrap_or(end);
                expected = if status == "expired" { *created_at } else { last_end } + PERIOD;
                counts[1] += usize::try_from((expected - due).num_seconds() - 1).unwrap_or(0);
            }
            // Three interrupted runs in a row pause it, which loses nothing unasked.
            if expected < end && before["paused"] == false {
                broken.push(format!("{id}: its times from {expected} on were lost"));
            }
            let with = |statuses: &[&str]| {
                runs.iter().filter(|(.., status)| statuses.contains(&status.as_str())).count()
            };
            let ticks = std::fs::read_to_string(computer.record.with_extension("ticks"))?.lines().count();
            if !(with(&["completed"])..=with(&["completed", "interrupted"])).contains(&ticks) {
                broken.push(format!(
                    "{id}: its command ran {ticks} times, for {} completed runs",
                    with(&["completed"])
                ));
            }
            counts[0] += runs.len();
            counts[2] += usize::from(before["paused"] == true);
        }
        let [runs, covered, paused] = counts;
        println!(
            "schedules: {runs} runs, which stand for {covered} further times; {paused} paused; {} broken",
            broken.len()
        );
        broken.iter().take(8).for_each(|what| println!("  {what}"));
        Ok(broken)
    }
}
