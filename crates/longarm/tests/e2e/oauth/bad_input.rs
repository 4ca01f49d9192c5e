//! Faulty requests get the error that the RFCs name, go to no unverified address, and cost no grant.

use longarm_testkit::harness::{App, Browser, json_answer, query_of, text, until};
use serde_json::json;

use super::{is_accepted, start};

#[tokio::test]
async fn at_the_authorization_endpoint() {
    let (gateway, person, app) = start(&[]).await;
    for (changes, error) in [
        (json!({ "client_id": "unknown\0" }), "invalid_client"),
        (json!({ "client_id": "" }), "invalid_request"),
        (json!({ "redirect_uri": "https://other.example/callback" }), "invalid_request"),
        (json!({ "redirect_uri": "https://app.example/callback/more" }), "invalid_request"),
        (json!({ "redirect_uri": "https://app.example/more/../callback" }), "invalid_request"),
        (json!({ "redirect_uri": "https://APP.example:443/callback" }), "invalid_request"),
        (json!({ "redirect_uri": "https://app.example:8443/callback" }), "invalid_request"),
    ] {
        let url = app.authorization_url(changes);
        person.get(&url).await.assert_shows(400, error);
        person.post(&url, &[("decision", "allow")]).await.assert_shows(400, error);
    }
    let uris = ["http://localhost:1111/back", "editor://auth/back"];
    let native =
        App::register(&gateway.url, json!({ "redirect_uris": uris, "client_name": "<script>\0" })).await;
    for (changes, error) in [
        (json!({ "response_type": "token" }), "unsupported_response_type"),
        (json!({ "code_challenge": "" }), "invalid_request"),
        (json!({ "code_challenge_method": "plain" }), "invalid_request"),
        (json!({ "resource": "https://other.example/mcp" }), "invalid_target"),
    ] {
        let answer = query_of(&person.get(&native.authorization_url(changes.clone())).await.location());
        assert_eq!([&answer["error"], &answer["state"], &answer["iss"]], [error, "a&b c", &gateway.url]);
        for browser in [&person, &Browser::new(&gateway.url)] {
            browser.get(&app.authorization_url(changes.clone())).await.assert_shows(400, error);
        }
    }
    person.get(&(app.authorization_url(json!({})) + "&state=2")).await.assert_shows(400, "state only once");
    let consent = person.get(&app.authorization_url(json!({}))).await;
    let denied = query_of(&person.submit(&consent, &[("decision", "deny")]).await.location());
    assert!(denied["error"] == "access_denied" && denied["code"].is_null());

    for uri in ["http://localhost:2222/back", uris[1]] {
        let consent = person.get(&native.authorization_url(json!({ "redirect_uri": uri }))).await;
        assert!(!consent.html.contains("<script>"));
        consent.assert_shows(200, "Any program on this device");
        let back = person.submit(&consent, &[("decision", "allow")]).await;
        assert!(back.location().as_str().starts_with(&format!("{uri}?code=")));
    }
}

#[tokio::test]
async fn at_the_token_endpoint() {
    let (gateway, person, app) = start(&[]).await;
    let (other, code) = (App::register(&gateway.url, json!({})).await, app.code(&person, json!({})).await);
    for (changes, status, error) in [
        (json!({ "grant_type": "password" }), 400, "unsupported_grant_type"),
        (json!({ "code_verifier": "" }), 400, "invalid_request"),
        (json!({ "code_verifier": "x".repeat(43) }), 400, "invalid_grant"),
        (json!({ "redirect_uri": "https://app.example/other" }), 400, "invalid_grant"),
        (json!({ "resource": "https://other.example/mcp" }), 400, "invalid_target"),
        (json!({ "client_id": other.client_id }), 400, "invalid_grant"),
        (json!({ "client_id": "unknown" }), 401, "invalid_client"),
        (json!({ "padding": "x".repeat(20_000) }), 413, "invalid_request"),
    ] {
        let answer = json_answer(app.exchange(&code, changes)).await;
        assert_eq!((answer.0, answer.1["error"].as_str()), (status, Some(error)), "{}", answer.1);
    }
    let (_, tokens) = json_answer(app.exchange(&code, json!({}))).await;
    let guess = app.exchange(&code, json!({ "code_verifier": "x".repeat(43) }));
    for replay in [guess, other.exchange(&code, json!({}))] {
        assert_eq!(json_answer(replay).await.1["error"], "invalid_grant");
    }
    assert_eq!(other.refresh(&tokens["refresh_token"]).await.1["error"], "invalid_grant");
    assert!(is_accepted(&app.client(&tokens)).await);

    let late = app.code(&person, json!({})).await;
    gateway.database.execute("UPDATE authorization_codes SET expires_at = now()").await;
    assert_eq!(json_answer(app.exchange(&late, json!({}))).await.1["error"], "invalid_grant");

    let (_, registered) =
        json_answer(App::registration(&gateway.url, json!({ "token_endpoint_auth_method": null }))).await;
    let (app, secret) =
        (App::new(&gateway.url, &text(&registered["client_id"])), text(&registered["client_secret"]));
    let (first, second) = (app.code(&person, json!({})).await, app.code(&person, json!({})).await);
    let (third, escaped) =
        (app.code(&person, json!({})).await, |it: &str| it.replace('-', "%2D").replace('_', "%5F"));
    for (request, status) in [
        (app.exchange(&first, json!({})), 401),
        (app.exchange(&first, json!({})).basic_auth(&app.client_id, Some("wrong")), 401),
        (app.exchange(&first, json!({ "client_id": "" })).basic_auth(&app.client_id, Some(&secret)), 200),
        (app.exchange(&second, json!({ "client_secret": secret })), 200),
        (app.exchange(&third, json!({})).basic_auth(escaped(&app.client_id), Some(escaped(&secret))), 200),
    ] {
        assert_eq!(json_answer(request).await.0, status);
    }
}

#[tokio::test]
async fn registrations_are_checked_limited_bounded_and_swept() {
    let (mut gateway, person, app) = start(&[]).await;
    let tokens = app.connect(&person).await;
    let register = async |changes| json_answer(App::registration(&gateway.url, changes)).await;
    for uri in [
        "javascript:0",
        "data:,",
        "file:///x",
        "http://app.example/",
        "https://app.example/#x",
        "https://a@app.example/",
        "/x",
    ] {
        assert_eq!(
            register(json!({ "redirect_uris": [uri] })).await.1["error"],
            "invalid_redirect_uri",
            "{uri}"
        );
    }
    for changes in [json!({ "redirect_uris": 1 }), json!({ "token_endpoint_auth_method": "tls_client_auth" })]
    {
        assert_eq!(register(changes).await.1["error"], "invalid_client_metadata");
    }
    let description = text(&register(json!({ "redirect_uris": "é\\" })).await.1["error_description"]);
    assert!(description.is_ascii() && !description.contains(['"', '\\']), "{description}");

    let (database, all) = (&gateway.database, "SELECT count(*) FROM oauth_clients");
    database.execute("INSERT INTO oauth_clients (id, name, redirect_uris) SELECT n, '', '{}' FROM generate_series(1, 5100) n").await;
    assert_eq!((register(json!({})).await.0, database.count(all).await), (201, 5001));
    database.execute("UPDATE attempts SET count = 60, resets_at = now() + interval '1 hour'").await;
    assert_eq!(register(json!({})).await.0, 429);

    database.execute("UPDATE oauth_clients SET stored_at = now() - interval '1 year'").await;
    gateway.crash().await;
    until("unused registrations are swept", async || gateway.database.count(all).await == 1).await;
    assert_eq!(app.refresh(&tokens["refresh_token"]).await.0, 200);
}
