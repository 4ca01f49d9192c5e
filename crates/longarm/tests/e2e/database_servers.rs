//! Database servers that are set up less generously than the embedded one.

use futures_util::future::join_all;
use longarm_testkit::harness::{
    ACCOUNT, Browser, Database, Device, Gateway, Home, Stack, eventually, json_answer,
};
use serde_json::json;

#[tokio::test]
async fn a_role_with_twelve_connections_recovers_when_all_are_dropped() {
    let admin = Database::create().await;
    let role = admin.options().get_database().unwrap().to_owned();
    admin
        .execute(&format!(
            "CREATE ROLE {role} LOGIN CONNECTION LIMIT 12; ALTER DATABASE {role} OWNER TO {role}"
        ))
        .await;
    let gateway = Gateway::on(Database { url: format!("{}&user={role}", admin.url) }, &[]).await;
    gateway.add_account(ACCOUNT).await;
    let device = Device::pair(&gateway, "Home PC").await;
    let stack = Stack::around(gateway, device).await;
    let peer = stack.peer().await;

    let drop_all = format!(
        "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE usename = '{role}'"
    );
    assert!(admin.count(&drop_all).await > 0);
    // Any of these may be refused while the gateway connects again.
    let call = async |tool: &str, arguments| {
        let request = stack.client.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        json_answer(request).await.1.pointer("/result/structuredContent").cloned().unwrap_or_default()
    };
    // Reads come first, so that they may take every connection there is.
    join_all((0..30).map(|_| call("task_status", json!({})))).await;
    join_all((0..30).map(async |number| {
        let send = json!({
            "workspace_id": stack.workspace_id, "peer_id": peer["peer_id"],
            "message": format!("[[append ran {number}]]"), "retry_token": number.to_string(),
        });
        eventually("a write works again", async || {
            (call("agent_send_peer", send.clone()).await["status"] == "completed").then_some(())
        })
        .await;
    }))
    .await;
    assert_eq!(stack.device.lines("ran").len(), 30);
}

#[tokio::test]
async fn a_latin1_database_is_refused_at_the_start_and_left_empty() {
    let database = Database::create_with("ENCODING 'LATIN1' TEMPLATE template0").await;
    let home = Home::default();
    let mut gateway = home.spawn(&["serve", "--listen", "127.0.0.1:0", "--database-url", &database.url]);
    assert!(!gateway.prints("MCP URL").await, "it started");
    assert!(!gateway.exit().await.success());
    assert!(gateway.log().contains("UTF8"), "{}", gateway.log());
    assert_eq!(database.count("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, 0);
}

#[tokio::test]
async fn a_gateway_on_a_read_only_database_is_not_ready() {
    let gateway = Gateway::start(&[]).await;
    let name = gateway.database.options().get_database().unwrap().to_owned();
    gateway.database.execute(&format!("ALTER DATABASE {name} SET default_transaction_read_only = on")).await;
    let drop_all = "SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity
                    WHERE datname = current_database() AND pid <> pg_backend_pid()";
    gateway.database.count(drop_all).await;
    let visitor = Browser::new(&gateway.url);
    let says_why = async || Some(visitor.get("/readyz").await).filter(|page| page.html.contains("read-only"));
    assert_eq!(eventually("it says why", says_why).await.status, 503);
}
