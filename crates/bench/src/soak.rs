//! Steady mixed work, with a line on both processes' resources every two minutes.

use std::time::Duration;

use longarm_testkit::harness::with;
use serde_json::json;

use crate::{
    calls::{self, COMPLETED},
    load::Work,
    processes::{descriptors, megabytes},
};

#[derive(clap::Args)]
pub struct Soak {
    #[arg(long, default_value_t = 20)]
    minutes: u32,
}

impl Soak {
    pub async fn run(self) -> anyhow::Result<()> {
        // The journal keeps an id for as long as its task could wait, so by default it levels off only after an hour.
        let mut stack = calls::instant_stack(&["--queue-seconds", "120"]).await;
        let (gateway, daemon) = (stack.gateway.process.id(), stack.device.daemon().id());
        let here = json!({ "workspace_id": stack.workspace_id });
        let sends = calls::sends(&stack, 8).await;
        let command = with(&here, json!({ "command": "seq 1 2000; echo {uuid}", "retry_token": "{uuid}" }));
        let commands = Work::ours(&stack.client, Some("shell_run"), vec![command], &[COMPLETED]);
        let listings = Work::ours(
            &stack.client,
            Some("file_read"),
            vec![with(&here, json!({ "path": "." }))],
            &[r#""isError":false"#],
        );
        println!("minute  calls/s  gateway MB  files  daemon MB  files  journal MB");
        for minute in (2..=self.minutes).step_by(2) {
            // With the warm-up, two minutes.
            let (round, pause) = (Duration::from_secs(100), Duration::from_millis(50));
            let (turns, runs, reads) = tokio::try_join!(
                sends.measure_paced(8, round, pause),
                commands.measure_paced(1, round, pause),
                listings.measure_paced(2, round, pause),
            )?;
            let size = |file: &str| {
                stack.device.home.state().join("device").join(file).metadata().map_or(0, |file| file.len())
            };
            println!(
                "{minute:>6}  {:>7.0}  {:>10.1}  {:>5}  {:>9.1}  {:>5}  {:>10.1}",
                turns.per_second + runs.per_second + reads.per_second,
                megabytes(gateway, "VmRSS"),
                descriptors(gateway),
                megabytes(daemon, "VmRSS"),
                descriptors(daemon),
                (size("journal.db") + size("journal.db-wal")) as f64 / 1e6,
            );
        }
        Ok(())
    }
}
