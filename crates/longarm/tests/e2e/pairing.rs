//! Pairing a computer in the browser.

use longarm_testkit::harness::{ACCOUNT, Browser, Gateway, Home, PASSWORD, Process, json_answer};
use serde_json::json;

async fn offer(home: &Home, gateway: &Gateway) -> (Process, String) {
    let mut process = home.spawn(&["device", "pair", &format!("{}/mcp", gateway.url), "--name", "Büro <PC>"]);
    assert!(process.prints("Waiting").await && process.log().contains('█'));
    let link = process.log().split_whitespace().find(|word| word.contains("/pair?")).unwrap().to_owned();
    (process, link)
}

#[tokio::test]
async fn a_person_allows_or_denies_it() {
    let (mut gateway, home) = (Gateway::start(&[]).await, Home::default());
    let browser = Browser::new(&gateway.url);
    let (mut denied, link) = offer(&home, &gateway).await;
    let page =
        browser.submit(&browser.get(&link).await, &[("username", ACCOUNT), ("password", PASSWORD)]).await;
    page.assert_shows(200, "Büro <PC>");
    browser.submit(&page, &[("decision", "deny")]).await.assert_shows(200, "was not paired");
    assert!(!denied.exit().await.success() && denied.log().contains("denied"));
    browser.submit(&page, &[("decision", "allow")]).await.assert_shows(404, "wrong, used or expired");

    let (mut allowed, link) = offer(&home, &gateway).await;
    gateway.crash().await;
    let as_typed = link.split_once('=').unwrap().1.to_lowercase().replace('-', " ");
    let page = browser.get(&format!("/pair?code={as_typed}")).await;
    for _ in 0..2 {
        browser.submit(&page, &[("decision", "allow")]).await.assert_shows(200, "is paired");
    }
    assert!(allowed.exit().await.success());
    let listed = gateway.client(ACCOUNT).await.call("list_devices", json!({})).await;
    assert_eq!(listed["devices"].as_array().unwrap().len(), 1);
    assert_eq!(listed["devices"][0]["device_name"], "Büro <PC>");

    // The refused form and its page have used up two.
    for _ in 0..8 {
        browser.get("/pair?code=AAAA-AAAA").await.assert_shows(404, "wrong");
    }
    browser.get("/pair?code=AAAA-AAAA").await.assert_shows(429, "wrong pairing codes");
}

#[tokio::test]
async fn a_computer_that_has_stopped_waiting_is_not_called_paired() {
    let (gateway, home) = (Gateway::start(&[]).await, Home::default());
    let (browser, (mut stopped, link)) =
        (Browser::signed_in(&gateway.url, ACCOUNT).await, offer(&home, &gateway).await);
    let page = browser.get(&link).await;
    stopped.kill().await;
    browser.submit(&page, &[("decision", "allow")]).await.assert_shows(200, "is not paired yet");
}

#[tokio::test]
async fn offers_are_limited_by_the_address_that_a_trusted_proxy_gives() {
    for (flags, from_elsewhere) in [(&[][..], 429), (&["--trusted-proxies", "127.0.0.1"], 200)] {
        let gateway = Gateway::start(flags).await;
        let offer = async |address: &str| {
            let request = Browser::new(&gateway.url)
                .request("POST", "/device/offer")
                .header("x-forwarded-for", address);
            json_answer(request.json(&json!({ "name": "PC" }))).await.0
        };
        for _ in 0..20 {
            assert_eq!(offer("192.0.2.1").await, 200);
        }
        assert_eq!((offer("192.0.2.1").await, offer("192.0.2.2").await), (429, from_elsewhere));
    }
}
