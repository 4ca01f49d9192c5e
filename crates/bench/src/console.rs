//! How fast the console's pages answer on a long history, and how soon output reaches an open page.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::ensure;
use longarm_testkit::harness::{ACCOUNT, Browser, Stack, text};
use serde_json::json;

const LOADS: usize = 30;
const LINES: usize = 100;

#[derive(clap::Args)]
pub struct Console {
    /// Audit records of the account, over 170 days
    #[arg(long, default_value_t = 1_000_000)]
    records: u32,
    /// Finished tasks of the account, over 28 days
    #[arg(long, default_value_t = 100_000)]
    tasks: u32,
}

impl Console {
    pub async fn run(self) -> anyhow::Result<()> {
        let stack = Stack::start().await;
        let (peer, browser) = (stack.peer().await, Browser::signed_in(&stack.gateway.url, ACCOUNT).await);
        let turn =
            stack.send(&peer, &"A paragraph of an **answer**, with `code` in it.\n\n".repeat(60)).await;
        let seed = include_str!("console/history.sql").replace(":records", &self.records.to_string());
        let seed = seed.replace(":tasks", &self.tasks.to_string()).replace(":turn", &text(&turn["task_id"]));
        stack.gateway.database.execute(&seed).await;
        stack.gateway.database.execute("ANALYZE").await;
        let turn = stack.send(&peer, "[[flood 8000000]]").await;
        let asking = stack.submit(&peer, "[[ask make]]").await;
        let approval = text(&stack.client.wait_for(&asking, "needs_approval").await["approval"]["url"]);

        let (task, conversation) = (text(&turn["task_id"]), format!("/peers/{}", text(&peer["peer_id"])));
        for (name, path) in [
            ("home", "/"),
            ("all tasks", "/tasks"),
            ("a task of 8 MB", &format!("/tasks/{task}")),
            ("a conversation", &conversation),
            ("an approval", &approval),
            ("new task", "/new"),
            ("projects", "/projects"),
            ("conversations", "/conversations"),
            ("search, a rare word", "/conversations?q=w1a2b"),
            ("search, a word in every turn", "/conversations?q=the"),
            ("search, how many words start", "/conversations?q=w1+w2"),
            ("search, no match", "/conversations?q=the+walrus"),
            ("computers", "/devices"),
            ("apps", "/apps"),
            ("notifications", "/notifications"),
            ("account", "/account"),
            ("activity", "/activity"),
            ("activity, 30 days", "/activity?chart=days"),
            ("activity, failures", "/activity?outcome=failed"),
            ("activity, no match", "/activity?tool=embed"),
            ("activity, no failure matches", "/activity?tool=embed&outcome=failed"),
        ] {
            let mut times = Vec::new();
            for _ in 0..LOADS {
                let start = Instant::now();
                ensure!(browser.get(path).await.status == 200, "{path} failed");
                times.push(start.elapsed());
            }
            report(name, times);
        }
        report("output to an open page", delays(&stack, &browser).await?);
        Ok(())
    }
}

/// From the moment that a command prints a line, by its own clock, until the page's stream has it.
async fn delays(stack: &Stack, browser: &Browser) -> anyhow::Result<Vec<Duration>> {
    stack.allow("full").await;
    let command = format!(
        "until [ -e go ]; do sleep 0.1; done; for n in $(seq {LINES}); do date \"+[$n] %s%N\"; sleep 0.0$((n % 9 + 1)); done"
    );
    let task = stack.call("shell_run", json!({ "command": command, "wait_seconds": 0 })).await;
    let mut page = browser.watch(&format!("/tasks/{}", text(&task["task_id"]))).await;
    stack.device.write("go", "");
    let mut delays = Vec::new();
    for line in 1..=LINES {
        let mark = format!("[{line}] ");
        ensure!(page.shows(&mark).await, "the stream ended");
        let printed = page.html().split(&mark).nth(1).unwrap_or_default()[..19].parse()?;
        delays.push(SystemTime::now().duration_since(UNIX_EPOCH + Duration::from_nanos(printed))?);
    }
    Ok(delays)
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let ms = |index: usize| times[index].as_secs_f64() * 1e3;
    println!("{name:<30} median {:>6.1} ms  slowest {:>6.1} ms", ms(times.len() / 2), ms(times.len() - 1));
}
