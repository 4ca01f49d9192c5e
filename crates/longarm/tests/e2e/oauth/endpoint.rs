//! `/mcp` and the discovery documents, as loose hosts use them.

use longarm_testkit::harness::{ACCOUNT, App, Browser, Gateway, Page, json_answer, text};
use serde_json::json;

#[tokio::test]
async fn any_probe_leads_to_sign_in() {
    let gateway = Gateway::start(&[]).await;
    let host = Browser::new(&gateway.url);
    for path in ["/mcp", "/mcp/"] {
        for method in ["GET", "HEAD", "POST", "DELETE"] {
            let probe = Page::of(host.request(method, path).header("accept", "text/html")).await;
            let metadata = format!("{}/.well-known/oauth-protected-resource{path}", gateway.url);
            assert_eq!(probe.status, 401);
            assert_eq!(probe.headers["www-authenticate"], format!("Bearer resource_metadata=\"{metadata}\""));
            assert_eq!(
                json_answer(host.request("GET", &metadata)).await.1["resource"],
                format!("{}{path}", gateway.url)
            );
        }
    }
    let stale = Page::of(host.request("POST", "/mcp").bearer_auth("stale")).await;
    assert!(stale.headers["www-authenticate"].to_str().unwrap().contains("invalid_token"));
    for document in ["oauth-protected-resource", "oauth-authorization-server", "openid-configuration"] {
        for suffix in ["", "/mcp"] {
            let page = host.get(&format!("/.well-known/{document}{suffix}")).await;
            assert!(
                page.status == 200
                    && page.headers["access-control-allow-origin"] == "*"
                    && !page.html.contains("\"openid\"")
            );
        }
    }

    let typed = gateway.url.replace("127.0.0.1", "localhost");
    let request = host
        .request("GET", "/.well-known/oauth-protected-resource")
        .header("host", &typed["http://".len()..]);
    let resource = json_answer(request).await.1["resource"].take();
    assert_eq!(text(&resource), format!("{typed}/mcp"));
    let person = Browser::signed_in(&gateway.url, ACCOUNT).await;
    App::register(&gateway.url, json!({})).await.code(&person, json!({ "resource": resource })).await;
}

#[tokio::test]
async fn loose_requests_are_served_and_other_origins_are_not() {
    let allowed = "https://inspector.example";
    let gateway = Gateway::start(&["--allow-origin", allowed]).await;
    let (client, host) = (gateway.client(ACCOUNT).await, Browser::new(&gateway.url));
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
    for (name, value) in [
        ("accept", "application/json"),
        ("accept", "text/event-stream"),
        ("content-type", "text/plain"),
        ("mcp-session-id", "from-last-week"),
        ("mcp-protocol-version", "2025-11-25"),
        ("origin", allowed),
    ] {
        for (method, params) in [("initialize", &hello), ("tools/list", &json!({}))] {
            let body = json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params }).to_string();
            let request =
                host.request("POST", "/mcp/").bearer_auth(&client.token).header(name, value).body(body);
            let (status, answer) = json_answer(request).await;
            assert!(status == 200 && answer["result"].is_object(), "{name}: {value}: {status} {answer}");
        }
    }
    for method in ["GET", "DELETE"] {
        assert_eq!(json_answer(host.request(method, "/mcp").bearer_auth(&client.token)).await.0, 405);
    }
    assert_eq!(
        json_answer(client.request("tools/list", json!({})).header("origin", "https://other.example"))
            .await
            .0,
        403
    );
    for (origin, may) in [(allowed, true), ("https://other.example", false)] {
        for (method, status) in [("OPTIONS", 200), ("POST", 401)] {
            let request = host
                .request(method, "/mcp")
                .header("origin", origin)
                .header("access-control-request-method", "POST");
            let page = Page::of(request).await;
            assert_eq!(
                (page.status.as_u16(), page.headers.contains_key("access-control-allow-origin")),
                (status, may)
            );
        }
    }
}

#[tokio::test]
async fn one_challenge_asks_for_every_missing_scope() {
    let gateway = Gateway::start(&[]).await;
    let client = gateway.client_with(ACCOUNT, "mcp").await;
    let job = json!({ "workspace_id": "01000000-0000-7000-8000-000000000000", "goal": "x", "check_command": "true", "push": true });
    let refused = client.call_whole("agent_run_loop", job).await;
    let challenge = text(&refused["_meta"]["mcp/www_authenticate"][0]);
    assert!(challenge.ends_with(r#"scope="agents write shell mcp""#), "{challenge}");
}
