//! The console and the task card in Chromium, and notifications at other people's receivers.

use std::process::Stdio;

use longarm_testkit::{
    harness::{
        ACCOUNT, Browser, Database, Gateway, Home, Nats, PATIENCE, Stack, binary, eventually, free_port,
        text, until, with,
    },
    receiver::Receiver,
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::rig::{isolated, tool};

/// Runs a script of `console/`, which finds `input` as JSON in its first argument.
pub async fn run(script: &str, input: Value) {
    let script = format!("{}/tests/real/console/{script}", env!("CARGO_MANIFEST_DIR"));
    let node = Command::new("node").arg(script).arg(input.to_string()).status();
    assert!(tokio::time::timeout(3 * PATIENCE, node).await.expect("the script ends").unwrap().success());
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
        let (client, peer) = (&stack.client, stack.peer().await);
        let input = json!({ "gateway": stack.gateway.url, "token": client.token, "peer": peer, "folder": stack.device.folder });
        run("card.mjs", input).await;
    });
}

#[test]
fn notifications_outlive_a_killed_gateway_and_their_signatures_verify() {
    isolated(async {
        let (receiver, smtp, api) = (Receiver::start().await, free_port(), free_port());
        let (smtp, api) = (format!("127.0.0.1:{smtp}"), format!("127.0.0.1:{api}"));
        let smtp_url = format!("smtp://longarm:p%40ss@{smtp}");
        let flags = [
            "--allow-private-host",
            &receiver.address,
            "--smtp-url",
            &smtp_url,
            "--mail-from",
            "Longarm <gateway@example.test>",
        ];
        let mut stack = Stack::with_flags(&flags).await;
        let (browser, peer) = (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, stack.peer().await);
        let secret = browser.add_channel("webhook", &receiver.url("/hook"), &[]).await.copyable();
        browser.add_channel("email", "person@example.test", &[]).await.assert_shows(200, "Added");
        let delivery = json!({ "mode": "webhook", "url": receiver.url("/chat"), "secret": secret });
        stack.client.rpc("events/subscribe", json!({ "name": "task.ended", "delivery": delivery })).await;

        // Nothing can be delivered until the gateway that stored the events is dead.
        receiver.answer("/hook", 503);
        receiver.answer("/chat", 503);
        let task = stack.submit(&peer, "[[wait go]][[say private]]").await;
        stack.device.write("go", "");
        receiver.wait_for("/hook", "task.ended", 503).await;
        stack.gateway.process.kill().await;
        receiver.answer("/hook", 200);
        receiver.answer("/chat", 200);
        let folder = Home::default();
        let _mailpit = Command::new(tool("mailpit/bin/mailpit"))
            .args([
                "--smtp",
                &smtp,
                "--listen",
                &api,
                "--smtp-auth-allow-insecure",
                "--smtp-disable-rdns",
                "--disable-version-check",
            ])
            .envs([("MP_SMTP_AUTH", "longarm:p@ss".as_ref()), ("TMPDIR", folder.path())])
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        stack.gateway.start_again().await;

        let (id, latest) = (text(&task["task_id"]), format!("http://{api}/api/v1/message/latest"));
        let mail: Value =
            eventually("the mail arrives", async || reqwest::get(&latest).await.ok()?.json().await.ok())
                .await;
        assert_eq!(mail["To"][0]["Address"], "person@example.test");
        assert_eq!(mail["Subject"], "Task completed: scripted on Home PC has finished.");
        let body = text(&mail["Text"]);
        assert!(
            body.contains(&format!("{}/tasks/{id}", stack.gateway.url)) && !body.contains("private"),
            "{body}"
        );

        receiver.wait_for("/hook", &id, 200).await;
        receiver.wait_for("/chat", &id, 200).await;
        let posts = [receiver.posts("/hook"), receiver.posts("/chat")].concat();
        run("signatures.mjs", json!({ "secret": secret, "posts": posts })).await;
    });
}

#[test]
fn replicas_send_each_notification_once_and_feed_each_others_pages() {
    isolated(async {
        let (receiver, nats) = (Receiver::start().await, Nats::start().await);
        let flags = ["--nats-url", &nats.url, "--allow-private-host", &receiver.address];
        let stack = Stack::with_flags(&flags).await;
        let other = Gateway::on(stack.gateway.database.clone(), &flags).await;
        let (browser, peer) = (Browser::signed_in(&other.url, ACCOUNT).await, stack.peer().await);
        browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;

        // The replica that records this end does not know that a call waits for it on the other.
        let message = with(&peer, json!({ "message": "[[sleep 200]]", "wait_seconds": 50 }));
        assert_eq!(other.client(ACCOUNT).await.call("agent_send_peer", message).await["status"], "completed");

        let mut page = browser.watch(&format!("/peers/{}", text(&peer["peer_id"]))).await;
        let mut unawaited = Vec::new();
        for turn in 0..5 {
            let task = stack.submit(&peer, &format!("[[wait go]][[say *turn {turn}*]]")).await;
            unawaited.push(text(&task["task_id"]));
        }
        stack.device.write("go", "");
        assert!(page.shows("<em>turn 4</em>").await);
        receiver.wait_for("/hook", &unawaited[4], 200).await;
        until("the outbox is empty", async || other.database.count("SELECT count(*) FROM outbox").await == 0)
            .await;
        let told = receiver.posts("/hook").into_iter().map(|post| text(&post.json()["data"]["task_id"]));
        let mut told = Vec::from_iter(told);
        told.sort();
        assert_eq!(told, unawaited);
    });
}
