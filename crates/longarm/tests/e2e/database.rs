use longarm_testkit::harness::{ACCOUNT, App, Browser, Database, Device, Gateway, Stack, code};
use serde_json::json;

#[tokio::test]
async fn a_database_of_the_first_release_is_migrated_whole() {
    let mut stack = Stack::start().await;
    let app = App::register(&stack.gateway.url, json!({})).await;
    let tokens = app.connect(&Browser::signed_in(&stack.gateway.url, ACCOUNT).await).await;
    let peer = stack.peer().await;
    let turn = stack.send(&peer, "before").await;

    stack.gateway.process.kill().await;
    let as_it_was =
        "ALTER TABLE app_grants DROP exchange_hash; DELETE FROM _sqlx_migrations WHERE version = 5";
    stack.gateway.database.execute(as_it_was).await;
    stack.gateway.start_again().await;

    assert!(app.refresh(&tokens["refresh_token"]).await.1["access_token"].is_string());
    assert!(
        app.connect(&Browser::signed_in(&stack.gateway.url, ACCOUNT).await).await["access_token"].is_string()
    );
    assert_eq!(stack.client.status(&turn).await["output"], "before");
    assert_eq!(stack.client.finish(&stack.send(&peer, "after").await).await["output"], "after");
}

#[tokio::test]
async fn tasks_are_committed_durably_whatever_the_servers_defaults() {
    let database = Database::create().await;
    let name = database.url.rsplit_once("/test_").unwrap().1.split('?').next().unwrap().to_owned();
    for setting in ["synchronous_commit = off", "default_transaction_isolation = serializable"] {
        database.execute(&format!("ALTER DATABASE test_{name} SET {setting}")).await;
    }
    let gateway = Gateway::on(database, &[]).await;
    gateway.add_account(ACCOUNT).await;
    let spy = "
        CREATE TABLE seen (settings text);
        CREATE FUNCTION spy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation');
            RETURN NULL;
        END $$;
        CREATE TRIGGER spy AFTER INSERT OR UPDATE ON tasks FOR EACH ROW EXECUTE FUNCTION spy()";
    gateway.database.execute(spy).await;
    let device = Device::pair(&gateway, "Home PC").await;
    let stack = Stack::around(gateway, device).await;
    assert_eq!(stack.send(&stack.peer().await, "hello").await["status"], "completed");

    let database = &stack.gateway.database;
    assert!(database.count("SELECT count(*) FROM seen").await >= 4);
    assert_eq!(database.count("SELECT count(*) FROM seen WHERE settings <> 'on, read committed'").await, 0);
}

#[tokio::test]
async fn a_statement_that_the_database_rejects_is_a_bug_and_no_outage() {
    let stack = Stack::start().await;
    stack.gateway.database.execute("ALTER TABLE ai_sessions RENAME goal TO aim").await;
    let refused = stack.client.call("list_ai_sessions", json!({})).await;
    assert_eq!(code(&refused), "internal", "{refused}");
    assert!(stack.gateway.process.log().contains("bug:"));
}
