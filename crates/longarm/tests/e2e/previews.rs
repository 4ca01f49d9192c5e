//! Previews, as a browser without scripts meets them. `real/previews.rs` has Chromium.
#![cfg(target_os = "linux")]

use futures_util::{SinkExt, StreamExt};
use longarm_testkit::harness::{
    ACCOUNT, Browser, Page, Stack, assert_has, code, eventually, free_port, until,
};
use serde_json::{Value, json};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, protocol::Role},
};

struct Scene {
    stack: Stack,
    browser: Browser,
    task: Value,
    port: u64,
    link: String,
}

impl Scene {
    async fn new(flags: &[&str]) -> Self {
        let stack = Stack::with_flags(flags).await;
        stack.stop_asking().await;
        stack.device.write("index.html", "<h1>The shop</h1>");
        let (task, port) = stack.serve_web_app("127.0.0.1:0").await;
        let (browser, link) =
            (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, stack.preview_link(port).await);
        Self { stack, browser, task, port, link }
    }
}

async fn socket(browser: &Browser, origin: &str) -> WebSocketStream<reqwest::Upgraded> {
    let handshake = [
        ("connection", "Upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", "c2l4dGVlbiBieXRlcyBsb25n"),
        ("origin", origin),
    ];
    let request = browser.request("GET", &format!("{origin}/socket"));
    let response = handshake
        .into_iter()
        .fold(request, |request, (name, value)| request.header(name, value))
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 101);
    WebSocketStream::from_raw_socket(response.upgrade().await.unwrap(), Role::Client, None).await
}

#[tokio::test]
async fn the_owner_agrees_once_and_gets_pages_events_and_sockets_until_signed_out() {
    let Scene { stack, browser, port, link, .. } = Scene::new(&[]).await;
    assert_has(&stack.call("preview_open", json!({})).await, json!({ "url": link, "port": port }));
    browser.get(&link).await.assert_shows(200, "cannot stop the page from navigating away");
    let origin = browser.enter_preview(&link).await;
    assert_ne!(origin, stack.gateway.url);
    browser.get(&origin).await.assert_shows(200, "<h1>The shop</h1>");
    assert_eq!(browser.get(&format!("{origin}/sign-in")).await.status, 404);
    assert!(browser.get(&link).await.location().as_str().starts_with(&origin));

    let body = "é".repeat(3 << 20);
    let request =
        browser.request("PUT", &format!("{origin}/echo")).header("origin", &origin).body(body.clone());
    let echo: Value =
        request.header("x-forwarded-host", "far.test").send().await.unwrap().json().await.unwrap();
    assert!(echo["method"] == "PUT" && echo["body"] == body);
    let own = format!("localhost:{port}");
    let expected =
        json!({ "host": own, "origin": format!("http://{own}"), "cookie": null, "x-forwarded-host": null });
    assert_has(&echo["headers"], expected);

    let mut events = browser.request("GET", &format!("{origin}/events")).send().await.unwrap();
    assert_eq!(events.chunk().await.unwrap().unwrap(), "data: first\n\n");
    let mut socket = socket(&browser, &origin).await;
    socket.send(Message::text("ping")).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), Message::text("ping"));

    browser.post("/sign-out", &[]).await;
    assert!(browser.get(&origin).await.html.contains("password"));
    assert!(!matches!(socket.next().await, Some(Ok(_))));
    assert_eq!(events.chunk().await.unwrap(), None);
}

#[tokio::test]
async fn nobody_else_gets_in() {
    let Scene { stack, browser, link, .. } = Scene::new(&[]).await;
    let entrance = browser.post(&link, &[]).await.location();
    assert_eq!(browser.get(entrance.as_str()).await.status, 303);
    let origin = entrance.origin().ascii_serialization();

    stack.gateway.add_account("other").await;
    let (other, stranger) =
        (Browser::signed_in(&stack.gateway.url, "other").await, Browser::new(&stack.gateway.url));
    for page in [other.get(&link).await, other.post(&link, &[]).await, other.get(&origin).await] {
        page.assert_shows(404, "There is nothing at this address");
    }
    assert_eq!(other.post(&format!("{link}/hosts"), &[("host", "a.test")]).await.status, 404);
    assert_eq!(stranger.get(&origin).await.url.path(), "/sign-in");
    assert_eq!(stranger.post(&format!("{origin}/echo"), &[]).await.status, 403);
    stranger.get(entrance.as_str()).await.assert_shows(403, "was used");
    let arguments = json!({ "workspace_id": stack.workspace_id });
    assert_eq!(
        code(&stack.gateway.client_with("other", "shell").await.call("preview_open", arguments).await),
        "not_found"
    );

    for (name, value) in
        [("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site"), ("service-worker", "script")]
    {
        assert_eq!(Page::of(browser.request("GET", &origin).header(name, value)).await.status, 403, "{name}");
    }
}

#[tokio::test]
async fn a_server_cannot_set_what_outlasts_its_page() {
    let Scene { browser, port, link, stack: _stack, .. } = Scene::new(&[]).await;
    let origin = browser.enter_preview(&link).await;
    let location = format!("http://localhost:{port}/next?a=1");
    let sent = [
        ("set-cookie", "longarm_session=planted"),
        ("set-cookie", "cart=3; Domain=localhost"),
        ("clear-site-data", "\"cookies\""),
        ("cache-control", "public, max-age=9999"),
        ("content-security-policy", "img-src 'none'; Report-URI https://far.test"),
        ("reporting-endpoints", "default=\"https://far.test\""),
        ("access-control-allow-origin", "*"),
        ("location", &location),
    ];
    let headers = Page::of(browser.request("GET", &format!("{origin}/headers")).query(&sent)).await.headers;
    let all = |name| Vec::from_iter(headers.get_all(name).iter().map(|value| value.to_str().unwrap()));
    assert_eq!(all("set-cookie"), ["cart=3"]);
    assert_eq!(all("location"), [format!("{origin}/next?a=1")]);
    assert_eq!(all("cache-control"), ["private, no-cache"]);
    assert_eq!(all("content-security-policy")[0], "img-src 'none'");
    assert!(all("content-security-policy")[1].starts_with("default-src 'self'"));
    assert!(
        ["clear-site-data", "reporting-endpoints", "access-control-allow-origin"]
            .map(all)
            .concat()
            .is_empty()
    );
    browser.get(&format!("{origin}/echo")).await.assert_shows(200, r#""cookie":"cart=3""#);
}

#[tokio::test]
async fn a_blocked_host_is_named_and_can_be_allowed_for_the_project() {
    let Scene { stack, browser, link, .. } = Scene::new(&[]).await;
    let origin = browser.enter_preview(&link).await;
    for url in
        ["https://fonts.test/a.css", "inline", "https://a;b.test/", &format!("{}/tasks", stack.gateway.url)]
    {
        let report = browser.request("POST", &format!("{origin}/.longarm/blocked"));
        assert_eq!(Page::of(report.json(&json!({ "csp-report": { "blocked-uri": url } }))).await.status, 204);
    }
    assert_eq!(stack.call("preview_open", json!({})).await["blocked_hosts"], json!(["fonts.test"]));
    browser.get(&link).await.assert_shows(200, "Allow fonts.test");
    let hosts = format!("{link}/hosts");
    browser
        .post(&hosts, &[("host", "a.test; script-src *")])
        .await
        .assert_shows(200, "not the name of one host");
    browser.post(&hosts, &[("host", "fonts.test")]).await.assert_shows(200, "No host has been blocked");

    let page = Page::of(browser.request("GET", &origin).header("upgrade-insecure-requests", "1")).await;
    assert!(page.headers["content-security-policy"].to_str().unwrap().contains(" http://fonts.test "));
    assert!(stack.device.home.run(&["device", "approvals", "list"]).await.contains("the host fonts.test"));
}

#[tokio::test]
async fn only_a_tasks_own_port_is_reached_and_its_link_says_when_it_has_gone() {
    let Scene { stack, browser, task, port, link } = Scene::new(&[]).await;
    let origin = browser.enter_preview(&link).await;
    let owners = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let owners_port = owners.local_addr().unwrap().port();
    assert_eq!(code(&stack.call("preview_open", json!({ "port": owners_port })).await), "not_found");
    assert_eq!(
        code(&stack.client.call("preview_open", stack.other_workspace("full").await).await),
        "not_found"
    );

    // The same number, on another loopback address.
    let (_, twin) = stack.serve_web_app(&format!("127.0.0.2:{owners_port}")).await;
    assert_eq!(code(&stack.call("preview_open", json!({})).await), "invalid_argument");
    let second = browser.enter_preview(&stack.preview_link(twin).await).await;
    assert_ne!(second, origin);
    browser.get(&second).await.assert_shows(200, "The shop");

    stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
    stack.client.wait_for(&task, "cancelled").await;
    let _successor = tokio::net::TcpListener::bind(("127.0.0.1", port as u16)).await;
    for address in [&origin, &link] {
        browser.get(address).await.assert_shows(404, "Its server is not running");
    }
}

#[tokio::test]
async fn a_page_outlives_a_restart_of_the_gateway() {
    let Scene { mut stack, browser, link, .. } = Scene::new(&[]).await;
    let origin = browser.enter_preview(&link).await;
    stack.gateway.crash().await;
    stack.client.wait_until_online(&stack.device.id).await;
    browser.get(&origin).await.assert_shows(200, "The shop");
}

#[tokio::test]
async fn previews_take_turns_on_the_operators_port() {
    let fixed = free_port().to_string();
    let Scene { stack, browser, link, .. } = Scene::new(&["--preview-ports", &fixed]).await;
    let origin = browser.enter_preview(&link).await;
    assert!(origin.ends_with(&fixed));
    let (_, port) = stack.serve_web_app("127.0.0.1:0").await;
    let (entrance, earlier) =
        (stack.preview_link(port).await, Browser::signed_in(&stack.gateway.url, ACCOUNT).await);
    earlier.enter_preview(&link).await;
    for is_new in [true, false] {
        let entered = browser.get(browser.get(&entrance).await.location().as_str()).await;
        assert_eq!(entered.headers.contains_key("clear-site-data"), is_new);
    }
    browser.get(&format!("{origin}/echo")).await.assert_shows(200, &format!("localhost:{port}"));
    assert_eq!(earlier.post(&format!("{origin}/echo"), &[]).await.status, 403);
}

#[tokio::test]
async fn with_a_domain_each_has_a_subdomain_that_serves_no_console() {
    let Scene { stack, browser, link, .. } = Scene::new(&["--preview-domain", "previews.test"]).await;
    let entrance = browser.post(&link, &[]).await.location();
    assert!(entrance.host_str().unwrap().ends_with(".previews.test"));
    let get = |target: &str| Page::of(browser.request("GET", target).header("host", entrance.authority()));
    // Its redirect is followed, as it is on the same port.
    let entered = get(&format!("{}?{}", entrance.path(), entrance.query().unwrap())).await;
    entered.assert_shows(200, "The shop");
    assert_eq!(get("/healthz").await.status, 404);
    assert_eq!(browser.get(&format!("{}/healthz", stack.gateway.url)).await.status, 200);
}

#[tokio::test]
async fn an_agents_server_lives_while_its_preview_is_open() {
    let stack = Stack::with_flags(&["--agent-idle-seconds", "3"]).await;
    stack.stop_asking().await;
    let (command, browser) =
        (stack.web_app("127.0.0.1:0").await, Browser::signed_in(&stack.gateway.url, ACCOUNT).await);
    let (peer, witness) = (stack.peer().await, stack.peer().await);
    let turn =
        stack.submit(&peer, &format!("[[run {command} >/dev/null 2>&1 &]][[wait ../signals/go]]")).await;
    let link = eventually("it listens", async || {
        stack.call("preview_open", json!({})).await["url"].as_str().map(String::from)
    })
    .await;
    let mut socket = socket(&browser, &browser.enter_preview(&link).await).await;
    stack.go();
    stack.client.completed(&turn).await;

    // A peer that has been idle for less long is put to sleep.
    stack.send(&witness, &format!("[[run {command} >witness 2>&1 &]]")).await;
    let listening =
        async || stack.call("preview_open", json!({ "port": 1 })).await["error"]["message"].to_string();
    until("the witness listens", async || !stack.device.lines("witness").is_empty()).await;
    until("the witness sleeps", async || !listening().await.contains(&stack.device.lines("witness")[0]))
        .await;
    socket.send(Message::text("still here")).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), Message::text("still here"));

    drop(socket);
    until("the agent sleeps", async || listening().await.contains("it has stopped")).await;
    assert!(browser.get(&link).await.html.contains("This preview is not running"));
}
