//! Connecting an app that is connected already.

use longarm_testkit::harness::{Client, PASSWORD, json_answer, query_of, text};
use serde_json::json;

use super::{is_accepted, start};

#[tokio::test]
async fn a_narrower_grant_replaces_the_wider_unless_the_person_keeps_it() {
    let (_gateway, person, app) = start(&[]).await;
    let connect = async |fields: &[(&str, &str)]| -> Client {
        let consent = person.get(&app.authorization_url(json!({}))).await;
        let allowed = person.submit(&consent, &[fields, &[("decision", "allow")]].concat()).await;
        let code = text(&query_of(&allowed.location())["code"]);
        app.client(&json_answer(app.exchange(&code, json!({}))).await.1)
    };
    let (first, second) = (connect(&[]).await, connect(&[]).await);
    assert!(is_accepted(&first).await && is_accepted(&second).await);

    let consent = person.get(&app.authorization_url(json!({}))).await;
    let kept = format!("earlier-{}", consent.between("name=\"earlier-", "\""));
    let narrow = connect(&[("scope", "read"), (&kept, "keep")]).await;
    assert!(is_accepted(&narrow).await && is_accepted(&first).await != is_accepted(&second).await);
    connect(&[("scope", "read")]).await;
    assert!(is_accepted(&narrow).await && !is_accepted(&first).await && !is_accepted(&second).await);
}

#[tokio::test]
async fn consent_is_never_given_for_another_account_than_the_page_named() {
    let (gateway, person, app) = start(&[]).await;
    let consent = person.get(&app.authorization_url(json!({}))).await;
    gateway.add_account("other").await;
    person.post("/sign-in", &[("username", "other"), ("password", PASSWORD)]).await;
    let refused = person.submit(&consent, &[("decision", "allow")]).await;
    refused.assert_shows(409, "Signed in as <bdi>other");
    assert_eq!(gateway.database.count("SELECT count(*) FROM authorization_codes").await, 0);
}
