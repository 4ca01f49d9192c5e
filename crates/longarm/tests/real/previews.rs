//! Previews in Chromium and across replicas, and screenshots.

use base64::prelude::*;
use longarm_testkit::{
    harness::{
        ACCOUNT, Browser, Device, Gateway, Nats, PASSWORD, Stack, assert_has, code, eventually, text, with,
    },
    receiver::Receiver,
    scripted_model::ScriptedModel,
};
use serde_json::{Value, json};

use crate::{
    console::run,
    rig::{RealAgent, isolated, tool},
};

async fn sandboxed(flags: &[&str]) -> Stack {
    let gateway = Gateway::start(flags).await;
    let mut device = Device::pair(&gateway, "Home PC").await;
    device.use_sandbox();
    Stack::around(gateway, device).await
}

fn for_browser(stack: &Stack, link: &str) -> Value {
    json!({ "gateway": stack.gateway.url, "account": ACCOUNT, "password": PASSWORD, "link": link, "folder": stack.device.folder })
}

#[test]
fn a_vite_app_that_claude_code_started_opens_on_a_phone_and_reloads_on_an_edit() {
    isolated(async {
        let model = ScriptedModel::start().await;
        let stack = RealAgent::Claude.stack_with(&model, true, &[], |_| ()).await;
        let (folder, vite) = (stack.device.folder.to_str().unwrap(), tool("previews"));
        stack.device.home.run(&["device", "allow", folder, "--readable", vite.to_str().unwrap()]).await;
        stack.device.write(
            "index.html",
            r#"<!doctype html><title>Shop</title><h1></h1><script type="module" src="/main.js"></script>"#,
        );
        stack
            .device
            .write("main.js", "import './style.css'; document.querySelector('h1').textContent = 'First';");
        stack.device.write("style.css", "h1 { color: rgb(1, 2, 3) }");
        let start = json!({ "command": vite.join("node_modules/.bin/vite"), "run_in_background": true });
        let turn = stack.call("agent_send", json!({ "message": format!("[[call Bash {start} ]]") })).await;
        assert_eq!(stack.client.completed(&turn).await["sandboxed"], true);

        let open = async || stack.call("preview_open", json!({})).await["url"].as_str().map(String::from);
        run("vite.mjs", for_browser(&stack, &eventually("Vite listens", open).await)).await;
        assert_has(
            &stack.call("preview_screenshot", json!({})).await,
            json!({ "title": "Shop", "console_errors": [] }),
        );
    });
}

async fn a_hostile_page_fails_at_each_thing(flags: &[&str]) {
    let (stack, far) = (sandboxed(flags).await, Receiver::start().await);
    stack.device.write("index.html", "<!doctype html><title>Hostile</title><h1>Hostile</h1>");
    let ((_, port), (_, other)) =
        (stack.serve_web_app("127.0.0.1:0").await, stack.serve_web_app("127.0.0.1:0").await);
    let task = stack.call("shell_run", json!({ "command": "touch escaped", "unsandboxed": true })).await;
    let download = stack.call("file_read", json!({ "path": "index.html" })).await["download_url"].take();
    let more = json!({
        "approval": task["approval"]["url"], "download": download, "far": far.url(""), "other": stack.preview_link(other).await,
    });
    run("hostile.mjs", with(&for_browser(&stack, &stack.preview_link(port).await), more)).await;
    assert_eq!(stack.client.status(&task).await["status"], "needs_approval");
    assert_eq!((far.posts("/blocked").len(), far.posts("/allowed").len()), (0, 1));
}

#[test]
fn a_hostile_page_on_a_port_of_its_own_fails_at_each_thing() {
    isolated(a_hostile_page_fails_at_each_thing(&[]));
}

#[test]
fn a_hostile_page_on_a_subdomain_fails_at_each_thing() {
    isolated(a_hostile_page_fails_at_each_thing(&["--preview-domain", "previews.localhost"]));
}

#[test]
fn another_replica_serves_previews_and_downloads_and_many_open_streams_hold_up_nothing() {
    isolated(async {
        let nats = Nats::start().await;
        let stack = sandboxed(&["--nats-url", &nats.url]).await;
        let other = Gateway::on(stack.gateway.database.clone(), &["--nats-url", &nats.url]).await;
        let (large, (_, port)) = ("0123456789\n".repeat(1 << 20), stack.serve_web_app("127.0.0.1:0").await);
        stack.device.write("large", &large);
        let browser = Browser::signed_in(&other.url, ACCOUNT).await;
        let origin = browser
            .enter_preview(&stack.preview_link(port).await.replace(&stack.gateway.url, &other.url))
            .await;

        let mut streams = Vec::new();
        for _ in 0..40 {
            let mut events = browser.request("GET", &format!("{origin}/events")).send().await.unwrap();
            assert_eq!(events.chunk().await.unwrap().unwrap(), "data: first\n\n");
            streams.push(events);
        }
        assert!(browser.get(&format!("{origin}/large")).await.html == large);
        let read = json!({ "workspace_id": stack.workspace_id, "path": "large" });
        let url = text(&other.client(ACCOUNT).await.call("file_read", read).await["download_url"]);
        assert!(browser.get(&url).await.html == large);
        run(
            "socket.mjs",
            for_browser(&stack, &stack.preview_link(port).await.replace(&stack.gateway.url, &other.url)),
        )
        .await;
    });
}

/// Gives the result, and the image's width and height.
async fn screenshot(stack: &Stack, more: Value) -> (Value, [u32; 2]) {
    let arguments = with(&json!({ "workspace_id": stack.workspace_id }), more);
    let mut result = stack.client.call_whole("preview_screenshot", arguments).await;
    let image = BASE64_STANDARD
        .decode(result["content"][1]["data"].as_str().unwrap_or_else(|| panic!("{result}")))
        .unwrap();
    (
        result["structuredContent"].take(),
        [16, 20].map(|at| u32::from_be_bytes(image[at..at + 4].try_into().unwrap())),
    )
}

#[test]
fn a_screenshot_shows_the_page_with_its_errors_and_reaches_no_other_port() {
    isolated(async {
        let (stack, owners) = (sandboxed(&[]).await, Receiver::start().await);
        let page = format!(
            r#"<!doctype html><meta name="viewport" content="width=device-width"><body style="margin: 0; height: 2000px">
            <img src="/missing.png"><iframe sandbox="allow-scripts" src="/echo" hidden></iframe><script>
            document.title = localStorage.seen ?? "Fresh"; localStorage.seen = "Used"; alert("Wait"); new EventSource("/events");
            fetch("{}", {{ method: "POST", mode: "no-cors" }}).catch(() => {{}}); console.error("Out of", 3); null.cart;
            </script>"#,
            owners.url("/reached")
        );
        stack.device.write("shop.html", page);
        for access in ["ask", "full"] {
            stack.allow(access).await;
            let (_, port) = stack.serve_web_app("127.0.0.1:0").await;
            let (seen, size) = screenshot(&stack, json!({ "port": port, "path": "/shop.html" })).await;
            assert_has(&seen, json!({ "title": "Fresh", "http_status": 200, "page_height": 2000 }));
            assert_eq!((size, &seen["console_errors"][0]), ([1280, 800], &json!("Out of 3")));
            assert!(text(&seen["console_errors"][1]).contains("TypeError"), "{seen}");
            assert!(text(&seen["next"]).starts_with("The browser reaches only"), "{seen}");
            let failed = seen["failed_requests"].to_string();
            assert!(failed.contains("missing.png: HTTP 404") && failed.contains("/reached"), "{seen}");

            let (seen, size) = screenshot(
                &stack,
                json!({ "port": port, "path": format!("http://127.0.0.1:{port}/shop.html"), "width": 390, "full_page": true }),
            )
            .await;
            assert_eq!((size, &seen["title"]), ([390, 2000], &json!("Fresh")));
            for path in ["//far.test/", "file:///etc/passwd"] {
                assert_eq!(
                    code(&stack.call("preview_screenshot", json!({ "port": port, "path": path })).await),
                    "invalid_argument"
                );
            }
        }
        assert!(owners.posts("/reached").is_empty());
    });
}

#[test]
fn with_no_browser_the_error_says_what_to_install() {
    isolated(async {
        let gateway = Gateway::start(&[]).await;
        let mut device = Device::pair(&gateway, "Home PC").await;
        device.home.env.push(("PATH".into(), "/nowhere".into()));
        let stack = Stack::around(gateway, device).await;
        stack.allow("full").await;
        stack.serve_web_app("127.0.0.1:0").await;
        assert!(
            text(&stack.call("preview_screenshot", json!({})).await["error"]["message"])
                .contains("install chromium")
        );
    });
}
