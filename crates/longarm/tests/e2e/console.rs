//! The console's pages, without scripts.

mod account;
mod activity;
mod forms;
mod truth;
mod work;

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Client, Stack, text, until},
    model_servers::{CHAT, ModelServer},
    receiver::Receiver,
};
use serde_json::json;

async fn start() -> (Stack, Browser) {
    let stack = Stack::start().await;
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    (stack, browser)
}

#[tokio::test]
async fn a_person_decides_on_the_exact_operation_from_the_link() {
    let stack = Stack::without_sandbox().await;
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let command = "echo '<b>hi</b>' >> ran # \u{202E}txt";
    let task = stack.call("shell_run", json!({ "command": command })).await;
    let url = text(&stack.client.wait_for(&task, "needs_approval").await["approval"]["url"]);

    let stranger = Browser::new(&stack.gateway.url);
    assert_eq!(stranger.post(&url, &[("decision", "allow")]).await.url.path(), "/sign-in");
    browser.get("/").await.assert_shows(200, "Review");
    let page = browser.get(&url).await;
    page.assert_shows(200, "echo '<b>hi</b>' >> ran # ⟨U+202E⟩txt");
    assert!(!page.html.contains("<b>") && stack.device.lines("ran").is_empty());

    for _ in 0..2 {
        assert_eq!(browser.submit(&page, &[("decision", "allow")]).await.status, 200);
    }
    assert_eq!(stack.client.finish(&task).await["exit_code"], 0);
    assert_eq!(stack.device.lines("ran"), ["<b>hi</b>"]);
    browser.get(&url).await.assert_shows(200, "<h1>Allowed");
    browser.submit(&page, &[("decision", "deny")]).await.assert_shows(409, "already answered");

    let task = stack.call("shell_run", json!({ "command": "echo never >> ran" })).await;
    let url = text(&stack.client.wait_for(&task, "needs_approval").await["approval"]["url"]);
    browser.post(&format!("/tasks/{}/cancel", text(&task["task_id"])), &[]).await;
    stack.client.wait_for(&task, "cancelled").await;
    browser.post(&url, &[("decision", "allow")]).await.assert_shows(404, "Nothing to approve");
    assert_eq!(stack.device.lines("ran").len(), 1);
}

#[tokio::test]
async fn another_accounts_pages_and_forms_are_not_found() {
    let receiver = Receiver::start().await;
    let stack = Stack::without_sandbox_with(&["--allow-private-host", &receiver.address]).await;
    let owner = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let peer = stack.peer().await;
    let task = stack.submit(&peer, "[[ask secret-command]]").await;
    let approval = text(&stack.client.wait_for(&task, "needs_approval").await["approval"]["url"]);
    let (task_page, peer_page) =
        (format!("/tasks/{}", text(&task["task_id"])), format!("/peers/{}", text(&peer["peer_id"])));
    let grant = owner.get("/apps").await.between("/activity?app=", "\"");
    let channel = owner.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    let channel = format!("/notifications/{}", channel.between("action=\"/notifications/", "/"));
    stack.gateway.add_account("other").await;
    let other = Browser::signed_in(&stack.gateway.url, "other").await;

    for path in
        [&task_page, &format!("{task_page}/output"), &format!("{task_page}/record"), &peer_page, &approval]
    {
        assert_eq!(owner.get(path).await.status, 200, "{path}");
        other.get(path).await.assert_shows(404, "Not found");
    }
    owner.get("/tasks/not-an-id").await.assert_shows(404, "Not found");
    let device = format!("/devices/{}", stack.device.id);
    let fields = [("decision", "allow"), ("message", "hi"), ("nonce", &*stack.device.id), ("remark", "mine")];
    let forms = [
        approval,
        peer_page,
        format!("{task_page}/cancel"),
        format!("{device}/remark"),
        format!("{device}/remove"),
        format!("/apps/{grant}/revoke"),
        format!("{channel}/test"),
        format!("{channel}/remove"),
    ];
    for path in &forms {
        assert_eq!(other.post(path, &fields).await.status, 404, "{path}");
    }
    for path in ["/", "/tasks", "/devices", "/activity", &format!("/activity.csv?app={grant}")] {
        let html = other.get(path).await.html;
        assert!(!html.contains("Home PC") && !html.contains("secret-command"), "{path}");
    }
    assert_eq!(stack.client.status(&task).await["status"], "needs_approval");
    owner.post(&format!("{channel}/remove"), &[]).await.assert_shows(200, "Start a long job");
}

#[tokio::test]
async fn what_an_agent_says_never_becomes_markup() {
    let (stack, browser) = start().await;
    let said = "**bold** <script>alert(1)</script> <img src=x onerror=alert(1)>\n\n<iframe src=//evil.invalid>\n\n\
        [a](javascript:alert(1)) [b](JaVa&#115;cript:x) [c](data:text/html,x) [d](/sign-out) <vbscript:x>\n\n\
        ![pixel](https://evil.invalid/p.png) [docs](https://good.invalid/?a=\"onclick=\"x)\n\n\
        ```x\tbutton\ncode\n```\n\n| a |\n|--:|\n| 1 |\n\n# Title";
    let task = stack.send(&stack.peer().await, said).await;
    let page = browser.get(&format!("/tasks/{}", text(&task["task_id"]))).await;
    let turn = page.between("<article", "</article>");
    for markup in ["<script", "<img", "<iframe", "<h1", " style=", "language-", "\"onclick"] {
        assert!(!turn.contains(markup), "{markup} in {turn}");
    }
    let prose = page.between("class=\"prose\">", "</div>");
    let links: Vec<_> = prose.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(links, ["https://evil.invalid/p.png", "https://good.invalid/?a=%22onclick=%22x"]);
    assert!(
        prose.contains("<strong>bold</strong>")
            && prose.contains("docs (good.invalid)")
            && prose.contains("<table>")
    );
}

#[tokio::test]
async fn an_open_page_follows_a_conversation_until_its_browser_signs_out() {
    let (stack, browser) = start().await;
    let peer = stack.peer().await;
    let path = format!("/peers/{}", text(&peer["peer_id"]));
    let (form, mut live) = (browser.get(&path).await.form("composer"), browser.watch(&path).await);
    let message =
        "[[append ran once]][[say **first**]][[wait go]][[write a.txt new line]][[usage 1200 8000]]";
    for _ in 0..2 {
        assert_eq!(browser.submit(&form, &[("message", message)]).await.status, 200);
    }
    assert!(live.shows("<strong>first</strong>").await && live.shows("Running").await);
    stack.device.write("go", "");
    assert!(live.shows("class=\"added\">+new line").await && live.shows("1,200 of 8,000 tokens").await);
    stack.send(&peer, "*from the chat*").await;
    assert!(live.shows("<em>from the chat</em>").await);
    assert_eq!(stack.device.lines("ran"), ["once"]);

    browser.post("/sign-out", &[]).await;
    assert!(!live.shows("something never said").await);
}

#[tokio::test]
async fn long_output_is_paged_back_to_its_start_and_downloads_whole() {
    let (stack, browser) = start().await;
    stack.allow("full").await;
    let task = stack.call("shell_run", json!({ "command": "seq -f 'n%g.' 60000" })).await;
    let whole = text(&stack.client.finish(&task).await["output"]);
    let path = format!("/tasks/{}", text(&task["task_id"]));
    assert!(browser.get(&format!("{path}/output")).await.html == whole);

    let (mut page, mut shown, mut pages) = (browser.get(&path).await, String::new(), 1);
    loop {
        shown.insert_str(0, &page.between("<pre class=\"output\">\n", "</pre>"));
        if !page.html.contains("Earlier output") {
            break;
        }
        let place = page.between("?position=", "\"").replace("&amp;", "&");
        (page, pages) = (browser.get(&format!("{path}?position={place}")).await, pages + 1);
    }
    assert!(pages > 2 && shown == whole, "{pages} pages, {} of {} bytes", shown.len(), whole.len());
}

#[tokio::test]
async fn tokens_remarks_and_removal_take_effect_at_once() {
    let (stack, browser) = start().await;
    browser.post("/apps", &[("name", " ")]).await.assert_shows(400, "one line");
    let created =
        browser.post("/apps", &[("name", "=cmd();@x"), ("scope", "read"), ("scope", "models")]).await;
    let client = Client::new(&stack.gateway.url, &created.copyable());
    let device = format!("/devices/{}", stack.device.id);
    browser.post(&format!("{device}/remark"), &[("remark", "Büro <1>")]).await.assert_shows(200, "Büro <1>");
    assert_eq!(client.device(&stack.device.id).await["remark"], "Büro <1>");
    let refused =
        client.call("shell_run", json!({ "workspace_id": stack.workspace_id, "command": "true" })).await;
    assert_eq!(refused["error"]["code"], "not_allowed");

    let failures = browser.get("/activity?outcome=failed&tool=&app=").await;
    failures.assert_shows(200, "<strong>1</strong> failed");
    assert_eq!(failures.html.matches("<time").count(), 1);
    let csv = browser.get("/activity.csv?tool=shell_run").await.html;
    assert!(csv.lines().count() == 2 && csv.contains(r#""shell_run","'=cmd();'@x","#), "{csv}");
    browser.get("/activity?until=2020-01-01").await.assert_shows(200, "No calls match");
    browser.get("/activity?app=nonsense").await.assert_shows(400, "The filter app");

    let grant = created.html.rsplit("/activity?app=").next().unwrap()[..36].to_owned();
    browser.post(&format!("/apps/{grant}/revoke"), &[]).await;
    assert_eq!(client.request("tools/list", json!({})).send().await.unwrap().status(), 401);
    browser.post(&format!("{device}/remove"), &[]).await;
    until("the device is gone", async || stack.client.device(&stack.device.id).await.is_null()).await;
}

#[tokio::test]
async fn a_model_session_takes_a_follow_up() {
    let (double, (stack, browser)) = (ModelServer::lm_studio(), start().await);
    stack.device.home.run(&["device", "model-server", "add", &double.url()]).await;
    let session = stack.client.call("session_start", json!({ "model": CHAT })).await;
    let path = format!("/peers/{}", text(&stack.client.finish(&session).await["session_id"]));
    let (form, mut live) = (browser.get(&path).await, browser.watch(&path).await);
    browser.submit(&form, &[("message", "Hello\r\nthere")]).await.assert_shows(200, "Hello\nthere");
    assert!(live.shows("class=\"prose\"").await && live.shows("<meter").await);
}

#[tokio::test]
async fn tool_activity_stands_between_the_words_around_it() {
    let (stack, browser) = start().await;
    let turn = "[[say One.]][[write a x]][[say Two.]][[write b x]][[flood 64000]][[write c x]][[say Three.]]";
    let task = stack.client.finish(&stack.send(&stack.peer().await, turn).await).await;
    let page = browser.get(&format!("/tasks/{}", text(&task["task_id"]))).await;
    let said = page.between("class=\"said\"", "class=\"foot\"");
    let places =
        ["One.", ": a<", "Two.", ": b<", "0999", ": c<", "Three."].map(|part| said.find(part).expect(part));
    assert!(places.is_sorted(), "{places:?}");
}
