//! The console and the task card in real browsers.

use longarm_testkit::{
    gitea::Gitea,
    harness::{
        ACCOUNT, Database, Gateway, PASSWORD, PATIENCE, Stack, assert_has, binary, free_port, text, with,
    },
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::rig::{desk::Desk, isolated, tool};

/// Runs a script of `console/`, which finds `input` as JSON in its first argument.
pub async fn run(script: &str, input: Value) {
    let script = format!("{}/tests/real/console/{script}", env!("CARGO_MANIFEST_DIR"));
    let node = Command::new("node").arg(script).arg(input.to_string()).status();
    assert!(tokio::time::timeout(3 * PATIENCE, node).await.expect("the script ends").unwrap().success());
}

/// What a script needs to sign in, and to call tools as an app.
pub fn keys_to(stack: &Stack) -> Value {
    json!({
        "gateway": stack.gateway.url, "account": ACCOUNT, "password": PASSWORD, "token": stack.client.token,
        "workspace_id": stack.workspace_id, "folder": stack.device.folder,
    })
}

async fn journey(name: &str, width: u32, height: u32, scheme: &str) {
    let gateway = Gateway::on(Database::create().await, &[]).await;
    let link = gateway.home.run(&["account", "add", ACCOUNT]).await;
    let input = json!({
        "name": name, "viewport": { "width": width, "height": height }, "scheme": scheme,
        "gateway": gateway.url, "link": link, "longarm": binary("longarm"), "agent": binary("scripted-agent"),
    });
    run("journey.mjs", input).await;
}

#[test]
fn from_first_sign_in_to_a_revoked_app_on_a_phone() {
    isolated(journey("phone", 375, 780, "dark"));
}

#[test]
fn from_first_sign_in_to_a_revoked_app_on_a_desktop() {
    isolated(journey("desktop", 900, 980, "light"));
}

#[test]
fn the_card_follows_a_task_through_the_reference_host_bridge() {
    isolated(async {
        let stack = Stack::start().await;
        run("card.mjs", with(&keys_to(&stack), json!({ "peer": stack.peer().await }))).await;
    });
}

async fn taps(latency: u32) {
    let stack = Stack::without_sandbox().await;
    run("taps.mjs", with(&keys_to(&stack), json!({ "latency": latency }))).await;
}

#[test]
fn a_second_tap_does_no_harm() {
    isolated(taps(0));
}

#[test]
fn a_second_tap_does_no_harm_on_a_slow_link() {
    isolated(taps(400));
}

#[test]
fn a_whole_job_is_done_on_a_phone_without_a_chat() {
    isolated(async {
        let (desk, gitea) =
            tokio::join!(Desk::new(), async { Gitea::start(&tool("forges/bin/gitea")).await });
        desk.owner("git init -q; mkdir billing; printf 'def add_vat(cents, rate):\\n    return int(cents * (1 + rate))\\n' >billing/vat.py");
        desk.owner("git add .; git commit -qm first");
        desk.publish_to(&gitea, "shop").await;
        run("job.mjs", keys_to(&desk.stack)).await;

        assert_has(
            &gitea.pull_request("shop", 1).await,
            json!({ "title": "Round invoice totals", "merged": true }),
        );
        desk.owner("git pull -q");
        assert_eq!(desk.owner("git ls-files").trim(), "billing/vat.py");
        assert!(desk.owner("cat billing/vat.py").contains("round("));
    });
}

async fn main_pages(engine: &str) {
    let stack = Stack::without_sandbox().await;
    let earlier = text(&stack.send(&stack.peer().await, "Yesterday's walrus").await["task_id"]);
    run(
        "engines.mjs",
        with(&keys_to(&stack), json!({ "engine": engine, "port": free_port(), "earlier": earlier })),
    )
    .await;
}

#[test]
fn the_main_pages_work_in_firefox() {
    isolated(main_pages("firefox"));
}

#[test]
fn the_main_pages_work_in_webkit() {
    isolated(main_pages("webkit"));
}
