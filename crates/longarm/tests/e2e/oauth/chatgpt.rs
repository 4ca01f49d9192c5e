//! The flow that OpenAI documents for ChatGPT, played from the first probe to a send.

use std::collections::HashSet;

use axum::{Json, Router, routing::get};
use futures_util::future::join_all;
use longarm_testkit::harness::{
    ACCOUNT, App, Browser, Client, PASSWORD, Page, Stack, json_answer, query_of, text, with,
};
use serde_json::{Value, json};

const VERSION: &str = "2026-07-28";

/// Every request has the id 0.
async fn rpc(client: &Client, chat: &str, method: &str, params: Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": VERSION,
        "io.modelcontextprotocol/clientInfo": { "name": "openai-mcp", "version": "1.0.0" },
        "io.modelcontextprotocol/clientCapabilities": {},
        "openai/session": chat,
    });
    let mut request = client.request(method, with(&params, json!({ "_meta": meta })));
    if let Some(name) = params["name"].as_str() {
        request = request.header("mcp-name", name);
    }
    let (status, mut answer) =
        json_answer(request.header("mcp-protocol-version", VERSION).header("mcp-method", method)).await;
    assert_eq!(
        (status, &answer["id"], &answer["result"]["resultType"]),
        (200, &json!(0), &json!("complete")),
        "{answer}"
    );
    answer["result"].take()
}

async fn call(client: &Client, chat: &str, tool: &str, arguments: Value) -> Value {
    rpc(client, chat, "tools/call", json!({ "name": tool, "arguments": arguments })).await
}

async fn serve_document() -> String {
    let host = super::serve(|url| {
        let document = json!({
            "client_id": format!("{url}/oauth/client.json"),
            "client_name": "ChatGPT",
            "logo_uri": format!("{url}/logo.png"),
            "redirect_uris": [App::REDIRECT_URI],
            "grant_types": ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:jwt-bearer"],
            "token_endpoint_auth_method": "private_key_jwt",
            "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
            "jwks_uri": format!("{url}/oauth/jwks.json"),
        });
        Router::new().route("/oauth/client.json", get(Json(document)))
    });
    format!("{}/oauth/client.json", host.await)
}

/// From the pasted URL to tokens, with the person unticking the `shell` scope among others.
async fn link(app: &App) -> Value {
    let (url, person) = (&app.gateway_url, Browser::new(&app.gateway_url));
    let probe = person.post("/mcp", &[]).await;
    let challenge = probe.headers["www-authenticate"].to_str().unwrap();
    let (_, resource) = json_answer(person.request("GET", challenge.split('"').nth(1).unwrap())).await;
    assert_eq!((probe.status.as_u16(), text(&resource["resource"])), (401, format!("{url}/mcp")));
    let address =
        format!("{}/.well-known/oauth-authorization-server", text(&resource["authorization_servers"][0]));
    let (_, server) = json_answer(person.request("GET", &address)).await;
    assert_eq!(server["client_id_metadata_document_supported"], true);
    assert_eq!(server["authorization_response_iss_parameter_supported"], true);

    let scopes: Vec<_> = server["scopes_supported"].as_array().unwrap().iter().map(text).collect();
    let start = app.authorization_url(json!({ "scope": scopes.join(" "), "ui_locales": "en-US" }));
    assert!(start.starts_with(&text(&server["authorization_endpoint"])));
    let consent =
        person.submit(&person.get(&start).await, &[("username", ACCOUNT), ("password", PASSWORD)]).await;
    consent.assert_shows(200, "ChatGPT");
    consent.assert_shows(200, "<strong>app.example</strong>");
    let back =
        person.submit(&consent, &[("decision", "allow"), ("scope", "agents"), ("scope", "read")]).await;
    let answer = query_of(&back.location());
    assert_eq!(
        (back.status.as_u16(), &answer["iss"], &answer["state"]),
        (303, &server["issuer"], &json!("a&b c"))
    );

    let tokens = Page::of(app.exchange(&text(&answer["code"]), json!({}))).await;
    assert_eq!(tokens.headers["cache-control"], "no-store");
    assert_eq!(tokens.headers["pragma"], "no-cache");
    serde_json::from_str(&tokens.html).unwrap()
}

#[tokio::test]
async fn links_sends_and_survives_a_burst_of_refreshes() {
    let stack = Stack::with_flags(&super::ALLOW_LOOPBACK).await;
    let app = App::new(&stack.gateway.url, &serve_document().await);
    let tokens = link(&app).await;
    assert_eq!((&tokens["scope"], &tokens["expires_in"]), (&json!("agents read"), &json!(3600)));
    let client = app.client(&tokens);

    let discovered = rpc(&client, "one", "server/discover", json!({})).await;
    assert!(text(&discovered["instructions"])[..512].contains("list_devices"));
    assert!(discovered["capabilities"]["tools"]["listChanged"] != true);
    let listed = rpc(&client, "one", "tools/list", json!({})).await;
    assert!(listed["ttlMs"].is_u64() && listed["cacheScope"] == "private");
    for tool in listed["tools"].as_array().unwrap() {
        assert_eq!(tool["securitySchemes"][0]["type"], "oauth2");
        assert_eq!(tool["securitySchemes"], tool["_meta"]["securitySchemes"]);
        assert_ne!(tool["name"], "shell_run");
    }

    let workspace = json!({ "workspace_id": stack.workspace_id, "wait_seconds": 50 });
    let created = call(&client, "one", "agent_create_peer", workspace.clone()).await;
    let send = with(
        &workspace,
        json!({ "peer_id": created["structuredContent"]["peer_id"], "message": "[[say hello]]" }),
    );
    let elsewhere = call(&client, "another", "agent_send_peer", send.clone()).await;
    assert_eq!(elsewhere["structuredContent"]["error"]["code"], "binding_mismatch");
    assert!(elsewhere["_meta"]["mcp/www_authenticate"].is_null());

    let burst = join_all((0..20).map(|_| app.refresh(&tokens["refresh_token"]))).await;
    let next: HashSet<_> = burst.iter().map(|(_, tokens)| text(&tokens["refresh_token"])).collect();
    assert!(
        next.len() == 1 && !next.contains(&text(&tokens["refresh_token"])),
        "whichever is kept must be current"
    );
    for (_, tokens) in [&burst[0], &burst[19]] {
        let sent = call(&app.client(tokens), "one", "agent_send_peer", send.clone()).await;
        assert_eq!(text(&sent["structuredContent"]["output"]).trim(), "hello", "{sent}");
    }

    let refused = call(&client, "one", "shell_run", with(&workspace, json!({ "command": "true" }))).await;
    let challenge = text(&refused["_meta"]["mcp/www_authenticate"][0]);
    assert!(refused["isError"] == true && challenge.starts_with("Bearer resource_metadata="));
    assert!(
        challenge.contains(r#"error="insufficient_scope""#)
            && challenge.ends_with(r#"scope="agents read shell""#)
    );
}
