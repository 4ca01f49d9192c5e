//! The size of what a caller sends.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use futures_util::{
    future::{join_all, try_join},
    stream,
};
use longarm_testkit::harness::{json_answer, until, with};
use reqwest::Body;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    MB,
    rig::{QUICK, Rig, TURN, WORK, completed, refused},
    up_to,
};

const BODY: usize = 8 * MB;
const MESSAGE: usize = 4 * MB;
const VALUES: usize = 100_000;

fn call(tool: &str, arguments: Value) -> String {
    let params = json!({ "name": tool, "arguments": arguments });
    json!({ "jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params }).to_string()
}

/// `end`, after as many spaces as make it `size` bytes.
fn padded(size: usize, end: &str) -> String {
    " ".repeat(size - end.len()) + end
}

/// The HTTP status, and the tool's result or else the whole answer.
async fn post(rig: &Rig, body: impl Into<Body>) -> (u16, Value) {
    let (status, answer) = json_answer(rig.client.request("", Value::Null).body(body)).await;
    (status, answer.pointer("/result/structuredContent").unwrap_or(&answer).clone())
}

pub async fn body(rig: &mut Rig) -> Result<()> {
    let turn = call("agent_send_peer", with(&rig.peer, json!({ "message": TURN })));
    for size in up_to(BODY) {
        rig.restart().await;
        completed(&rig.timed(&format!("{size} bytes"), WORK, post(rig, padded(size, &turn))).await?.1)?;
    }
    let unannounced = |size| Body::wrap_stream(stream::iter([Ok::<_, Infallible>(padded(size, &turn))]));
    for (what, body) in [
        ("one byte more is refused", padded(BODY + 1, &turn).into()),
        ("so it is with no length declared", unannounced(BODY + 1)),
        ("so is ten times the limit", unannounced(10 * BODY)),
    ] {
        rig.restart().await;
        let (status, error) = rig.timed(what, QUICK, post(rig, body)).await?;
        ensure!(status == 413, "{status}: {error}");
        refused(&error, "too_large", &BODY.to_string())?;
    }
    rig.has_run(3).await
}

/// A parsed value costs far more than the two bytes that it can be sent in.
pub async fn dense_body(rig: &mut Rig) -> Result<()> {
    let terms = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
    let sum =
        |arguments| call("mcp_call_tool", json!({ "server": "none", "tool": "sum", "arguments": arguments }));
    let plain = |count| sum(json!({ "terms": [] })).replace("[]", &terms(count));
    // The rest of the call has a few values too.
    for count in up_to(VALUES - 20) {
        rig.restart().await;
        let (_, task) = rig.timed(&format!("{count} numbers"), WORK, post(rig, plain(count))).await?;
        // There is no such server, which only a call that reached the device can be told.
        ensure!(task["status"] == "failed" && task["error"]["code"] == "not_found", "{task}");
    }
    for (what, body) in [
        (format!("{VALUES} are refused"), plain(VALUES)),
        ("so are 8 MB of them".into(), plain(BODY / 2 - 200)),
        (
            "so are 4 MB of them, as JSON inside a string".into(),
            sum(json!(format!(r#"{{"terms":{}}}"#, terms(MESSAGE / 2 - 200)))),
        ),
    ] {
        rig.restart().await;
        let (_, answer) = rig.timed(&what, QUICK, post(rig, body)).await?;
        refused(answer.get("error").unwrap_or(&answer), "too_large", &VALUES.to_string())?;
    }
    Ok(())
}

/// One account's calls may hold 128 MB, which is 31 of the largest messages and what goes with them.
pub async fn calls_under_way(rig: &mut Rig) -> Result<()> {
    for calls in [3, 31] {
        rig.restart().await;
        let (rig, gate) = (&*rig, format!("go-{calls}"));
        let body = |number| {
            let turn =
                json!({ "message": padded(MESSAGE, TURN), "retry_token": format!("{number} of {calls}") });
            call("agent_send_peer", with(&rig.peer, turn))
        };
        let (bodies, next): (Vec<_>, _) = ((0..calls).map(body).collect(), body(calls));
        rig.submit(&rig.peer, &format!("[[wait {gate}]]")).await;
        let meanwhile = async {
            let open = "SELECT count(*) FROM tasks WHERE finished_at IS NULL";
            until("all are stored", async || rig.gateway.database.count(open).await == calls + 1).await;
            if calls == 31 {
                let (_, error) = timeout(QUICK, post(rig, next)).await?;
                refused(&error, "rate_limited", &(128 * MB).to_string())?;
            }
            rig.device.write(&gate, "");
            anyhow::Ok(())
        };
        let all = async { Ok(join_all(bodies.into_iter().map(|body| post(rig, body))).await) };
        let what = format!(
            "{calls} messages of 4 MB at once{}",
            if calls == 31 { ", and one more is refused" } else { "" }
        );
        let (answers, ()) = rig.timed(&what, WORK, try_join(all, meanwhile)).await??;
        answers.iter().try_for_each(|(_, task)| completed(task))?;
    }
    rig.has_run(3 + 31).await
}

pub async fn message(rig: &mut Rig) -> Result<()> {
    let message = |size| json!({ "message": padded(size, TURN) });
    for size in up_to(MESSAGE) {
        rig.restart().await;
        completed(&rig.timed(&format!("{size} bytes"), WORK, rig.turn(message(size))).await?)?;
    }
    rig.restart().await;
    let result = rig.timed("one byte more is refused", QUICK, rig.turn(message(MESSAGE + 1))).await?;
    refused(&result["error"], "too_large", &MESSAGE.to_string())?;
    rig.has_run(3).await
}

pub async fn file_content(rig: &mut Rig) -> Result<()> {
    let write = |size| json!({ "path": "file", "content": padded(size, "end") });
    let holds = |rig: &Rig, size| rig.device.lines("file") == [padded(size, "end")];
    for size in up_to(MESSAGE) {
        rig.restart().await;
        completed(
            &rig.timed(&format!("{size} bytes"), WORK, rig.in_workspace("file_write", write(size))).await?,
        )?;
        ensure!(holds(rig, size), "the file is not what was sent");
    }
    let edit = json!({ "path": "file", "old_text": "end", "new_text": padded(MESSAGE + 1, "") });
    for (tool, arguments) in [("file_write", write(MESSAGE + 1)), ("file_edit", edit)] {
        rig.restart().await;
        let what = format!("one byte more is refused by {tool}");
        let result = rig.timed(&what, QUICK, rig.in_workspace(tool, arguments)).await?;
        refused(&result["error"], "too_large", &MESSAGE.to_string())?;
    }
    ensure!(holds(rig, MESSAGE), "a refused call changed the file");
    Ok(())
}
