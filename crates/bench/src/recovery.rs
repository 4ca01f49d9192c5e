//! How soon service is back after a fault, and how quickly a call is refused during one.

use std::time::{Duration, Instant};

use anyhow::ensure;
use longarm_testkit::{
    harness::{ACCOUNT, Database, Device, Gateway, Stack},
    proxy::Proxy,
};
use serde_json::json;

pub async fn run() -> anyhow::Result<()> {
    let (database, database_link) = Database::create().await.behind_proxy().await;
    let gateway = Gateway::on(database, &[]).await;
    gateway.add_account(ACCOUNT).await;
    let link = Proxy::to(&gateway.url).await;
    let device = Device::pair_through(&link.url, &gateway, ACCOUNT, "Bench").await;
    let mut stack = Stack::around(gateway, device).await;
    let peer = stack.peer().await;
    let turn = async |stack: &Stack| {
        let (start, task) = (Instant::now(), stack.submit(&peer, "hello").await);
        ensure!(stack.client.finish(&task).await["status"] == "completed", "the turn did not complete");
        Ok(start.elapsed())
    };

    let mut slowest = Duration::ZERO;
    for _ in 0..5 {
        stack.gateway.process.kill().await;
        // Long enough for the daemon to reach its longest pause between tries.
        tokio::time::sleep(Duration::from_secs(3)).await;
        stack.gateway.start_again().await;
        slowest = slowest.max(turn(&stack).await?);
    }
    println!("After a gateway's return a turn completed within {slowest:.2?} (the slowest of 5)");

    link.leave_half_open();
    println!("After its link went half-open a turn completed in {:.1?}", turn(&stack).await?);

    drop(database_link);
    let mut slowest = Duration::ZERO;
    for _ in 0..16 {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let (start, call) =
            (Instant::now(), stack.client.request("tools/call", json!({ "name": "list_devices" })));
        let answer = call.send().await?.text().await?;
        ensure!(answer.contains(r#""unavailable""#), "{answer}");
        slowest = slowest.max(start.elapsed());
    }
    println!("With PostgreSQL unreachable, calls got `unavailable` within {slowest:.1?}");
    Ok(())
}
