//! How many tasks, agents and calls there may be at once.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use longarm_testkit::harness::{until, with};
use serde_json::{Value, json};

use super::rig::{QUICK, Rig, TURN, WORK, completed, is_over_rate, refused};
use crate::processes;

const LIVE_AGENTS: usize = 8;
const CALL_RATE: usize = 200;

pub async fn open_tasks(rig: &mut Rig) -> Result<()> {
    for tasks in [100, 1000] {
        rig.restart().await;
        rig.go_offline().await;
        let file = format!("order-{tasks}");
        let turn = |number: usize| json!({ "message": format!("[[append {file} {number}]]") });
        let queue = async {
            let mut last = Value::Null;
            for number in 0..tasks {
                last = rig.turn(turn(number)).await;
                ensure!(last["status"] == "queued", "{last}");
            }
            Ok(last)
        };
        let last = rig.timed(&format!("{tasks} tasks for an offline device"), WORK, queue).await??;
        if tasks == 1000 {
            let result = rig.timed("  one more is refused", QUICK, rig.turn(turn(tasks))).await?;
            refused(&result["error"], "rate_limited", "1000 unfinished tasks")?;
        }
        rig.stack.device.start();
        let drain = until("the last has run", async || {
            rig.paced("task_status", json!({ "task_id": last["task_id"] })).await["status"] == "completed"
        });
        rig.timed("  run once each and in order, by a daemon that starts", WORK, drain).await?;
        rig.has_run(0).await?;
        let in_order: Vec<_> = (0..tasks).map(|number| number.to_string()).collect();
        ensure!(rig.device.lines(&file) == in_order, "they did not run once each and in order");
    }
    Ok(())
}

pub async fn live_agents(rig: &mut Rig) -> Result<()> {
    let daemon = rig.stack.device.daemon().id();
    let rig = &*rig;
    let alive =
        || processes::trees(&[daemon]).iter().filter(|process| process.name == "scripted-agent").count();
    let send = async |peer: &Value, message: &str, seconds: u8| {
        rig.paced("agent_send_peer", with(peer, json!({ "message": message, "wait_seconds": seconds }))).await
    };
    let mut peers = Vec::new();
    for count in [LIVE_AGENTS, 10 * LIVE_AGENTS] {
        let create = async {
            for _ in 0..count {
                let task = rig.in_workspace("agent_send", json!({ "message": "first words" })).await;
                completed(&task)?;
                ensure!(alive() <= LIVE_AGENTS, "{} agents are alive", alive());
                peers.push(with(&rig.peer, json!({ "peer_id": task["peer_id"] })));
            }
            Ok(())
        };
        rig.timed(&format!("{count} peers, with at most 8 alive"), WORK, create).await??;
    }
    let woken =
        rig.timed("the longest idle wakes with its history", WORK, send(&peers[0], "[[recall]]", 25)).await?;
    ensure!(woken["output"] == "first words", "{woken}");

    for peer in &peers[..LIVE_AGENTS] {
        send(peer, "[[append busy x]][[wait go]]", 0).await;
    }
    until("every slot is busy", async || rig.device.lines("busy").len() == LIVE_AGENTS).await;
    let ninth =
        rig.timed("with 8 busy, a turn stays queued", 2 * QUICK, send(&peers[LIVE_AGENTS], TURN, 1)).await?;
    ensure!(ninth["status"] == "queued" && alive() == LIVE_AGENTS, "{} are alive: {ninth}", alive());
    rig.device.write("go", "");
    completed(&rig.timed("  and runs when a slot is free", WORK, rig.client.finish(&ninth)).await?)?;
    rig.has_run(1).await
}

pub async fn call_rate(rig: &mut Rig) -> Result<()> {
    rig.gateway.add_account("other").await;
    let (other, mut taken) = (rig.gateway.client("other").await, 0);
    for calls in [CALL_RATE / 10, CALL_RATE, 3 * CALL_RATE] {
        rig.restart().await;
        // The allowance fills up again.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let burst = join_all((0..calls).map(|number| {
            let turn =
                json!({ "message": TURN, "retry_token": format!("{number} of {calls}"), "wait_seconds": 0 });
            rig.client.call("agent_send_peer", with(&rig.peer, turn))
        }));
        let start = Instant::now();
        let both = async { tokio::join!(burst, other.call("list_devices", json!({}))) };
        let (results, others) = rig.timed(&format!("{calls} calls at once"), 2 * QUICK, both).await?;
        let most = (CALL_RATE as f64 * (1.0 + start.elapsed().as_secs_f64())) as usize;
        let stored = results.iter().filter(|result| result["task_id"].is_string()).count();
        let over = results.iter().filter(|result| is_over_rate(result)).count();
        ensure!(stored + over == calls, "{stored} were stored and {over} refused for their rate");
        ensure!((calls.min(CALL_RATE)..=most).contains(&stored), "{stored} were stored");
        ensure!((over > 0) == (calls > CALL_RATE), "{over} were refused");
        ensure!(others["devices"].is_array(), "another account got {others}");
        taken += stored;
        rig.has_run(taken).await?;
    }
    Ok(())
}
