//! What holds for every form: it acts once, ends in a redirect, and keeps what was typed.

use longarm_testkit::{
    harness::{ACCOUNT, Browser, Gateway, PASSWORD, Page, text},
    receiver::Receiver,
};
use serde_json::json;

use super::start;

/// Sends a form twice at once, as a double tap does, and then again, as Back does. Gives the page that comes of it.
pub async fn thrice(browser: &Browser, form: &Page, fields: &[(&str, &str)]) -> Page {
    let (one, two) = tokio::join!(browser.submit(form, fields), browser.submit(form, fields));
    let three = browser.submit(form, fields).await;
    for page in [&one, &two, &three] {
        assert!(
            page.status == 200 && page.url == three.url && !page.html.contains("role=\"alert\""),
            "{page:?}"
        );
    }
    three
}

#[tokio::test]
async fn a_repeated_form_acts_once_and_says_that_it_succeeded() {
    let receiver = Receiver::start().await;
    let gateway = Gateway::start(&["--allow-private-host", &receiver.address]).await;
    let (browser, link) = (Browser::new(&gateway.url), gateway.home.run(&["account", "add", "new"]).await);
    let form = browser.get(link.trim()).await;
    assert_eq!(thrice(&browser, &form, &[("password", PASSWORD)]).await.url.path(), "/");
    assert_eq!(browser.get(link.trim()).await.url.path(), "/");

    let form = browser.get("/account").await.form("/account/password");
    thrice(&browser, &form, &[("current", PASSWORD), ("password", "the new one")])
        .await
        .assert_shows(200, "is changed");

    let form = browser.get("/apps").await.form("action=\"/apps\"");
    let token = thrice(&browser, &form, &[("name", "Laptop")]).await.copyable();
    let reloaded = browser.get("/apps").await.html;
    assert!(reloaded.matches("/activity?app=").count() == 1 && !reloaded.contains(&token));
    let holding_it =
        format!("SELECT count(*) FROM sent_forms WHERE position('{token}'::bytea IN answer) > 0");
    assert_eq!(gateway.database.count(&holding_it).await, 0);

    let form = browser.get("/notifications").await.form("add-webhook");
    let page = thrice(&browser, &form, &[("address", &receiver.url("/hook"))]).await;
    thrice(&browser, &page.form("/test"), &[]).await.assert_shows(200, "the test was sent");
    assert_eq!(gateway.database.count("SELECT count(*) FROM channels").await, 1);
    assert_eq!(receiver.posts("/hook").len(), 1);
}

#[tokio::test]
async fn what_is_gone_after_the_first_tap_is_no_failure_at_the_second() {
    let (stack, browser) = start().await;
    Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    for (page, form, words) in [
        ("/account", "/account/browsers/", "is signed out"),
        ("/devices", "/remove", "Home PC is removed"),
        ("/apps", "/revoke", "No app is connected"),
    ] {
        thrice(&browser, &browser.get(page).await.form(form), &[]).await.assert_shows(200, words);
    }
}

#[tokio::test]
async fn a_refused_form_comes_back_as_it_was_typed_without_its_secrets() {
    let (stack, browser) = start().await;
    let form = browser.get("/notifications").await.form("add-webhook");
    let refused = browser.submit(&form, &[("address", "\"><b>&amp;"), ("content", "on")]).await;
    refused.assert_shows(400, "Give a whole URL");
    let refilled = refused.form("add-webhook").html;
    assert!(refilled.contains(r#"value="&quot;><b>&amp;amp;""#), "{refilled}");
    assert!(refilled.contains(r#"name="content" value="on" checked"#), "{refilled}");
    assert!(refused.html.contains(r#"data-form="add-webhook" open"#));
    assert_eq!(browser.get("/notifications").await.status, 200);

    let stranger = Browser::new(&stack.gateway.url);
    let form = stranger.get("/sign-in").await;
    let refused = stranger.submit(&form, &[("username", ACCOUNT), ("password", "a wrong guess")]).await;
    refused.assert_shows(403, &format!("value=\"{ACCOUNT}\""));
    assert!(!refused.html.contains("a wrong guess"));
}

#[tokio::test]
async fn a_message_outlives_a_sign_in_and_a_closed_conversation() {
    let (stack, browser) = start().await;
    let peer = stack.peer().await;
    let path = format!("/peers/{}", text(&peer["peer_id"]));
    let form = browser.get(&path).await.form("composer");
    browser.post("/sign-out", &[]).await;
    let sign_in = browser.submit(&form, &[("message", "Two\r\n</textarea> lines")]).await;
    let back = browser.submit(&sign_in, &[("username", ACCOUNT), ("password", PASSWORD)]).await;
    assert_eq!(back.url.path(), path);
    assert_eq!(back.between("required>\n", "</textarea>"), "Two\n&lt;/textarea&gt; lines");

    stack
        .client
        .completed(&stack.client.call("agent_close_peer", json!({ "peer_id": peer["peer_id"] })).await)
        .await;
    let refused = browser.submit(&back.form("composer"), &[("message", "Too late")]).await;
    assert!(refused.html.contains("This conversation is closed. Start a new task."), "{refused:?}");
    assert_eq!(refused.copyable(), "Too late");
}

#[tokio::test]
async fn every_address_gives_a_page() {
    let gateway = Gateway::start(&[]).await;
    let browser = Browser::signed_in(&gateway.url, ACCOUNT).await;
    for (typed, meant) in [("/login", "/sign-in"), ("/pair/", "/pair"), ("/apps/", "/apps")] {
        let page = browser.get(typed).await;
        assert_eq!((page.status.as_u16(), page.url.path()), (200, meant));
    }
    for path in ["/nothing", "/sign-out", "/account/password", "/tasks/1/cancel"] {
        browser.get(path).await.assert_shows(404, "<h1>Not found");
    }
    browser.get("/conversations?before=x").await.assert_shows(400, "Load the page anew");
    let page = browser.get(&format!("{}//elsewhere.invalid/", gateway.url)).await;
    assert!(page.url.as_str().starts_with(&gateway.url) && !page.headers.contains_key("location"));
}
