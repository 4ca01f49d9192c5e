//! Passwords, sessions, and what protects the pages.

use longarm_testkit::harness::{ACCOUNT, Browser, Gateway, PASSWORD, Page, until};

const SESSIONS: &str = "SELECT count(*) FROM browser_sessions";

#[tokio::test]
async fn a_link_sets_the_password_once_and_a_reset_ends_every_session() {
    let gateway = Gateway::start(&[]).await;
    let printed = gateway.home.run(&["account", "add", "Zoë"]).await;
    let link = printed.split_whitespace().find(|word| word.contains("/set-password")).unwrap();
    let browser = Browser::new(&gateway.url);
    let page = browser.get(link).await;
    page.assert_shows(200, "Zoë");
    browser.submit(&page, &[("password", "short")]).await.assert_shows(400, "8 to 1024 characters");
    assert_eq!(browser.submit(&page, &[("password", PASSWORD)]).await.url.path(), "/");
    browser.submit(&page, &[("password", "another password")]).await.assert_shows(404, "used or expired");

    let other = Browser::signed_in(&gateway.url, "ZOË").await;
    assert_eq!(gateway.database.count(SESSIONS).await, 2);
    other.post("/sign-out", &[]).await.assert_shows(200, "Sign in");
    assert_eq!(gateway.database.count(SESSIONS).await, 1);
    gateway.home.run(&["account", "reset", "zoë"]).await;
    assert_eq!(gateway.database.count(SESSIONS).await, 0);
}

#[tokio::test]
async fn guessing_is_limited_and_keeps_no_known_browser_out() {
    let gateway = Gateway::start(&[]).await;
    let (owner, stranger) = (Browser::signed_in(&gateway.url, ACCOUNT).await, Browser::new(&gateway.url));
    owner.post("/sign-out", &[]).await;
    let attempt = async |browser: &Browser, name, password| {
        browser.post("/sign-in", &[("username", name), ("password", password)]).await
    };
    for name in ["nobody", "", "nul\0"].into_iter().chain([ACCOUNT; 10]) {
        attempt(&stranger, name, "a guess").await.assert_shows(403, "name or password is wrong");
    }
    attempt(&stranger, "OWNER", PASSWORD).await.assert_shows(429, "Try again in");
    assert_eq!(attempt(&owner, ACCOUNT, PASSWORD).await.url.path(), "/");
}

#[tokio::test]
async fn forms_from_other_sites_are_refused_and_sign_in_leads_to_no_other_site() {
    let gateway = Gateway::start(&[]).await;
    let browser = Browser::new(&gateway.url);
    let fields = [("username", ACCOUNT), ("password", PASSWORD)];
    for (name, value) in [("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")] {
        let page = Page::of(browser.form("/sign-in", &fields).header(name, value)).await;
        page.assert_shows(403, "another site");
        assert!(page.headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
    }
    for next in ["//127.0.0.1:1", "/\\127.0.0.1:1", "/\t/127.0.0.1:1", "http://127.0.0.1:1"] {
        let page = browser.post("/sign-in", &[fields[0], fields[1], ("next", next)]).await;
        assert_eq!(page.url.as_str(), format!("{}/", gateway.url), "{next}");
    }
}

#[tokio::test]
async fn behind_https_the_cookies_are_secure_and_bound_to_the_host() {
    let gateway = Gateway::start(&["--public-url", "https://longarm.example"]).await;
    let cookies = Browser::cookies_at_sign_in(&gateway.url, ACCOUNT).await;
    assert_eq!(cookies.len(), 2);
    for cookie in cookies {
        assert!(
            cookie.starts_with("__Host-") && ["Secure", "HttpOnly"].iter().all(|it| cookie.contains(it)),
            "{cookie}"
        );
    }
}

#[tokio::test]
async fn a_sign_in_that_a_reset_overtakes_is_refused() {
    let gateway = Gateway::start(&[]).await;
    let mut resetting = gateway.database.connect().await;
    sqlx::raw_sql("BEGIN; UPDATE accounts SET password = NULL").execute(&mut resetting).await.unwrap();
    let browser = Browser::new(&gateway.url);
    let commit = async {
        until("the old password has matched", async || gateway.database.count(SESSIONS).await == 1).await;
        sqlx::raw_sql("COMMIT").execute(&mut resetting).await.unwrap();
    };
    let (page, ()) =
        tokio::join!(browser.post("/sign-in", &[("username", ACCOUNT), ("password", PASSWORD)]), commit);
    page.assert_shows(403, "just been changed");
    assert_eq!(browser.get("/pair").await.url.path(), "/sign-in");
}
