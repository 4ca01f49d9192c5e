//! Pages say what is so, in words for a person.

use std::time::Duration;

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Device, Gateway, Page, Stack, text, until},
    proxy::Proxy,
};
use serde_json::{Value, json};

use super::start;

async fn page_of(browser: &Browser, task: &Value) -> Page {
    browser.get(&format!("/tasks/{}", text(&task["task_id"]))).await
}

async fn state_of(browser: &Browser, task: &Value) -> String {
    page_of(browser, task).await.between("<span class=\"state ", "<").replace("\">", ": ")
}

#[tokio::test]
async fn only_finished_work_is_green() {
    let stack = Stack::without_sandbox().await;
    let (browser, peer) = (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, stack.peer().await);
    for (message, state) in [
        ("hello", "good: Completed"),
        ("[[stop max_tokens]]", "warn: Unfinished"),
        ("[[stop max_turn_requests]]", "warn: Unfinished"),
        ("[[stop refusal]]", "warn: Unfinished"),
        ("[[fail broken]]", "bad: Failed"),
    ] {
        assert_eq!(state_of(&browser, &stack.send(&peer, message).await).await, state, "{message}");
    }
    for (tool, arguments, decision, state) in [
        ("agent_send", json!({ "message": "[[ask make]]" }), "deny", "warn: Partly denied"),
        ("shell_run", json!({ "command": "true" }), "deny", "idle: Denied"),
        ("shell_run", json!({ "command": "exit 3" }), "allow", "bad: Exit code 3"),
    ] {
        let task = stack.store(tool, arguments).await;
        stack.client.decide(&stack.client.wait_for(&task, "needs_approval").await, decision).await;
        let ended = stack.client.finish(&task).await;
        assert_eq!(state_of(&browser, &task).await, state);
        let page = page_of(&browser, &task).await.between("<article", "id=\"particulars\"");
        assert!(ended["next"].as_str().is_none_or(|advice| !page.contains(advice)), "{page}");
    }
}

#[tokio::test]
async fn nothing_is_promised_for_a_computer_that_is_offline() {
    let (mut stack, browser) = start().await;
    let running = stack.submit(&stack.peer().await, "[[wait never]]").await;
    stack.client.wait_for(&running, "running").await;
    stack.take_device_offline().await;
    assert_eq!(state_of(&browser, &running).await, "warn: Computer offline");
    browser.submit(&page_of(&browser, &running).await.form("/cancel"), &[]).await;
    page_of(&browser, &running).await.assert_shows(200, "this may still be running there");

    let computers = browser.get("/devices").await;
    assert!(!computers.html.contains("work stops"));
    browser.submit(&computers.form("/remove"), &[]).await.assert_shows(200, "goes on until it next connects");
}

#[tokio::test]
async fn a_yes_that_the_computer_gets_too_late_is_not_called_allowed() {
    let gateway = Gateway::start(&["--approval-seconds", "6"]).await;
    let (browser, line) = (Browser::signed_in(&gateway.url, ACCOUNT).await, Proxy::to(&gateway.url).await);
    let mut device = Device::pair_through(&line.url, &gateway, ACCOUNT, "Home PC").await;
    device.forgo_sandbox();
    let stack = Stack::around(gateway, device).await;
    let task = stack.store("shell_run", json!({ "command": "echo yes >ran" })).await;
    let url = text(&stack.client.wait_for(&task, "needs_approval").await["approval"]["url"]);
    line.stall();
    browser.submit(&browser.get(&url).await, &[("decision", "allow")]).await;
    browser.get(&url).await.assert_shows(200, "Your yes is on its way");
    tokio::time::sleep(Duration::from_secs(8)).await;
    line.resume();
    stack.client.wait_for(&task, "failed").await;
    browser.get(&url).await.assert_shows(200, "<h1>Too late");
    assert_eq!(state_of(&browser, &task).await, "warn: Not approved in time");
    assert!(stack.device.lines("ran").is_empty());
}

#[tokio::test]
async fn edits_deletions_and_awkward_markdown_read_as_they_are() {
    let (stack, browser) = start().await;
    stack.device.write("a.txt", "old\n");
    let edit =
        stack.call("file_edit", json!({ "path": "a.txt", "old_text": "old", "new_text": "new" })).await;
    page_of(&browser, &stack.client.completed(&edit).await).await.assert_shows(200, "class=\"added\">+ new");

    let step = |call: Value| {
        let update = json!({ "sessionId": "SESSION", "update": call });
        format!("[[raw {} ]]", json!({ "jsonrpc": "2.0", "method": "session/update", "params": update }))
    };
    let output = json!([{ "type": "content", "content": { "type": "text", "text": "no such target" } }]);
    let turn = [
        step(
            json!({ "sessionUpdate": "tool_call", "toolCallId": "1", "kind": "delete", "title": "Editing", "locations": [{ "path": "a.txt" }], "status": "completed" }),
        ),
        step(
            json!({ "sessionUpdate": "tool_call", "toolCallId": "2", "kind": "execute", "title": "make", "status": "failed", "content": output }),
        ),
        "[[say See src/__init__.py and **this** [file](a.rs).\n\n| a |\n|---|\n| 1 |]]".into(),
    ];
    let peer = stack.peer().await;
    let said = page_of(&browser, &stack.send(&peer, &turn.concat()).await)
        .await
        .between("class=\"said\"", "class=\"foot\"");
    for part in [
        "Delete: a.txt",
        "no such target",
        "src/__init__.py and <strong>this",
        "file (a.rs)",
        "class=\"wide\"",
    ] {
        assert!(said.contains(part), "{part} in {said}");
    }

    let long = stack
        .client
        .finish(&stack.send(&peer, "[[say ```\n]][[flood 256000]][[say ```\n**prose**]]").await)
        .await;
    let said = page_of(&browser, &long).await.between("class=\"said\"", "class=\"foot\"");
    assert!(said.contains("Earlier output") && said.contains("3999\n</code></pre>\n<p><strong>prose"));
}

#[tokio::test]
async fn a_remark_shows_at_once_and_names_one_computer() {
    let (stack, browser) = start().await;
    let second = Device::pair(&stack.gateway, "Laptop").await;
    stack.send(&stack.peer().await, "hello").await;
    let form = browser.get("/devices").await.form(&format!("{}/remark", second.id));
    browser.submit(&form, &[("remark", "home pc")]).await.assert_shows(409, "Home PC is already called that");
    browser.submit(&form, &[("remark", "the small one")]).await.assert_shows(200, "value=\"the small one\"");
    browser.get("/").await.assert_shows(200, "the small one");
}

#[tokio::test]
async fn a_long_job_is_among_the_recent_when_it_ends() {
    let (stack, browser) = start().await;
    let (long, quick) = (stack.submit(&stack.peer().await, "[[wait go]]").await, stack.peer().await);
    stack.gateway.database.execute("UPDATE tasks SET created_at = created_at - interval '1 hour'").await;
    for _ in 0..12 {
        stack.send(&quick, "hello").await;
    }
    stack.device.write("go", "");
    stack.client.finish(&long).await;
    until("it leads the list", async || {
        browser.get("/").await.between("id=\"recent\"", "</li>").contains(&text(&long["task_id"]))
    })
    .await;
}
