//! Every kind of secret, tried in every place that takes one.

use jsonwebtoken::{EncodingKey, Header};
use longarm_testkit::harness::{
    ACCOUNT, App, Browser, Client, Gateway, Page, json_answer, text, until, with,
};
use serde_json::{Value, json};

use super::{is_accepted, start};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Mcp,
    Refresh,
    Exchange,
    SessionCookie,
    PasswordLink,
    Pairing,
    DeviceRequests,
}
use Place::*;

const PLACES: [Place; 7] = [Mcp, Refresh, Exchange, SessionCookie, PasswordLink, Pairing, DeviceRequests];

async fn pair(url: &str, code: &str) -> (u16, Value) {
    json_answer(
        Browser::new(url).request("POST", "/device/pair").json(&json!({ "code": code, "name": "PC" })),
    )
    .await
}

async fn opens(app: &App, place: Place, secret: &str) -> bool {
    let (url, stranger) = (&app.gateway_url, Browser::new(&app.gateway_url));
    let request = match place {
        Mcp => return is_accepted(&Client::new(url, secret)).await,
        Refresh => return app.refresh(&json!(secret)).await.0 == 200,
        Pairing => return pair(url, secret).await.0 < 300,
        Exchange => app.exchange(secret, json!({})),
        SessionCookie => {
            stranger.request("GET", "/pair").header("cookie", format!("longarm_session={secret}"))
        }
        PasswordLink => stranger.request("GET", "/set-password").query(&[("code", secret)]),
        DeviceRequests => stranger.request("DELETE", "/device/pair").bearer_auth(secret),
    };
    let page = Page::of(request).await;
    page.status.is_success() && page.url.path() != "/sign-in"
}

/// One secret of each kind for the account, with the one place where it belongs.
async fn secrets(gateway: &Gateway, app: &App, account: &str) -> Vec<(&'static str, String, Option<Place>)> {
    let (url, person) = (&gateway.url, Browser::signed_in(&gateway.url, account).await);
    let cookies = Browser::cookies_at_sign_in(url, account).await;
    let cookie = |name: &str| {
        cookies.iter().find_map(|line| line.strip_prefix(name)?.split(['=', ';']).nth(1)).unwrap().to_owned()
    };
    let tokens = app.connect(&person).await;
    let pairing_code = async || gateway.home.run(&["pairing-code", "--account", account]).await;
    let offer = person.request("POST", "/device/offer").json(&json!({ "name": "PC" }));
    let offered = json_answer(offer).await.1;
    person.post("/pair", &[("code", &text(&offered["short_code"])), ("decision", "allow")]).await;
    let db = longarm_store::db::open(&gateway.database.url).await.unwrap();
    let id = longarm_identity::accounts::named(&db, account).await.unwrap().id;
    let link = longarm_identity::codes::password_link(&db, "", id).await.unwrap();
    let registered =
        json_answer(App::registration(url, json!({ "token_endpoint_auth_method": null }))).await.1;
    vec![
        ("access token", text(&tokens["access_token"]), Some(Mcp)),
        ("long-lived token", gateway.client(account).await.token, Some(Mcp)),
        ("refresh token", text(&tokens["refresh_token"]), Some(Refresh)),
        ("authorization code", app.code(&person, json!({})).await, Some(Exchange)),
        ("session cookie", cookie("longarm_session"), Some(SessionCookie)),
        ("known-browser cookie", cookie("longarm_browser"), None),
        ("password link", link.split_once('=').unwrap().1.into(), Some(PasswordLink)),
        ("pairing code", pairing_code().await, Some(Pairing)),
        ("allowed offer", text(&offered["code"]), Some(Pairing)),
        ("short code", text(&offered["short_code"]), None),
        (
            "device credential",
            text(&pair(url, &pairing_code().await).await.1["credential"]),
            Some(DeviceRequests),
        ),
        ("client secret", text(&registered["client_secret"]), None),
    ]
}

#[tokio::test]
async fn each_secret_works_in_its_own_place_alone() {
    let (gateway, _, app) = start(&[]).await;
    let secrets = secrets(&gateway, &app, ACCOUNT).await;
    let stored =
        "SELECT count(*) FROM database_to_xml(true, false, '') dump WHERE strpos(dump::text, 'SECRET') > 0";
    for (kind, secret, own) in &secrets {
        for place in PLACES.into_iter().filter(|&place| Some(place) != *own) {
            assert!(!opens(&app, place, secret).await, "the {kind} was accepted at {place:?}");
        }
        assert_eq!(
            gateway.database.count(&stored.replace("SECRET", secret)).await,
            0,
            "the {kind} is stored"
        );
    }
    for (kind, secret, own) in &secrets {
        if let Some(place) = *own {
            assert!(opens(&app, place, secret).await, "the {kind} was refused");
            let works_once = matches!(place, Exchange | Pairing | DeviceRequests);
            assert_eq!(opens(&app, place, secret).await, !works_once, "the {kind}, a second time");
        }
        assert!(!gateway.process.log().contains(secret), "the {kind} is in the log");
    }
}

#[tokio::test]
async fn none_outlasts_its_accounts_reset_or_removal() {
    let (gateway, person, app) = start(&[]).await;
    let bystander = app.connect(&person).await;
    for action in ["reset", "remove"] {
        gateway.add_account(action).await;
        let secrets = secrets(&gateway, &app, action).await;
        assert!(opens(&app, Mcp, &secrets[0].1).await);
        gateway.home.run(&["account", action, action]).await;
        until("the gateway has heard", async || !opens(&app, Mcp, &secrets[0].1).await).await;
        for (kind, secret, own) in secrets {
            let Some(place) = own else { continue };
            let stays_paired = place == DeviceRequests && action == "reset";
            assert_eq!(opens(&app, place, &secret).await, stays_paired, "the {kind} after {action}");
        }
    }
    assert!(is_accepted(&app.client(&bystander)).await);
}

#[tokio::test]
async fn an_access_token_is_for_one_issuer_audience_account_and_hour() {
    let (gateway, person, app) = start(&[]).await;
    gateway.add_account("other").await;
    let token = text(&app.connect(&person).await["access_token"]);
    let others = app.connect(&Browser::signed_in(&gateway.url, "other").await).await;
    let read = |token: &str| jsonwebtoken::dangerous::insecure_decode::<Value>(token).unwrap();
    let (ours, theirs) = (read(&token), read(&text(&others["access_token"])).claims);
    let key = sqlx::query_scalar("SELECT private_key FROM signing_keys");
    let key: Vec<u8> = key.fetch_one(&mut gateway.database.connect().await).await.unwrap();
    let sign = |header: &Header, changes| {
        jsonwebtoken::encode(header, &with(&ours.claims, changes), &EncodingKey::from_ec_der(&key)).unwrap()
    };
    assert!(opens(&app, Mcp, &sign(&ours.header, json!({}))).await);

    let mut untyped = ours.header.clone();
    untyped.typ = Some("JWT".into());
    let (signed, _) = token.rsplit_once('.').unwrap();
    for (what, forged) in [
        ("another audience", sign(&ours.header, json!({ "aud": "https://other.example/mcp" }))),
        ("no audience", sign(&ours.header, json!({ "aud": null }))),
        ("another issuer", sign(&ours.header, json!({ "iss": "https://other.example" }))),
        ("another account", sign(&ours.header, json!({ "sub": theirs["sub"] }))),
        ("another account's grant", sign(&ours.header, json!({ "grant_id": theirs["grant_id"] }))),
        ("more than was granted", sign(&ours.header, json!({ "scope": "approve" }))),
        ("a past hour", sign(&ours.header, json!({ "exp": ours.claims["iat"].as_i64().unwrap() - 1 }))),
        ("another type", sign(&untyped, json!({}))),
        ("no signature", format!("{signed}.")),
        (
            "another's signature",
            format!("{signed}.{}", text(&others["access_token"]).rsplit('.').next().unwrap()),
        ),
    ] {
        assert!(!opens(&app, Mcp, &forged).await, "{what}");
    }

    let code = gateway.home.run(&["pairing-code", "--account", ACCOUNT]).await;
    let device = pair(&gateway.url, &code).await.1["device_id"].take();
    assert!(app.client(&others).device(&text(&device)).await.is_null());
    assert!(Client::new(&gateway.url, &token).device(&text(&device)).await.is_object());
}
