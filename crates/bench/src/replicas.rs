//! Two replicas with NATS: calls on the one that holds the device's link, and on the other.

use std::time::{Duration, Instant};

use longarm_testkit::harness::{ACCOUNT, Gateway, Nats};
use serde_json::json;

use crate::{calls, load::Work};

pub async fn run() -> anyhow::Result<()> {
    let nats = Nats::start().await;
    let stack = calls::instant_stack(&["--nats-url", &nats.url]).await;
    let far = Gateway::on(stack.gateway.database.clone(), &["--nats-url", &nats.url]).await;
    stack.device.write("file", "hello");
    let read = json!({ "workspace_id": stack.workspace_id, "path": "file" });
    let works = [
        ("agent_send_peer", calls::sends(&stack, 1).await),
        ("file_read", Work::ours(&stack.client, Some("file_read"), vec![read], &["hello"])),
    ];
    for (name, near) in works {
        let across = Work { url: format!("{}/mcp", far.url), ..near.clone() };
        let duration = Duration::from_secs(3);
        let (near, across) = (near.measure(1, duration).await?, across.measure(1, duration).await?);
        println!(
            "{name:<16} same replica  {near}\n{:<16} other replica {across}  adds {:.2?}",
            "",
            across.p50.saturating_sub(near.p50)
        );
    }

    let doomed = far.client(ACCOUNT).await;
    doomed.call("list_devices", json!({})).await;
    let start = Instant::now();
    stack.gateway.home.run(&["token", "revoke", &doomed.token]).await;
    while doomed.request("ping", json!({})).send().await?.status() != 401 {
        anyhow::ensure!(start.elapsed() < Duration::from_secs(10), "the token still works");
    }
    println!("A token was refused {:.0?} after `longarm token revoke` began", start.elapsed());
    Ok(())
}
