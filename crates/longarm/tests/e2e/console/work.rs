//! Starting, steering, finding and shipping work without a chat.

use longarm_testkit::harness::{PNG, Page, text, until};
use serde_json::json;

use super::{forms::thrice, start};

#[tokio::test]
async fn a_new_task_starts_once_with_its_model_and_its_files() {
    let (stack, browser) = start().await;
    stack.peer().await;
    until("the models are offered", async || browser.get("/new").await.html.contains("value=\"large\""))
        .await;
    let form = browser.get("/new").await;
    browser.submit(&form, &[("message", " ")]).await.assert_shows(400, "Write what the agent should do");
    let fields = [("message", "[[append ran once]][[model]]"), ("model-scripted", "large")];
    let page = thrice(&browser, &form, &fields).await;
    assert!(browser.watch(page.url.path()).await.shows("<p>large").await);
    assert_eq!(stack.device.lines("ran"), ["once"]);

    let parts = [
        ("name=workspace", stack.workspace_id.as_bytes()),
        ("name=message", b"[[attachments]]"),
        ("name=files; filename=\"../photo.png\"", PNG),
        ("name=files; filename=note.txt", b"a note"),
    ];
    let parts = parts.map(|(names, bytes)| {
        [format!("--edge\r\ncontent-disposition: form-data; {names}\r\n\r\n").as_bytes(), bytes, b"\r\n"]
            .concat()
    });
    let request =
        browser.request("POST", "/new").header("content-type", "multipart/form-data; boundary=edge");
    let page = Page::of(request.body([&parts.concat()[..], b"--edge--"].concat())).await;
    page.assert_shows(200, "[[attachments]]");
    let mut live = browser.watch(page.url.path()).await;
    assert!(live.shows("image/png").await && live.shows("note.txt").await, "{}", live.html());
}

#[tokio::test]
async fn words_steer_a_running_turn_unless_they_are_to_wait() {
    let (stack, browser) = start().await;
    let peer = stack.peer().await;
    stack.client.wait_for(&stack.submit(&peer, "[[wait go]]").await, "running").await;
    let form = browser.get(&format!("/peers/{}", text(&peer["peer_id"]))).await.form("composer");
    browser.submit(&form, &[("message", "[[append ran later]]"), ("later", "on")]).await;
    browser.submit(&form, &[("message", "[[append ran steered]]")]).await;
    until("both have run", async || stack.device.lines("ran").len() == 2).await;
    assert_eq!(stack.device.lines("ran"), ["steered", "later"]);
}

#[tokio::test]
async fn a_conversation_is_found_by_the_words_that_were_said_in_it() {
    let (stack, browser) = start().await;
    for message in ["Mend the Büro's invoices", "Rename the parser", "修复发票"] {
        stack.send(&stack.peer().await, message).await;
    }
    let peer = stack.peer().await;
    stack.device.write("answer", "the culprit is rounding");
    stack.send(&peer, "Look").await;
    stack.send(&peer, "[[run cat answer]]").await;

    let found = async |words: &str| {
        let page = Page::of(browser.request("GET", "/conversations").query(&[("q", words)])).await;
        assert_eq!(page.status, 200);
        let names = page.html.split("<span class=\"title\">").skip(1);
        Vec::from_iter(names.map(|rest| rest.split([' ', '<']).next().unwrap().to_owned()))
    };
    assert_eq!(found("").await, ["Look", "修复发票", "Rename", "Mend"]);
    assert_eq!(found("buro INVOICE").await, ["Mend"]);
    assert_eq!(found("发票").await, ["修复发票"]);
    assert_eq!(found("culprit").await, ["Look"]);
    for nothing in ["parser invoices", "') | !x:* \\\0", "&"] {
        assert_eq!(found(nothing).await, [""; 0], "{nothing}");
    }
}

#[tokio::test]
async fn a_turn_is_commented_on_by_line_and_undone() {
    let (stack, browser) = start().await;
    stack.device.write("a.txt", "one\n");
    let peer = stack.peer().await;
    let turn = stack.send(&peer, "[[append a.txt two <b>]]").await;
    let changes = browser.get(&format!("/tasks/{}/changes", text(&turn["task_id"]))).await;
    let about = "About a.txt, line 2: two <b>";
    changes.assert_shows(200, about);
    browser.submit(&changes.form("review"), &[("about", about), ("message", "Why?")]).await;
    let comment = &stack.client.tasks(json!({})).await[0];
    assert_eq!(stack.client.finish(comment).await["output"], format!("{about}\n\nWhy?"));

    let undo = thrice(&browser, &changes.form("/undo"), &[]).await;
    assert!(browser.watch(undo.url.path()).await.shows("Restored: a.txt.").await);
    assert_eq!(stack.device.lines("a.txt"), ["one"]);
}
