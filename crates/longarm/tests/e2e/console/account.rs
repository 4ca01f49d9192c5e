//! The password, the signed-in browsers, the second factor, and the ways back in.

use std::time::{SystemTime, UNIX_EPOCH};

use longarm_testkit::harness::{ACCOUNT, Browser, Gateway, PASSWORD, Page};
use totp_rs::{Builder, Secret};

use super::forms::thrice;

async fn is_signed_in(browser: &Browser) -> bool {
    browser.get("/account").await.url.path() == "/account"
}

#[tokio::test]
async fn a_new_password_needs_the_old_one_and_signs_other_browsers_out() {
    let gateway = Gateway::start(&[]).await;
    let (own, lost) =
        (Browser::signed_in(&gateway.url, ACCOUNT).await, Browser::signed_in(&gateway.url, ACCOUNT).await);
    let session = own.get("/account").await.between("/account/browsers/", "/");
    own.post(&format!("/account/browsers/{session}/sign-out"), &[]).await;
    assert!(!is_signed_in(&lost).await);

    let other = Browser::signed_in(&gateway.url, ACCOUNT).await;
    let change =
        async |current, new| own.post("/account/password", &[("current", current), ("password", new)]).await;
    change("a guess", "another password").await.assert_shows(403, "not your current password");
    change(PASSWORD, "short").await.assert_shows(400, "Choose a password of");
    assert!(is_signed_in(&other).await);
    change(PASSWORD, "another password").await.assert_shows(200, "is changed");
    assert!(is_signed_in(&own).await && !is_signed_in(&other).await);
    other.post("/sign-in", &[("username", ACCOUNT), ("password", "another password")]).await;
    assert!(is_signed_in(&other).await);
}

#[tokio::test]
async fn with_a_second_factor_a_password_alone_opens_nothing() {
    let gateway = Gateway::start(&[]).await;
    let own = Browser::signed_in(&gateway.url, ACCOUNT).await;
    let offer = own.get("/account/second-factor").await;
    let totp =
        Builder::new().with_secret(Secret::try_from_base32(offer.copyable()).unwrap()).build().unwrap();
    let code = |ahead| {
        totp.generate(SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + ahead).to_string()
    };
    own.submit(&offer, &[("code", "abc"), ("password", PASSWORD)]).await.assert_shows(403, "code is wrong");
    own.submit(&offer, &[("code", &code(0)), ("password", "a guess")])
        .await
        .assert_shows(403, "current password");
    assert_eq!(own.get("/account/second-factor").await.copyable(), offer.copyable());
    let turned_on = thrice(&own, &offer, &[("code", &code(0)), ("password", PASSWORD)]).await;
    turned_on.assert_shows(200, "now takes a code");
    let recovery_codes = turned_on.copyable();

    let with_password = async || -> (Browser, Page) {
        let browser = Browser::new(&gateway.url);
        let fields = [("username", ACCOUNT), ("password", PASSWORD), ("next", "/devices")];
        let question = browser.post("/sign-in", &fields).await;
        (browser, question)
    };
    let ((phone, question), next_code) = (with_password().await, code(30));
    assert!(!is_signed_in(&phone).await);
    assert_eq!(thrice(&phone, &question, &[("code", &next_code)]).await.url.path(), "/devices");

    let ((tablet, question), recovery_code) = (with_password().await, recovery_codes.lines().next().unwrap());
    tablet.submit(&question.form("id=\"recovery\""), &[("code", recovery_code)]).await;
    assert!(is_signed_in(&tablet).await);

    let (thief, question) = with_password().await;
    let mut question = thief.submit(&question, &[("code", &next_code)]).await;
    question.assert_shows(403, "has been used");
    for _ in 0..10 {
        question = thief.submit(&question, &[("code", "abc")]).await;
    }
    question.assert_shows(429, "wrong codes");
    assert!(!is_signed_in(&thief).await);

    // A reset also lifts the lock that the guesses have brought about.
    assert!(
        gateway
            .home
            .try_run(&["account", "reset", ACCOUNT, "--password-stdin"], PASSWORD)
            .await
            .status
            .success()
    );
    assert!(is_signed_in(&with_password().await.0).await);
}

#[tokio::test]
async fn a_recovery_code_sets_a_new_password_once() {
    let gateway = Gateway::start(&[]).await;
    let own = Browser::signed_in(&gateway.url, ACCOUNT).await;
    let form = own.get("/account").await.form("/account/recovery-codes");
    let codes = thrice(&own, &form, &[("password", PASSWORD)]).await.copyable();
    let (lost, code) = (Browser::new(&gateway.url), codes.lines().next().unwrap());
    let form = lost.get(&format!("/recover?username={ACCOUNT}")).await;
    lost.submit(&form, &[("code", "a guess")]).await.assert_shows(403, "recovery code is wrong");
    let choose = lost.submit(&form, &[("code", &format!(" {} ", code.to_uppercase()))]).await;
    lost.submit(&choose, &[("password", "a new password")]).await;
    assert!(is_signed_in(&lost).await && !is_signed_in(&own).await);
    own.post("/recover", &[("username", ACCOUNT), ("code", code)]).await.assert_shows(403, "has been used");
}

#[tokio::test]
async fn with_no_code_the_page_gives_a_command_that_keeps_the_apps() {
    let gateway = Gateway::start(&[]).await;
    let (lost, app) = (Browser::new(&gateway.url), gateway.client(ACCOUNT).await);
    lost.get("/recover?username=x;+it's").await.assert_shows(200, r"recover -- 'x; it'\''s'");
    let command = lost.get(&format!("/recover?username={ACCOUNT}")).await.copyable();
    let link = gateway.home.run(&Vec::from_iter(command.split(' ').skip(1))).await;
    lost.submit(&lost.get(link.trim()).await, &[("password", "a new password")]).await;
    assert!(is_signed_in(&lost).await);
    assert!(app.call("list_devices", serde_json::json!({})).await["devices"].is_array());
}
