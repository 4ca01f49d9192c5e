//! Starting, steering, finding and shipping work without a chat.

use std::{fs, path::PathBuf};

use longarm_testkit::{
    git::publish_project,
    harness::{PNG, Page, text, until},
};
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
        ("name=files; filename=logs.zip", b"PK\x03\x04\0\0"),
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
    assert!(live.shows("image/png").await && live.shows("a note").await, "{}", live.html());
    page.assert_shows(200, "<span class=\"tag\">note.txt");
    let saved =
        live.html().split("Saved the attachment as ").nth(1).unwrap().split('<').next().unwrap().to_owned();
    assert_eq!(fs::read(stack.device.folder.join(saved)).unwrap(), b"PK\x03\x04\0\0");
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
    browser
        .get(&format!("/peers/{}", text(&peer["peer_id"])))
        .await
        .assert_shows(200, "Changed 1 file, since undone");
}

#[tokio::test]
async fn a_long_diff_lists_its_files_with_their_true_sizes() {
    let (stack, browser) = start().await;
    stack.allow("full").await;
    let turn =
        stack.send(&stack.peer().await, "[[run seq 30000 >big.txt; echo hi >'say \"hi\" & go']]").await;
    let path = format!("/tasks/{}/changes", text(&turn["task_id"]));
    let list = browser.get(&path).await;
    list.assert_shows(200, "<ins>+30000</ins>");
    let small = list.html.rsplit("href=\"?").next().unwrap().split('"').next().unwrap().replace("&#38;", "&");
    browser.get(&format!("{path}?{small}")).await.assert_shows(200, "About say \"hi\" & go, line 1: hi");

    let big = browser.get(&format!("{path}?path=big.txt")).await;
    big.assert_shows(200, "<ins>+30000</ins>");
    let more = browser
        .get(&format!("{path}?{}", big.between("class=\"button\" href=\"?", "\"").replace("&#38;", "&")))
        .await;
    assert!(more.html.contains("big.txt (continued)") && !more.html.contains("<ins>"));
}

#[tokio::test]
async fn only_what_was_seen_is_committed_and_only_what_is_committed_is_merged() {
    let (stack, browser) = start().await;
    stack.device.write("a.txt", "one\n");
    publish_project(&stack.device.folder);
    stack.allow("full").await;
    let opened =
        stack.client.call("workspace_open", json!({ "path": stack.device.folder, "branch": "work" })).await;
    let (base, folder) =
        (format!("/workspaces/{}", text(&opened["workspace_id"])), PathBuf::from(text(&opened["path"])));
    let (changes, commit) = (format!("{base}/changes"), [("message", "My words"), ("reach", "commit")]);
    let shows =
        async |page: Page, words: &str| assert!(browser.watch(page.url.path()).await.shows(words).await);
    fs::write(folder.join("seen.txt"), "seen\n").unwrap();
    let seen = browser.get(&changes).await;
    assert!(!seen.html.contains("Yes, merge it"));
    shows(browser.post(&format!("{base}/merge"), &[]).await, "Nothing to merge").await;

    fs::write(folder.join("unseen.txt"), "unseen\n").unwrap();
    let refused = browser.submit(&seen.form("/publish"), &commit).await;
    refused.assert_shows(409, "have changed since you looked");
    assert!(refused.html.contains("unseen.txt") && refused.html.contains("My words"));
    shows(browser.submit(&refused.form("/publish"), &commit).await, "Committed 2 files").await;

    fs::write(folder.join("later.txt"), "later\n").unwrap();
    let page = browser.get(&changes).await;
    assert!(page.html.matches(">not committed<").count() == 1 && page.html.contains("they stay behind"));
    shows(browser.submit(&page.form("/merge"), &[]).await, "Merged work into main").await;
    shows(browser.submit(&page.form("/close"), &[]).await, "Completed").await;
    assert!(!folder.exists() && stack.device.lines("seen.txt") == ["seen"]);
}

#[tokio::test]
async fn an_answer_that_the_agent_does_not_take_stays_on_the_page() {
    let (stack, browser) = start().await;
    let task = stack.submit(&stack.peer().await, "[[question Which?]]").await;
    let url = text(&stack.client.wait_for(&task, "needs_input").await["question"]["url"]);
    let refused = browser.submit(&browser.get(&url).await.form("own-words"), &[("text", "Green")]).await;
    refused.assert_shows(400, "only one of its options");
    assert!(refused.html.contains("value=\"Green\""));
}
