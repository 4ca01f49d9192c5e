//! Notifications to a person's webhook and ntfy topic. E-mail and signatures are tried in the `real` suite.

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Gateway, PASSWORD, Stack, text, until, with},
    receiver::Receiver,
};
use serde_json::json;

async fn start() -> (Stack, Browser, Receiver) {
    let receiver = Receiver::start().await;
    let stack = Stack::without_sandbox_with(&[
        "--allow-private-host",
        &receiver.address,
        "--offline-notice-seconds",
        "1",
    ])
    .await;
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    (stack, browser, receiver)
}

#[tokio::test]
async fn a_person_hears_of_approvals_and_of_ends_that_nobody_awaited() {
    let (stack, browser, receiver) = start().await;
    let peer = stack.peer().await;
    browser.add_channel("webhook", &receiver.url("/dead"), &[]).await;
    browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    browser
        .add_channel("ntfy", &receiver.url("/topic"), &[("content", "on"), ("access_token", "tk_1")])
        .await;
    assert_eq!(stack.send(&peer, "somebody waits for this").await["status"], "completed");

    let task = stack.submit(&peer, "[[ask private-command]][[wait go]][[say private-answer]]").await;
    let asked = receiver.wait_for("/hook", "task.needs_approval", 200).await.json();
    let url = text(&stack.client.status(&task).await["approval"]["url"]);
    assert_eq!((&asked["data"]["url"], &asked["data"]["task_id"]), (&json!(url), &task["task_id"]));
    let pushed = receiver.wait_for("/topic", "private-command", 200).await.headers;
    assert_eq!(
        [&pushed["title"], &pushed["click"], &pushed["authorization"]],
        ["Needs approval", &url, "Bearer tk_1"]
    );

    // An open page is not somebody waiting.
    let mut page = browser.watch(&format!("/tasks/{}", text(&task["task_id"]))).await;
    browser.post(&url, &[("decision", "allow")]).await;
    assert!(page.shows("<p>allowed").await);
    stack.device.write("go", "");
    assert_eq!(receiver.wait_for("/hook", "task.ended", 200).await.json()["data"]["status"], "completed");
    receiver.wait_for("/topic", "private-answer", 200).await;

    let posts = receiver.posts("/hook");
    assert!(posts.len() == 2 && posts.iter().all(|post| !post.body.contains("private")), "{posts:?}");
    until("the dead webhook is tried", async || !receiver.posts("/dead").is_empty()).await;
    assert!(receiver.posts("/dead").iter().all(|post| post.json()["type"] == "task.needs_approval"));
}

#[tokio::test]
async fn a_computer_that_goes_offline_with_work_open_is_reported_even_if_the_gateway_died_too() {
    let (mut stack, browser, receiver) = start().await;
    let peer = stack.peer().await;
    browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    let task = stack.submit(&peer, "[[wait never]]").await;
    stack.client.wait_for(&task, "running").await;
    stack.take_device_offline().await;
    receiver.wait_for("/hook", "Home PC is offline with 1 unfinished task.", 200).await;
    stack.bring_device_online().await;
    receiver.wait_for("/hook", "was interrupted", 200).await;

    let task = stack.call("shell_run", json!({ "command": "true" })).await;
    receiver.wait_for("/hook", &text(&task["task_id"]), 200).await;
    stack.submit(&peer, "[[wait never]]").await;
    until("the outbox is empty", async || {
        stack.gateway.database.count("SELECT count(*) FROM outbox").await == 0
    })
    .await;
    stack.gateway.process.kill().await;
    stack.device.kill().await;
    stack.gateway.start_again().await;
    receiver.wait_for("/hook", "with 2 unfinished tasks", 200).await;
}

#[tokio::test]
async fn a_failed_send_is_shown_and_repeated_with_its_id_unless_it_is_gone() {
    let (stack, browser, receiver) = start().await;
    let peer = stack.peer().await;
    for (path, status) in [("/hook", 503), ("/gone", 410)] {
        receiver.answer(path, status);
        browser.add_channel("webhook", &receiver.url(path), &[]).await;
    }
    let test = format!(
        "/notifications/{}/test",
        browser.get("/notifications").await.between("action=\"/notifications/", "/")
    );
    browser.post(&test, &[]).await.assert_shows(503, "It answered 503");
    browser.get("/").await.assert_shows(200, "are not arriving");

    stack.submit(&peer, "[[wait go]]").await;
    stack.device.write("go", "");
    let failed = receiver.wait_for("/hook", "task.ended", 503).await;
    receiver.answer("/hook", 204);
    let sent = receiver.wait_for("/hook", "task.ended", 204).await;
    assert_eq!((&sent.headers["webhook-id"], &sent.body), (&failed.headers["webhook-id"], &failed.body));
    until("the outbox is empty", async || {
        stack.gateway.database.count("SELECT count(*) FROM outbox").await == 0
    })
    .await;
    assert_eq!(receiver.posts("/gone").len(), 1);
}

#[tokio::test]
async fn a_channel_that_is_mended_gets_what_waited_for_it() {
    let (stack, browser, receiver) = start().await;
    receiver.answer("/typo", 404);
    let page = browser.add_channel("ntfy", &receiver.url("/typo"), &[("access_token", "tk_1")]).await;
    browser.submit(&page.form("/test"), &[]).await.assert_shows(503, "That is no ntfy topic");
    stack.store("shell_run", json!({ "command": "true" })).await;
    receiver.wait_for("/typo", "waiting for your approval", 404).await;
    until("it pauses", async || {
        stack.gateway.database.count("SELECT count(*) FROM channels WHERE failures > 0").await > 0
    })
    .await;
    stack.gateway.database.execute("UPDATE channels SET busy_until = now() + interval '1 hour'").await;
    browser.get("/").await.assert_shows(200, "ntfy on 127.0.0.1</a>: notifications are not arriving");

    browser
        .submit(&page.form("/change"), &[("address", &receiver.url("/topic"))])
        .await
        .assert_shows(200, "Saved");
    let sent = receiver.wait_for("/topic", "waiting for your approval", 200).await;
    assert_eq!(sent.headers["authorization"], "Bearer tk_1");
}

#[tokio::test]
async fn a_denial_is_no_news_and_work_that_waits_for_an_offline_computer_is() {
    let (mut stack, browser, receiver) = start().await;
    browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    let task = stack.store("shell_run", json!({ "command": "true" })).await;
    let asked = receiver.wait_for("/hook", "task.needs_approval", 200).await.json();
    browser.post(&text(&asked["data"]["url"]), &[("decision", "deny")]).await;
    until("it has ended", async || stack.client.tasks(json!({})).await[0]["status"] == "failed").await;

    stack.take_device_offline().await;
    stack.store("agent_create_peer", json!({ "retry_token": "queued" })).await;
    receiver.wait_for("/hook", "Home PC is offline with 1 unfinished task.", 200).await;
    stack.bring_device_online().await;
    receiver.wait_for("/hook", "is ready for a message", 200).await;
    assert_eq!(
        receiver.posts("/hook").iter().filter(|post| post.body.contains(&text(&task["task_id"]))).count(),
        1
    );
}

#[tokio::test]
async fn addresses_that_cannot_be_used_are_refused_by_name() {
    let (gateway, receiver) = (Gateway::start(&[]).await, Receiver::start().await);
    let browser = Browser::signed_in(&gateway.url, ACCOUNT).await;
    let by_name = format!("https://{}/hook", receiver.address.replace("127.0.0.1", "localhost"));
    for (kind, address, mend) in [
        ("webhook", &*receiver.url("/hook"), "--allow-private-host"),
        ("webhook", "no address", "Give a whole URL"),
        ("ntfy", by_name.trim_end_matches("hook"), "Add the topic"),
        ("email", "someone@example.invalid", "--smtp-url"),
    ] {
        browser.add_channel(kind, address, &[]).await.assert_shows(400, mend);
    }
    // Only connecting shows where a name leads.
    let channel =
        browser.add_channel("webhook", &by_name, &[]).await.between("action=\"/notifications/", "/");
    browser
        .post(&format!("/notifications/{channel}/test"), &[])
        .await
        .assert_shows(503, "not a public address");

    let refusal = gateway
        .home
        .refusal(&["serve", "--mail-from", "a@example.invalid", "--smtp-url", "http://me:hush@host"])
        .await;
    assert!(refusal.contains("smtps://") && !refusal.contains("hush"), "{refusal}");
}

#[tokio::test]
async fn a_reset_deletes_the_channels_that_the_old_password_could_have_added() {
    let (stack, thief, receiver) = start().await;
    let peer = stack.peer().await;
    thief.add_channel("webhook", &receiver.url("/thief"), &[("content", "on")]).await;
    let reset =
        stack.gateway.home.try_run(&["account", "reset", ACCOUNT, "--password-stdin"], PASSWORD).await;
    assert!(reset.stderr.contains("notification channels"), "{}", reset.stderr);

    let owner = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    assert!(!owner.add_channel("webhook", &receiver.url("/owner"), &[]).await.html.contains("/thief"));
    let ask = with(&peer, json!({ "message": "[[ask make]]" }));
    stack.gateway.client(ACCOUNT).await.call("agent_send_peer", ask).await;
    receiver.wait_for("/owner", "task.needs_approval", 200).await;
    assert!(receiver.posts("/thief").is_empty());
}
