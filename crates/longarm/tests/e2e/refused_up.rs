//! An `up` that is refused changes nothing.

use std::fs;

use longarm_testkit::harness::{Database, Home, Stack, free_port};

const UP: [&str; 6] = ["up", "project", "--access", "full", "--no-discovery", "--no-sandbox"];

async fn assert_changes_nothing(home: &Home, flags: &[&str], reason: &str) {
    let stored = || {
        ["config.toml", "identity.json"]
            .map(|name| fs::read_to_string(home.state().join("device").join(name)).ok())
    };
    let before = stored();
    let line = home.refusal(&[&UP, flags].concat()).await;
    assert!(line.contains(reason), "{flags:?}: {line}");
    assert_eq!(stored(), before, "{flags:?}");
}

#[tokio::test]
async fn beside_another_up() {
    let (home, address) = (Home::default(), format!("127.0.0.1:{}", free_port()));
    fs::create_dir(home.path().join("project")).unwrap();
    let mut first = home.spawn(&["up", "project", "--listen", &address, "--no-discovery", "--no-sandbox"]);
    assert!(first.prints("Next:").await);
    assert_changes_nothing(&home, &["--listen", &address], "--listen").await;
    assert_changes_nothing(&home, &["--listen", "127.0.0.1:0"], "already runs").await;
    assert_changes_nothing(&home, &["missing", "--listen", &address], "create the folder").await;
    assert!(first.terminate().await.success());
}

#[tokio::test]
async fn on_a_computer_that_is_paired() {
    let (mut stack, database) = (Stack::start().await, Database::create().await);
    let on = |url| ["--listen", "127.0.0.1:0", "--database-url", url];
    assert_changes_nothing(&stack.device.home, &on("")[..2], "already runs").await;

    stack.device.kill().await;
    let home = &stack.device.home;
    assert_changes_nothing(home, &on(&stack.gateway.database.url), "--nats-url").await;
    assert_changes_nothing(home, &[&on(&database.url)[..], &["--first-account", " "]].concat(), "name").await;

    let identity = home.state().join("device/identity.json");
    fs::write(&identity, fs::read_to_string(&identity).unwrap().replace("http://", "https://")).unwrap();
    assert_changes_nothing(home, &on("")[..2], "device unpair").await;
    assert_changes_nothing(home, &on(&database.url), "device unpair").await;
    assert!(!home.state().join("postgres").exists());
    let written =
        "SELECT (SELECT count(*) FROM accounts) + (SELECT count(*) FROM settings WHERE name = 'public_url')";
    assert_eq!(database.count(written).await, 0);
}
