//! Two replicas behind Caddy with the shipped Caddyfile, and NATS between them.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures_util::future::join_all;
use longarm_testkit::harness::{ACCOUNT, Client, Device, Gateway, Nats, Stack, until, with};
use serde_json::{Value, json};
use tokio::{net::TcpStream, process::Command};

use crate::rig;

const PROXY: &str = "http://127.0.0.1:8080";
const PEERS: usize = 4;
/// How many tasks must finish between two restarts.
const STRIDE: usize = 50;

/// Sends as a host does: again with the same token until there is an answer, and then follows the task.
async fn send(client: &Client, arguments: Value, repeats: &AtomicUsize) {
    let call = json!({ "name": "agent_send_peer", "arguments": arguments });
    until("the task completes", async || {
        let answer: Option<Value> =
            async { client.request("tools/call", call.clone()).send().await.ok()?.json().await.ok() }.await;
        let Some(answer) = answer else {
            repeats.fetch_add(1, Relaxed);
            return false;
        };
        let task = &answer["result"]["structuredContent"];
        assert!(matches!(task["status"].as_str(), Some("queued" | "running" | "completed")), "{answer}");
        task["status"] == "completed"
    })
    .await;
}

#[test]
fn a_rolling_restart_under_load_loses_no_task_and_repeats_none() {
    rig::isolated(async {
        let nats = Nats::start().await;
        let flags = ["--nats-url", &nats.url, "--trusted-proxies", "127.0.0.1"];
        let first = Gateway::start(&flags).await;
        let mut second = Gateway::on(first.database.clone(), &flags).await;
        let _caddy = Command::new(rig::tool("containers/bin/caddy"))
            .args(["run", "--config", concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/Caddyfile")])
            .env("LONGARM_DOMAIN", PROXY)
            .env("LONGARM_UPSTREAMS", format!("{} {}", first.url, second.url))
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        until("Caddy listens", async || TcpStream::connect("127.0.0.1:8080").await.is_ok()).await;

        let device = Device::pair_through(PROXY, &first, ACCOUNT, "Home PC").await;
        let mut stack = Stack::around(first, device).await;
        let mut peers = Vec::new();
        for _ in 0..PEERS {
            peers.push(stack.peer().await);
        }
        // The device is linked to one of the two, so one of these calls crosses NATS.
        for url in [&stack.gateway.url, &second.url] {
            let arguments = with(&peers[0], json!({ "message": url, "wait_seconds": 50 }));
            assert_eq!(
                Client::new(url, &stack.client.token).call("agent_send_peer", arguments).await["output"],
                **url
            );
        }

        let client = Client::new(PROXY, &stack.client.token);
        let (rolled, finished, repeats) = (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
        let load = join_all(peers.iter().enumerate().map(async |(number, peer)| {
            let mut sent = Vec::new();
            while !rolled.load(Relaxed) {
                let token = format!("{number}-{}", sent.len());
                let message = format!("[[append ran-{number} {token}]][[sleep 5]]");
                send(&client, with(peer, json!({ "message": message, "retry_token": token })), &repeats)
                    .await;
                sent.push(token);
                finished.fetch_add(1, Relaxed);
            }
            sent
        }));
        let roll = async {
            let stride = async || {
                let goal = finished.load(Relaxed) + STRIDE;
                until("more tasks finish", async || finished.load(Relaxed) >= goal).await;
            };
            for _ in 0..2 {
                for gateway in [&mut stack.gateway, &mut second] {
                    stride().await;
                    assert!(gateway.process.terminate().await.success());
                    stride().await;
                    gateway.start_again().await;
                }
            }
            stride().await;
            rolled.store(true, Relaxed);
        };
        let both = tokio::time::timeout(Duration::from_secs(300), async { tokio::join!(load, roll) });
        let (sent, ()) = both.await.unwrap();

        for (number, sent) in sent.iter().enumerate() {
            assert_eq!(&stack.device.lines(&format!("ran-{number}")), sent);
        }
        println!("{finished:?} tasks; {repeats:?} calls got no answer and were repeated");
    });
}
