//! A grant's life: its scopes, its refresh tokens, its signing key and its end.

use longarm_testkit::harness::{ACCOUNT, App, Browser, Stack, json_answer, query_of, text, until};
use serde_json::json;

use super::{is_accepted, start};

#[tokio::test]
async fn the_person_chooses_the_scopes() {
    let (_gateway, person, app) = start(&[]).await;
    let defaults = "agents read write shell mcp models";
    for (asked, ticked, granted) in [
        ("", &[][..], defaults),
        ("agents read write shell mcp models model-admin approve offline_access", &[], defaults),
        ("openid", &["read", "approve"], "read approve"),
        ("read write", &["read", "shell"], "read"),
    ] {
        let consent = person.get(&app.authorization_url(json!({ "scope": asked }))).await;
        let fields =
            Vec::from_iter(ticked.iter().map(|&scope| ("scope", scope)).chain([("decision", "allow")]));
        let back = query_of(&person.submit(&consent, &fields).await.location());
        let (_, tokens) = json_answer(app.exchange(&text(&back["code"]), json!({}))).await;
        assert_eq!(tokens["scope"], granted);

        let wider = json!({ "grant_type": "refresh_token", "refresh_token": tokens["refresh_token"], "scope": "read model-admin" });
        let (_, narrowed) = json_answer(app.form("/oauth/token", wider)).await;
        assert_eq!(
            app.client(&narrowed).call("connection_diagnostics", json!({})).await["scopes"],
            json!(["read"])
        );
    }
}

#[tokio::test]
async fn a_superseded_refresh_token_works_for_an_hour_and_then_revokes() {
    let (mut gateway, person, app) = start(&[]).await;
    let first = app.connect(&person).await;
    let mut newest = first.clone();
    for _ in 0..3 {
        newest = app.refresh(&newest["refresh_token"]).await.1;
    }
    gateway.crash().await;
    let age = "UPDATE refresh_tokens SET superseded_at = superseded_at - interval '40 minutes'";
    gateway.database.execute(age).await;
    assert_eq!(app.refresh(&first["refresh_token"]).await.1["refresh_token"], newest["refresh_token"]);
    assert!(is_accepted(&app.client(&newest)).await);

    gateway.database.execute(age).await;
    assert_eq!(app.refresh(&first["refresh_token"]).await.1["error"], "invalid_grant");
    assert!(!is_accepted(&app.client(&newest)).await);
    assert_eq!(app.refresh(&newest["refresh_token"]).await.1["error"], "invalid_grant");
}

#[tokio::test]
async fn a_second_use_of_a_code_revokes_what_the_first_gave() {
    let (_gateway, person, app) = start(&[]).await;
    let (bystander, code) = (app.connect(&person).await, app.code(&person, json!({})).await);
    let (_, tokens) = json_answer(app.exchange(&code, json!({}))).await;
    assert!(is_accepted(&app.client(&tokens)).await);
    assert_eq!(json_answer(app.exchange(&code, json!({}))).await.1["error"], "invalid_grant");
    assert!(!is_accepted(&app.client(&tokens)).await && is_accepted(&app.client(&bystander)).await);
    assert_eq!(app.refresh(&tokens["refresh_token"]).await.1["error"], "invalid_grant");
}

#[tokio::test]
async fn rotating_the_signing_key_signs_nobody_out() {
    let (gateway, person, app) = start(&[]).await;
    let old = app.connect(&person).await;
    let published = async || {
        json_answer(person.request("GET", "/oauth/jwks")).await.1["keys"].as_array().unwrap().clone()
    };
    gateway.home.run(&["rotate-signing-key"]).await;
    let (_, new) = app.refresh(&old["refresh_token"]).await;
    assert!(is_accepted(&app.client(&old)).await && is_accepted(&app.client(&new)).await);
    assert_eq!(published().await.iter().filter(|key| key["x"].is_string() && key["d"].is_null()).count(), 2);

    gateway.home.run(&["rotate-signing-key", "--revoke-old"]).await;
    until("the old keys' tokens are refused", async || !is_accepted(&app.client(&new)).await).await;
    assert!(!is_accepted(&app.client(&old)).await && published().await.len() == 1);
    assert!(is_accepted(&app.client(&app.refresh(&new["refresh_token"]).await.1)).await);
}

#[tokio::test]
async fn revoking_holds_at_once_and_cancels_the_grants_tasks() {
    let stack = Stack::start().await;
    let person = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let (app, other) = (
        App::register(&stack.gateway.url, json!({})).await,
        App::register(&stack.gateway.url, json!({})).await,
    );
    for kind in ["access_token", "refresh_token"] {
        let tokens = app.connect(&person).await;
        let client = app.client(&tokens);
        let endless =
            json!({ "workspace_id": stack.workspace_id, "message": "[[wait never]]", "wait_seconds": 0 });
        let task = client.call("agent_send", endless).await;
        for (by, status, remains) in [(&other, 400, true), (&app, 200, false), (&app, 200, false)] {
            assert_eq!(
                json_answer(by.form("/oauth/revoke", json!({ "token": tokens[kind] }))).await.0,
                status
            );
            assert_eq!(is_accepted(&client).await, remains);
        }
        stack.client.wait_for(&task, "cancelled").await;
    }
}
