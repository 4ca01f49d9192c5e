//! The steps in docs/operations.md, on the embedded database.

use longarm_testkit::harness::{Client, Home, Process, binary, free_port, with};
use serde_json::json;

async fn up(home: &Home, address: &str) -> Process {
    let mut process = home.spawn(&["up", "project", "--listen", address, "--no-discovery", "--no-sandbox"]);
    assert!(process.prints("MCP URL").await);
    process
}

#[tokio::test]
async fn a_restored_backup_works_and_reruns_nothing() {
    let (home, address) = (Home::default(), format!("127.0.0.1:{}", free_port()));
    let project = home.path().join("project");
    std::fs::create_dir(&project).unwrap();
    let agent = binary("scripted-agent");
    home.run(&["device", "agent", "add", "scripted", "--", agent.to_str().unwrap(), "--state", "talks"])
        .await;
    let mut gateway = up(&home, &address).await;
    let client = Client::new(
        &format!("http://{address}"),
        &home.run(&["token", "create", "--account", "owner"]).await,
    );
    let device = client.call("list_devices", json!({})).await["devices"][0].take();
    let workspace = json!({ "workspace_id": device["workspaces"][0]["workspace_id"] });
    let peer = client.finish(&client.call("agent_create_peer", workspace.clone()).await).await;
    let peer = with(&workspace, json!({ "peer_id": peer["peer_id"], "wait_seconds": 0 }));
    let send = async |name: &str, more: &str| {
        let message = format!("[[append ran {name}]][[say {name}]]{more}");
        client.call("agent_send_peer", with(&peer, json!({ "message": message, "retry_token": name }))).await
    };

    client.finish(&send("finished", "").await).await;
    let running = send("running", "[[wait go]]").await;
    client.wait_for(&running, "running").await;
    let queued = send("queued", "").await;
    home.run(&["postgres", "pg_dump", "--format=custom", "--file=longarm.dump"]).await;
    std::fs::write(project.join("go"), "").unwrap();
    client.finish(&send("later", "").await).await;
    assert!(gateway.terminate().await.success());

    let restore =
        ["postgres", "pg_restore", "--dbname=postgres", "--single-transaction", "--no-owner", "longarm.dump"];
    assert!(!home.try_run(&restore, "").await.status.success(), "a restore never mixes with existing data");
    std::fs::rename(home.state().join("postgres"), home.state().join("postgres.old")).unwrap();
    home.run(&restore).await;
    let _gateway = up(&home, &address).await;

    let replay = send("finished", "").await;
    assert_eq!((&replay["replayed"], &replay["output"]), (&json!(true), &json!("finished")), "{replay}");
    client.wait_for(&running, "interrupted").await;
    client.wait_for(&queued, "interrupted").await;
    let afterwards = client.finish(&send("afterwards", "").await).await;
    assert_eq!(afterwards["status"], "completed", "{afterwards}");
    assert_eq!(
        std::fs::read_to_string(project.join("ran")).unwrap(),
        "finished\nrunning\nqueued\nlater\nafterwards\n"
    );
}

#[tokio::test]
async fn a_database_that_is_not_the_gateways_is_never_backed_up() {
    let mut home = Home::default();
    assert!(home.refusal(&["postgres", "pg_dump"]).await.contains("there is no embedded database"));
    home.env.push(("DATABASE_URL".into(), "postgres:///longarm".into()));
    assert!(home.refusal(&["postgres", "pg_dump"]).await.contains("a database URL is set"));
}
