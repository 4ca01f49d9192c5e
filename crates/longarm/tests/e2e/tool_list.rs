//! Snapshots of the tool list, which hosts cache.

use longarm_testkit::harness::{ACCOUNT, Client, Gateway, text};
use serde_json::{Value, json};

const SCOPES: [&str; 8] = ["agents", "read", "write", "shell", "mcp", "models", "model-admin", "approve"];

async fn tools(client: &Client) -> Vec<Value> {
    let mut listed = client.rpc("tools/list", json!({})).await["result"]["tools"].take();
    listed.sort_all_objects();
    serde_json::from_value(listed).unwrap()
}

#[tokio::test]
async fn the_list_for_all_scopes_is_as_recorded() {
    let gateway = Gateway::start(&[]).await;
    let tools = tools(&gateway.client_with(ACCOUNT, &SCOPES.join(",")).await).await;
    insta::assert_snapshot!("all_scopes", format!("{:#}", json!(tools)));
}

#[tokio::test]
async fn each_scopes_tools_are_as_recorded() {
    let gateway = Gateway::start(&[]).await;
    let names = async |client| {
        Vec::from_iter(tools(&client).await.iter().map(|tool| text(&tool["name"]))).join("\n  ")
    };
    let mut lists = format!("by default\n  {}\n", names(gateway.client(ACCOUNT).await).await);
    for scope in SCOPES {
        lists += &format!("{scope}\n  {}\n", names(gateway.client_with(ACCOUNT, scope).await).await);
    }
    insta::assert_snapshot!("names_by_scope", lists);
}
