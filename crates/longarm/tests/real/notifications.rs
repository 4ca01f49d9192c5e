//! Notifications at other people's receivers.

use std::process::Stdio;

use longarm_testkit::{
    harness::{
        ACCOUNT, Browser, Gateway, Home, Nats, Stack, assert_has, eventually, free_port, text, until, with,
    },
    receiver::Receiver,
};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::{
    console::{keys_to, run},
    rig::{isolated, make_certificate, tool},
};

/// An SMTP server, with the login `longarm:p@ss`.
struct Mailpit {
    smtp: String,
    api: String,
    folder: Home,
}

impl Mailpit {
    fn new() -> Self {
        let [smtp, api] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        Self { smtp, api, folder: Home::default() }
    }

    fn start(&self, flags: &[&str]) -> Child {
        Command::new(tool("mailpit/bin/mailpit"))
            .args([
                "--smtp",
                &self.smtp,
                "--listen",
                &self.api,
                "--smtp-disable-rdns",
                "--disable-version-check",
            ])
            .args(flags)
            .envs([("MP_SMTP_AUTH", "longarm:p@ss".as_ref()), ("TMPDIR", self.folder.path())])
            .current_dir(self.folder.path())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }

    async fn get(&self, path: &str) -> Value {
        let url = format!("http://{}/api/v1/{path}", self.api);
        eventually(&url, async || reqwest::get(&url).await.ok()?.json().await.ok()).await
    }
}

#[test]
fn mail_goes_over_tls_and_only_to_a_trusted_server() {
    isolated(async {
        for (scheme, query, flag) in
            [("smtps", "", "--smtp-require-tls"), ("smtp", "?tls=required", "--smtp-require-starttls")]
        {
            let mailpit = Mailpit::new();
            make_certificate(mailpit.folder.path(), "IP:127.0.0.1");
            let _server =
                mailpit.start(&["--smtp-tls-cert", "certificate.pem", "--smtp-tls-key", "key.pem", flag]);
            mailpit.get("info").await;
            let url = format!("{scheme}://longarm:p%40ss@{}{query}", mailpit.smtp);
            let mut gateway =
                Gateway::start(&["--smtp-url", &url, "--mail-from", "gateway@example.test"]).await;
            let browser = Browser::signed_in(&gateway.url, ACCOUNT).await;
            let test = browser.add_channel("email", "person@example.test", &[]).await.form("/test");
            browser.submit(&test, &[]).await.assert_shows(503, "check the host, port and scheme");

            let authority = mailpit.folder.path().join("authority.pem");
            gateway.home.env.push(("SSL_CERT_FILE".into(), authority.display().to_string()));
            gateway.crash().await;
            browser.submit(&test, &[]).await.assert_shows(200, "the test was sent");
            let received = text(&mailpit.get("message/latest/headers").await["Received"][0]);
            assert!(received.starts_with("from example.test "), "{received}");
        }
    });
}

#[test]
fn ntfy_takes_a_notification_with_its_token_alone() {
    isolated(async {
        let (folder, address, token) =
            (Home::default(), format!("127.0.0.1:{}", free_port()), format!("tk_{:029}", 1));
        // A user needs a password, which nobody uses here.
        let user = format!("owner:$2a$10${}:admin", "a".repeat(53));
        let _ntfy = Command::new(tool("ntfy/bin/ntfy"))
            .args([
                "serve",
                "--listen-http",
                &address,
                "--auth-file",
                "users.db",
                "--auth-default-access",
                "deny-all",
            ])
            .args(["--auth-users", &user, "--auth-tokens", &format!("owner:{token}")])
            .current_dir(folder.path())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let stack = Stack::without_sandbox_with(&["--allow-private-host", &address]).await;
        let (browser, topic) =
            (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, format!("http://{address}/work"));
        until("ntfy is up", async || reqwest::get(&topic).await.is_ok()).await;
        let page = browser.add_channel("ntfy", &topic, &[("content", "on")]).await;
        browser.submit(&page.form("/test"), &[]).await.assert_shows(503, "did not take the access token");
        browser.submit(&page.form("/change"), &[("address", &topic), ("access_token", &token)]).await;

        let task = stack.store("shell_run", json!({ "command": "echo Grüße" })).await;
        let url = &stack.client.wait_for(&task, "needs_approval").await["approval"]["url"];
        let poll = || reqwest::Client::new().get(format!("{topic}/json?poll=1")).bearer_auth(&token).send();
        let message: Value = eventually("it is there", async || poll().await.ok()?.json().await.ok()).await;
        assert_has(&message, json!({ "title": "Needs approval", "click": url, "priority": 4 }));
        assert!(text(&message["message"]).contains("echo Grüße"), "{message}");
    });
}

#[test]
fn a_push_is_decrypted_by_a_mock_service_and_shown_by_chromium() {
    isolated(async {
        let port = free_port();
        let stack =
            Stack::without_sandbox_with(&["--allow-private-host", &format!("127.0.0.1:{port}")]).await;
        run("push.mjs", with(&keys_to(&stack), json!({ "port": port }))).await;
    });
}

#[test]
fn notifications_outlive_a_killed_gateway_and_their_signatures_verify() {
    isolated(async {
        let (receiver, mailpit) = (Receiver::start().await, Mailpit::new());
        let smtp_url = format!("smtp://longarm:p%40ss@{}", mailpit.smtp);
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
        let _server = mailpit.start(&["--smtp-auth-allow-insecure"]);
        stack.gateway.start_again().await;

        let (id, mail) = (text(&task["task_id"]), mailpit.get("message/latest").await);
        assert_eq!(mail["To"][0]["Address"], "person@example.test");
        assert_eq!(mail["Subject"], "Completed: scripted on Home PC has finished.");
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
