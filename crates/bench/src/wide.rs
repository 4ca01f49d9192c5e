//! The median time of everything else that a user calls: on a new account and a small project, then on large ones.

use std::time::{Duration, Instant};

use longarm_testkit::{
    git::{git, publish_project},
    harness::{ACCOUNT, App, Browser, Home, Stack, text},
};
use serde_json::{Value, json};

use crate::calls;

const RUNS: usize = 7;

#[derive(Default)]
struct Table(Vec<(String, Vec<Duration>)>);

impl Table {
    async fn time(&mut self, name: &str, mut work: impl AsyncFnMut(usize)) {
        let mut times = Vec::new();
        for run in 0..RUNS {
            let start = Instant::now();
            work(run).await;
            times.push(start.elapsed());
        }
        times.sort();
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, medians)) => medians.push(times[RUNS / 2]),
            None => self.0.push((name.into(), vec![times[RUNS / 2]])),
        }
    }
}

pub async fn run() -> anyhow::Result<()> {
    let (stack, mut table) = (calls::instant_stack(&[]).await, Table::default());
    stack.device.write("README", "A project.\n");
    publish_project(&stack.device.folder);
    tools(&stack, &mut table, 1).await;
    sign_in_and_commands(&stack, &mut table).await;

    for number in 0..20_000 {
        stack
            .device
            .write(&format!("src/{}/{number}.txt", number % 200), format!("file {number}\n").repeat(50));
    }
    git(&stack.device.folder, "add --all");
    git(&stack.device.folder, "-c gc.auto=0 commit -qm more");
    calls::sends(&stack, 8).await.measure(8, Duration::from_secs(8)).await?;
    for number in 0..2_000 {
        stack.client.call("start_ai_session", json!({ "title": format!("Session {number}") })).await;
    }
    tools(&stack, &mut table, 100_000).await;

    println!("{:<28}{:>10}{:>10}", "", "small", "large");
    for (name, medians) in table.0 {
        println!("{name:<28}{}", medians.iter().map(|time| format!("{time:>10.1?}")).collect::<String>());
    }
    Ok(())
}

/// `lines` is the size of the messages and of the edited file.
async fn tools(stack: &Stack, table: &mut Table, lines: usize) {
    let checked = |result: Value| {
        assert!(
            result["error"].is_null() && result["status"].as_str().is_none_or(|status| status == "completed"),
            "{result}"
        );
        result
    };
    let call = async |tool: &str, arguments| checked(stack.client.call(tool, arguments).await);
    let here = async |tool: &str, arguments| checked(stack.call(tool, arguments).await);
    let content: String = (0..lines).map(|line| format!("a line of ordinary text {line}\n")).collect();
    let mut turns = Vec::new();
    table
        .time("agent_send", async |_| turns.push(here("agent_send", json!({ "message": content })).await))
        .await;
    let turn = &turns[0];
    for (name, arguments) in [
        ("list_devices", json!({})),
        ("connection_diagnostics", json!({})),
        ("workspace_open", json!({ "path": stack.device.folder })),
        ("task_status", json!({ "task_id": turn["task_id"] })),
        ("task_status (recent)", json!({})),
        ("task_cancel", json!({ "task_id": turn["task_id"] })),
        ("agent_list_peers", json!({})),
        ("agent_list_peers (transcript)", json!({ "peer_id": turn["peer_id"] })),
        ("start_ai_session", json!({ "title": "Work" })),
        ("list_ai_sessions", json!({ "query": "absent" })),
        ("resume_ai_session", json!({ "ai_session_id": turn["ai_session_id"] })),
    ] {
        table
            .time(name, async |_| drop(call(name.split(' ').next().unwrap_or(name), arguments.clone()).await))
            .await;
    }
    table
        .time("agent_close_peer", async |run| {
            drop(call("agent_close_peer", json!({ "peer_id": turns[run]["peer_id"] })).await)
        })
        .await;

    let write = json!({ "path": "edited", "content": format!("{content}version 0\n") });
    table.time("file_write", async |_| drop(here("file_write", write.clone()).await)).await;
    let edit = |run: usize| json!({ "path": "edited", "old_text": format!("version {run}"), "new_text": format!("version {}", run + 1) });
    table.time("file_edit", async |run| drop(here("file_edit", edit(run)).await)).await;
    table
        .time("file_search", async |_| drop(here("file_search", json!({ "pattern": "version \\d" })).await))
        .await;
    table.time("git_review", async |_| drop(here("git_review", json!({})).await)).await;
    let publish = async |run| {
        stack.device.write("published", format!("{lines} {run}"));
        here("git_publish", json!({ "message": "A change" })).await;
    };
    table.time("git_publish", publish).await;
    let mut worktrees = Vec::new();
    let open = |run| json!({ "path": stack.device.folder, "branch": format!("work-{lines}-{run}") });
    table
        .time("workspace_open (worktree)", async |run| {
            worktrees.push(call("workspace_open", open(run)).await)
        })
        .await;
    table
        .time("workspace_close", async |run| {
            drop(call("workspace_close", json!({ "workspace_id": worktrees[run]["workspace_id"] })).await)
        })
        .await;
}

async fn sign_in_and_commands(stack: &Stack, table: &mut Table) {
    let (url, mut app) = (&stack.gateway.url, None);
    table.time("sign-in", async |_| drop(Browser::signed_in(url, ACCOUNT).await)).await;
    table.time("OAuth registration", async |_| app = Some(App::register(url, json!({})).await)).await;
    let (app, person, mut tokens) =
        (app.expect("registered"), Browser::signed_in(url, ACCOUNT).await, Value::Null);
    table.time("OAuth consent and exchange", async |_| tokens = app.connect(&person).await).await;
    table.time("OAuth refresh", async |_| tokens = app.refresh(&tokens["refresh_token"]).await.1).await;

    let mut caller = Home::default();
    caller.env =
        vec![("LONGARM_URL".into(), url.clone()), ("LONGARM_TOKEN".into(), text(&tokens["access_token"]))];
    for (home, command) in [
        (&caller, "call list_devices"),
        (&stack.gateway.home, "token create --account owner"),
        (&stack.device.home, "device status --no-discovery"),
        (&stack.device.home, "device allow project"),
    ] {
        table.time(command, async |_| drop(home.run(&command.split(' ').collect::<Vec<_>>()).await)).await;
    }
}
