//! A client as hosts are: it sends, retries whatever got no answer, cancels some tasks and answers approvals.

use std::time::{Duration, Instant};

use longarm_testkit::harness::{text, with};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    Progress,
    cluster::Cluster,
    history::{History, Told},
};

/// A task that has not ended after this long counts as lost.
const PATIENCE: Duration = Duration::from_secs(150);

const TURNS_PER_PEER: usize = 150;

struct Worker<'a> {
    cluster: &'a Cluster,
    history: &'a History,
    device: usize,
    random: StdRng,
    /// With how many turns it has had.
    peer: Option<(Value, usize)>,
}

/// A task that was acknowledged, and what to do about it.
struct Open {
    told: Told,
    call: (&'static str, Value),
    decision: &'static str,
}

pub async fn run(cluster: &Cluster, history: &History, progress: &Progress, device: usize, random: StdRng) {
    let mut worker = Worker { cluster, history, device, random, peer: None };
    while !progress.is_over() {
        worker.retire_old_peer().await;
        let mut open = Vec::new();
        for _ in 0..worker.random.random_range(1..=3) {
            open.extend(worker.submit().await);
        }
        for task in open.iter().rev().filter(|task| task.told.cancel_asked) {
            // The cancel is stored at once; its wait for the device is of no interest here.
            let cancel = json!({ "task_id": task.told.answers[0]["task_id"] });
            let _ =
                tokio::time::timeout(Duration::from_millis(300), worker.call("task_cancel", &cancel)).await;
        }
        for task in open {
            progress.tasks.set(progress.tasks.get() + 1);
            if !worker.follow(task).await {
                // One lost task fails the run, and waiting for more would take hours.
                return progress.tasks.set(progress.wanted_tasks.max(progress.tasks.get()));
            }
        }
    }
}

impl Worker<'_> {
    /// Repeats the call, on any gateway, until it gets an answer that is not `unavailable`.
    async fn call(&self, tool: &str, arguments: &Value) -> Value {
        let start = Instant::now();
        loop {
            let client = self.cluster.clients.choose(&mut rand::rng()).expect("a gateway");
            let request = client.request("tools/call", json!({ "name": tool, "arguments": arguments }));
            let answer = async { request.send().await?.json::<Value>().await }.await;
            let result = answer
                .unwrap_or_default()
                .pointer_mut("/result/structuredContent")
                .map(Value::take)
                .unwrap_or_default();
            let is_answer = result["status"].is_string()
                || result["error"]["code"].as_str().is_some_and(|code| code != "unavailable");
            if is_answer || start.elapsed() > PATIENCE {
                return result;
            }
            sleep(Duration::from_millis(40)).await;
        }
    }

    fn key(&mut self) -> String {
        format!("{:032x}", self.random.random::<u128>())
    }

    /// Closing a peer cancels its turns, so this is for when it has none open.
    async fn retire_old_peer(&mut self) {
        if let Some((old, _)) = self.peer.take_if(|(_, turns)| *turns >= TURNS_PER_PEER) {
            let close = json!({ "peer_id": old["peer_id"], "retry_token": self.key(), "wait_seconds": 0 });
            self.call("agent_close_peer", &close).await;
        }
    }

    /// The arguments that address this worker's peer. `None` if a new one could not be opened just now.
    async fn peer(&mut self) -> Option<Value> {
        if self.peer.is_none() {
            let workspace = json!({ "workspace_id": self.cluster.computers[self.device].workspace_id });
            let create = with(&workspace, json!({ "retry_token": self.key(), "wait_seconds": 2 }));
            let created = self.call("agent_create_peer", &create).await;
            self.peer = (created["status"] == "completed")
                .then(|| (with(&workspace, json!({ "peer_id": created["peer_id"] })), 0));
        }
        self.peer.as_ref().map(|(peer, _)| peer.clone())
    }

    async fn submit(&mut self) -> Option<Open> {
        let computer = &self.cluster.computers[self.device];
        let (key, record) = (self.key(), computer.record.display());
        let lines = if self.random.random_ratio(1, 40) { 700 } else { self.random.random_range(1..8) };
        let pause = if self.random.random_ratio(1, 8) { self.random.random_range(1..120) } else { 0 };
        let (is_turn, asks, cancel_asked) = (
            self.random.random_ratio(4, 5),
            self.random.random_ratio(1, 25),
            self.random.random_ratio(1, 12),
        );
        let (decision, verdict) =
            if self.random.random() { ("allow", "allowed") } else { ("deny", "denied") };
        let mut expected: String = (0..lines).map(|line| format!("{line:063}\n")).collect();
        let peer = if is_turn { self.peer().await } else { None };
        let (tool, arguments) = match &peer {
            Some(peer) => {
                let question = if asks { "[[ask make]]" } else { "" };
                expected.insert_str(0, if asks { verdict } else { "" });
                let message = format!(
                    "[[append {record} start {key}]]{question}[[sleep {pause}]][[flood {}]][[append {record} end {key}]]",
                    lines * 64
                );
                self.peer.iter_mut().for_each(|(_, turns)| *turns += 1);
                ("agent_send_peer", with(peer, json!({ "message": message })))
            }
            None => {
                let pause = if pause > 0 { format!("sleep 0.{pause:03};") } else { String::new() };
                let print =
                    format!("i=0; while [ $i -lt {lines} ]; do printf '%063d\\n' $i; i=$((i + 1)); done");
                let command =
                    format!("echo start {key} >> {record}; {pause} {print}; echo end {key} >> {record}");
                ("shell_run", json!({ "workspace_id": computer.trusted_workspace_id, "command": command }))
            }
        };
        let (arguments, start) =
            (with(&arguments, json!({ "retry_token": key, "wait_seconds": 0 })), Instant::now());
        let answer = self.call(tool, &arguments).await;
        if !answer["task_id"].is_string() {
            self.history.refused.borrow_mut().push((key, answer));
            return None;
        }
        let peer = peer.map(|peer| text(&peer["peer_id"]));
        let told = Told {
            key,
            device: self.device,
            peer,
            life: start..start,
            expected,
            cancel_asked,
            answers: vec![answer],
        };
        Some(Open { told, call: (tool, arguments), decision })
    }

    /// Follows the task to its end, by its id or by repeating the call. False if it has none.
    async fn follow(&mut self, Open { mut told, call: (tool, arguments), decision }: Open) -> bool {
        let (task, start) = (json!({ "task_id": told.answers[0]["task_id"] }), Instant::now());
        let wait = json!({ "wait_seconds": 2 });
        let repeats = self.random.random_ratio(1, 4);
        let mut answer = Value::Null;
        while start.elapsed() < PATIENCE {
            answer = if repeats {
                self.call(tool, &with(&arguments, wait.clone())).await
            } else {
                self.call("task_status", &with(&task, wait.clone())).await
            };
            match answer["status"].as_str() {
                Some("needs_approval") => {
                    let approve = with(
                        &task,
                        json!({ "approval_id": answer["approval"]["approval_id"], "decision": decision }),
                    );
                    self.call("task_approve", &approve).await;
                }
                Some("queued" | "running") => sleep(Duration::from_millis(30)).await,
                _ => break,
            }
            told.answers.push(answer.take());
        }
        while answer["more"] == true {
            let page = self.call("task_status", &with(&task, json!({ "cursor": answer["cursor"] }))).await;
            let output = text(&answer["output"]) + page["output"].as_str().unwrap_or_default();
            answer = with(&page, json!({ "output": output }));
        }
        if answer["error"]["code"] == "peer_lost" {
            self.peer.take_if(|(peer, _)| peer["peer_id"].as_str() == told.peer.as_deref());
        }
        let ended = answer["status"].is_string();
        told.life.end = Instant::now();
        told.answers.extend(ended.then_some(answer));
        self.history.told.borrow_mut().push(told);
        ended
    }
}
