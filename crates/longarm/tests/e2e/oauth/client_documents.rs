//! Fetching client documents, and the guard on the outbound client. Every connection here is to our own listeners.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::{
    Json, Router,
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Redirect},
    routing::get,
};
use longarm_gateway::outbound::is_public;
use longarm_testkit::harness::{App, Browser, with};
use serde_json::json;

use super::{ALLOW_LOOPBACK, serve, start};

#[test]
fn addresses_are_classified() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.255.255 192.168.0.1 198.19.0.1 224.0.0.1 \
        255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 2001::1 2001:db8::1 2002:a00:1:: fd00::1 fe80::1 ff02::1";
    let public =
        "11.0.0.0 100.128.0.0 172.32.0.0 223.255.255.255 ::ffff:11.0.0.0 64:ff9b::11.0.0.0 2001:200:: 2a00::";
    for (addresses, expected) in [(private, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[tokio::test]
async fn no_connection_is_made_to_a_private_address() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let (gateway, person, _) = start(&[]).await;
    for origin in ["https://127.0.0.1", "https://localhost", "https://[::ffff:7f00:1]", "http://localhost"] {
        let app = App::new(&gateway.url, &format!("{origin}:{port}/client.json"));
        person.get(&app.authorization_url(json!({}))).await.assert_shows(400, "--allow-private-host");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn bad_documents_are_refused_and_the_last_good_copy_is_kept() {
    let fetches = Arc::new(AtomicUsize::new(0));
    let counted = fetches.clone();
    let host = serve(|url| {
        let answer = async move |Path(name): Path<String>| {
            let good = json!({ "client_id": format!("{url}/{name}"), "client_name": "App", "redirect_uris": [App::REDIRECT_URI] });
            let changes = match name.as_str() {
                "once" if counted.fetch_add(1, SeqCst) > 0 => return StatusCode::BAD_GATEWAY.into_response(),
                "moved" => return Redirect::to("/good").into_response(),
                "html" => return "<html>".into_response(),
                "accepted" => return (StatusCode::ACCEPTED, Json(good)).into_response(),
                "nameless" => json!({ "client_name": null }),
                "huge" => json!({ "padding": "x".repeat(40_000) }),
                "borrowed" => json!({ "client_id": format!("{url}/good") }),
                "secret" => json!({ "token_endpoint_auth_method": "client_secret_basic" }),
                "script" => json!({ "redirect_uris": ["javascript:0"] }),
                _ => json!({}),
            };
            Json(with(&good, changes)).into_response()
        };
        Router::new().route("/{name}", get(answer))
    })
    .await;
    let (gateway, person, _) = start(&ALLOW_LOOPBACK).await;
    let app = |name: &str| App::new(&gateway.url, &format!("{host}/{name}"));
    for (name, cause) in [
        ("moved", "answered 303"),
        ("accepted", "answered 202"),
        ("nameless", "no client_name"),
        ("html", "not client metadata"),
        ("huge", "over the limit"),
        ("borrowed", "not its own address"),
        ("secret", "auth method none"),
        ("script", "no usable redirect_uris"),
        ("a/../good", "dot segments"),
    ] {
        person.get(&app(name).authorization_url(json!({}))).await.assert_shows(400, cause);
    }

    let app = app("once");
    Browser::new(&gateway.url).get(&app.authorization_url(json!({}))).await.assert_shows(200, "Sign in");
    assert_eq!(fetches.load(SeqCst), 0, "a stranger causes no fetch");
    let tokens = app.connect(&person).await;
    gateway.database.execute("UPDATE oauth_clients SET stored_at = now() - interval '1 day'").await;
    assert_eq!((app.refresh(&tokens["refresh_token"]).await.0, fetches.load(SeqCst)), (200, 1));
    app.connect(&person).await;
    assert!(fetches.load(SeqCst) > 1);
}

#[tokio::test]
#[ignore = "waits out the ten seconds that a fetch may take"]
async fn a_document_that_never_comes_is_given_up() {
    let host = serve(|_| Router::new().fallback(std::future::pending::<()>)).await;
    let (gateway, person, _) = start(&ALLOW_LOOPBACK).await;
    let app = App::new(&gateway.url, &format!("{host}/client.json"));
    person.get(&app.authorization_url(json!({}))).await.assert_shows(400, "timed out");
}
