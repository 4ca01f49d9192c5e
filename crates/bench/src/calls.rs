//! Longarm's main calls, each measured beside the peers' same call.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use futures_util::future::join_all;
use longarm_testkit::harness::{ACCOUNT, Database, Device, Gateway, Home, Stack, binary, text, until, with};
use serde_json::{Value, json};

use crate::{floor, load::Work};

pub const COMPLETED: &str = r#""status":"completed""#;

/// As many as there are connections, so that no turn waits for another.
const PEERS: usize = 64;

#[derive(clap::Args)]
pub struct Selection {
    /// Measure only the work whose name holds one of these
    only: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "1,64")]
    pub connections: Vec<usize>,
}

impl Selection {
    pub async fn works(&self, stack: &Stack) -> Vec<(&'static str, Work)> {
        let mut works = works(stack).await;
        works.retain(|(name, _)| self.only.is_empty() || self.only.iter().any(|only| name.contains(only)));
        works
    }
}

#[derive(clap::Args)]
pub struct Calls {
    #[command(flatten)]
    selection: Selection,
    #[arg(long, default_value_t = 5)]
    seconds: u64,
    /// JSON: for each name of work, each running peer's name and its call, with the fields of `load`
    #[arg(long)]
    peers: Option<PathBuf>,
    /// Measure again after storing this many finished tasks
    #[arg(long)]
    stored: Option<u32>,
}

/// A stack whose agent answers at once, and stores nothing of its own.
pub async fn instant_stack(flags: &[&str]) -> Stack {
    instant_stack_of(binary("longarm"), flags).await
}

pub async fn instant_stack_of(program: PathBuf, flags: &[&str]) -> Stack {
    let (home, flags) = (|| Home::running(program.clone()), [&["--max-live-agents", "64"], flags].concat());
    let gateway = Gateway::in_home(home(), Database::create().await, &flags).await;
    gateway.add_account(ACCOUNT).await;
    let mut device = Device::pair_in_home(home(), &gateway.url, &gateway, ACCOUNT, "Bench").await;
    device.add_scripted_agent("scripted", &[]).await;
    device.use_sandbox();
    device.allow("full").await;
    Stack::around(gateway, device).await
}

/// Sends to `count` new peers, each message with its own retry token.
pub async fn sends(stack: &Stack, count: usize) -> Work {
    let peers = join_all((0..count).map(|_| stack.peer())).await;
    let arguments =
        peers.iter().map(|peer| with(peer, json!({ "message": "echo {uuid}", "retry_token": "{uuid}" })));
    Work::ours(
        &stack.client,
        Some("agent_send_peer"),
        arguments.collect(),
        &[COMPLETED, r#""output":"echo {uuid}""#],
    )
}

impl Calls {
    pub async fn run(self) -> anyhow::Result<()> {
        let peers: BTreeMap<String, BTreeMap<String, Work>> = match &self.peers {
            Some(file) => serde_json::from_slice(&std::fs::read(file)?)?,
            None => BTreeMap::new(),
        };
        let stack = instant_stack(&[]).await;
        let works = self.selection.works(&stack).await;
        let duration = Duration::from_secs(self.seconds);
        let mut empty = Vec::new();
        for (name, work) in &works {
            for &connections in &self.selection.connections {
                let ours = work.measure(connections, duration).await?;
                println!("{name:<22} {connections:>2}  Longarm       {ours}");
                if (*name, connections) == ("agent_send_peer", 1) {
                    let floor = floor::measure(&stack.gateway.database, duration).await?.p50;
                    let times = ours.p50.as_secs_f64() / floor.as_secs_f64();
                    println!(
                        "{:<22}     a task's floor has a p50 of {floor:.2?}; ours is {times:.2} times that",
                        ""
                    );
                }
                for (peer, work) in peers.get(*name).into_iter().flatten() {
                    let theirs = work.measure(connections, duration).await?;
                    println!(
                        "{:<22}     {peer:<13} {theirs}  ratio {:.2}",
                        "",
                        ours.per_second / theirs.per_second
                    );
                }
                empty.push((name, work, connections, ours));
            }
        }
        if let Some(count) = self.stored {
            store_tasks(&stack, count).await;
            for (name, work, connections, before) in empty {
                let after = work.measure(connections, duration).await?;
                println!(
                    "{name:<22} {connections:>2}  {count:>8} more {after}  ratio {:.2}",
                    after.per_second / before.per_second
                );
            }
        }
        Ok(())
    }
}

async fn works(stack: &Stack) -> Vec<(&'static str, Work)> {
    let lines: String = (0..64).map(|line| format!("line {line:02} {}\n", "x".repeat(55))).collect();
    stack.device.write("4k.txt", lines);
    let sandboxed = stack.device.home.path().join("sandboxed");
    std::fs::create_dir(&sandboxed).unwrap();
    stack.device.home.run(&["device", "allow", "sandboxed"]).await;
    let workspaces = async || stack.client.device(&stack.device.id).await["workspaces"].take();
    until("both folders are listed", async || workspaces().await[1].is_object()).await;
    let sandboxed = text(&workspaces().await[1]["workspace_id"]);

    let call = |tool, arguments: Value, expect: &[&str]| {
        Work::ours(
            &stack.client,
            Some(tool),
            vec![with(&json!({ "workspace_id": stack.workspace_id }), arguments)],
            expect,
        )
    };
    let (run_true, succeeded) =
        (json!({ "command": "true", "retry_token": "{uuid}" }), [COMPLETED, r#""exit_code":0"#]);
    vec![
        ("tools/list", Work::ours(&stack.client, None, Vec::new(), &["resume_ai_session"])),
        ("file_read", call("file_read", json!({ "path": "4k.txt" }), &["line 00", "line 63"])),
        ("agent_send_peer", sends(stack, PEERS).await),
        (
            "file_write",
            call(
                "file_write",
                json!({ "path": "new/{uuid}.txt", "content": "hello\n", "retry_token": "{uuid}" }),
                &[COMPLETED],
            ),
        ),
        ("shell_run", call("shell_run", run_true.clone(), &succeeded)),
        (
            "shell_run sandboxed",
            call("shell_run", with(&run_true, json!({ "workspace_id": sandboxed })), &succeeded),
        ),
    ]
}

/// Finished tasks of the past three weeks, on this account and device, each with a retry token and output.
async fn store_tasks(stack: &Stack, count: u32) {
    let insert = format!(
        "WITH stored AS (
             INSERT INTO tasks (id, account_id, device_id, peer_id, tool, retry_token, fingerprint, status, watched, last_seq,
                                output_length, expires_at, finished_at, operation)
             SELECT (lpad(to_hex((extract(epoch FROM now() - interval '21 days') * 1000)::bigint + n), 12, '0') || left(md5(n::text), 20))::uuid,
                    account_id, id, md5((n / 1000)::text)::uuid, 'agent_send_peer', convert_to(gen_random_uuid()::text, 'UTF8'),
                    gen_random_uuid(), 'completed', true, 1, 5, now(), now(), '{{\"tool\":\"agent_send_peer\",\"arguments\":{{}}}}'
             FROM devices, generate_series(1, {count}) n RETURNING id
         )
         INSERT INTO task_events (task_id, position, seq, output) SELECT id, 5, 1, 'hello' FROM stored"
    );
    for statement in [&insert, "VACUUM ANALYZE", "CHECKPOINT"] {
        stack.gateway.database.execute(statement).await;
    }
}
