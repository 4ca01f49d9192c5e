//! The tighter rates, for those who have no token yet.

use anyhow::{Result, ensure};
use longarm_testkit::harness::{ACCOUNT, App, Browser, PASSWORD, Page};
use reqwest::RequestBuilder;
use serde_json::json;

use super::rig::{QUICK, Rig, WORK};

/// Checks that `most` of `what` get the status `usual`, and that the request `next` is refused by that name.
async fn exhaust(
    rig: &Rig,
    (most, what): (usize, &str),
    usual: u16,
    requests: impl Iterator<Item = RequestBuilder>,
    next: RequestBuilder,
) -> Result<()> {
    let all = async {
        for request in requests {
            let page = Page::of(request).await;
            ensure!(page.status == usual, "{page:?}");
        }
        Ok(())
    };
    rig.timed(&format!("up to {most} {what}"), WORK, all).await??;
    let page = rig.timed("  one more is refused", QUICK, Page::of(next)).await?;
    ensure!(page.status == 429 && page.html.contains(&format!("more than {most} {what}")), "{page:?}");
    Ok(())
}

pub async fn sign_in(rig: &Rig) -> Result<()> {
    let (known, stranger) =
        (Browser::signed_in(&rig.gateway.url, ACCOUNT).await, Browser::new(&rig.gateway.url));
    let form = |browser: &Browser, name: &str, password| {
        browser.form("/sign-in", &[("username", name), ("password", password)])
    };
    for (browser, what) in
        [(&stranger, "wrong passwords for this account"), (&known, "wrong passwords from this browser")]
    {
        let guesses = (0..10).map(|_| form(browser, ACCOUNT, "wrong"));
        exhaust(rig, (10, what), 403, guesses, form(browser, ACCOUNT, PASSWORD)).await?;
    }
    // The stranger's eleven count here too.
    let guesses = (11..100).map(|number| form(&stranger, &format!("name{number}"), "wrong"));
    exhaust(rig, (100, "wrong passwords from your network"), 403, guesses, form(&stranger, "name", "wrong"))
        .await
}

pub async fn pairing(rig: &Rig) -> Result<()> {
    let person = Browser::signed_in(&rig.gateway.url, ACCOUNT).await;
    let offer =
        || Browser::new(&rig.gateway.url).request("POST", "/device/offer").json(&json!({ "name": "PC" }));
    exhaust(rig, (20, "pairing requests"), 200, (0..20).map(|_| offer()), offer()).await?;
    ensure!(
        rig.gateway.database.count("SELECT count(*) FROM pairing_offers").await == 20,
        "an offer was lost or added"
    );
    let guess = || person.request("GET", "/pair?code=AAAA-AAAA");
    exhaust(rig, (10, "wrong pairing codes"), 404, (0..10).map(|_| guess()), guess()).await
}

pub async fn registration(rig: &Rig) -> Result<()> {
    let register = || App::registration(&rig.gateway.url, json!({}));
    exhaust(rig, (60, "registrations"), 201, (0..60).map(|_| register()), register()).await
}
