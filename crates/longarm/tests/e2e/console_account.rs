//! The password, the signed-in browsers and the second factor.

use std::time::{SystemTime, UNIX_EPOCH};

use longarm_testkit::harness::{ACCOUNT, Browser, Gateway, PASSWORD, Page};
use totp_rs::{Builder, Secret};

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
    own.submit(&offer, &[("code", &code(0)), ("password", PASSWORD)])
        .await
        .assert_shows(200, "now takes a code");

    let with_password = async || -> (Browser, Page) {
        let browser = Browser::new(&gateway.url);
        let fields = [("username", ACCOUNT), ("password", PASSWORD), ("next", "/devices")];
        let question = browser.post("/sign-in", &fields).await;
        (browser, question)
    };
    let ((phone, question), next_code) = (with_password().await, code(30));
    assert!(!is_signed_in(&phone).await);
    assert_eq!(phone.submit(&question, &[("code", &next_code)]).await.url.path(), "/devices");

    let (thief, question) = with_password().await;
    let mut question = thief.submit(&question, &[("code", &next_code)]).await;
    question.assert_shows(403, "has been used");
    for _ in 0..10 {
        question = thief.submit(&question, &[("code", "abc")]).await;
    }
    question.assert_shows(429, "wrong codes");
    assert!(!is_signed_in(&thief).await);

    // The operator's reset is the way back in for someone who lost the app.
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
