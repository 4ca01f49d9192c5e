//! Chromium, the size of a phone and with scripts off, from a new account's link to a paired computer.

use longarm_testkit::harness::{App, Gateway, Home, PASSWORD, json_answer};
use serde_json::json;

use super::{Running, node};
use crate::rig::isolated;

#[test]
fn sets_a_password_signs_in_consents_and_pairs() {
    isolated(async {
        let (gateway, computer) = (Gateway::start(&[]).await, Home::default());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let callback = format!("http://localhost:{}/callback", listener.local_addr().unwrap().port());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback("back in the app")).into_future());
        let app = App::register(&gateway.url, json!({ "redirect_uris": [callback] })).await;
        let mut pairing = computer.spawn(&["device", "pair", &gateway.url, "--name", "Laptop"]);
        assert!(pairing.prints("Waiting").await);

        let mut browser = node("browser", include_str!("browser.mjs"));
        browser
            .env("PASSWORD", PASSWORD)
            .env("PASSWORD_LINK", gateway.home.run(&["account", "add", "new"]).await)
            .env("AUTHORIZATION_URL", app.authorization_url(json!({})))
            .env(
                "PAIRING_LINK",
                pairing.log().split_whitespace().find(|word| word.contains("/pair?")).unwrap(),
            );
        let code = Running::start(&mut browser).succeed().await;

        let (_, tokens) = json_answer(app.exchange(code.trim(), json!({}))).await;
        assert_eq!(tokens["scope"], "agents read write mcp models");
        assert!(pairing.exit().await.success());
        assert_eq!(
            app.client(&tokens).call("list_devices", json!({})).await["devices"][0]["device_name"],
            "Laptop"
        );
    });
}
