use longarm_testkit::harness::{
    ACCOUNT, Client, Database, Gateway, Home, Stack, binary, code, free_port, text, until,
};
use serde_json::json;

#[tokio::test]
async fn up_needs_nothing_set_up_and_comes_back_with_its_data_after_a_kill() {
    let (home, address) = (Home::default(), format!("127.0.0.1:{}", free_port()));
    std::fs::create_dir(home.path().join("project")).unwrap();
    let up = ["up", "project", "--listen", &address, "--no-discovery", "--no-sandbox"];
    let mut process = home.spawn(&up);
    assert!(process.prints("Next:").await);
    assert!(
        process.log().contains(&format!("http://{address}/mcp"))
            && process.log().contains("/set-password?code=")
    );
    assert!(home.refusal(&["up", "--listen", &address]).await.contains("--listen"));

    let client = Client::new(
        &format!("http://{address}"),
        &home.run(&["token", "create", "--account", "OWNER"]).await,
    );
    home.run(&["device", "agent", "add", "scripted", "--", binary("scripted-agent").to_str().unwrap()]).await;
    let device = async || client.call("list_devices", json!({})).await["devices"].take();
    until("the agent is listed", async || device().await[0]["agents"] == json!(["scripted"])).await;
    let before = device().await;
    let task = client
        .call(
            "agent_send",
            json!({ "workspace_id": before[0]["workspaces"][0]["workspace_id"], "message": "hello" }),
        )
        .await;
    client.finish(&task).await;

    process.kill().await;
    let mut process = home.spawn(&up);
    assert!(process.prints("Next:").await);
    let after = device().await;
    assert_eq!((after.as_array().unwrap().len(), &after[0]["workspaces"]), (1, &before[0]["workspaces"]));
    assert_eq!(client.status(&task).await["output"], "hello");
    assert!(process.terminate().await.success());
    assert!(home.run(&["account", "list"]).await.starts_with("owner"));
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(&home.state().metadata().unwrap().permissions()) & 0o077,
        0
    );
}

#[tokio::test]
async fn each_mistake_is_one_line_that_names_the_mend() {
    let gateway = Gateway::start(&[]).await;
    let (home, fresh, closed_port) = (&gateway.home, Home::default(), free_port());
    let unreachable = format!("postgres://user:hunter2@127.0.0.1:{closed_port}/longarm");
    let code = home.run(&["pairing-code", "--account", ACCOUNT]).await;
    Home::default().run(&["device", "pair", &format!("{}/mcp", gateway.url), "--code", &code]).await;
    for (home, arguments, mend) in [
        (home, &["serve", "--listen", gateway.url.trim_start_matches("http://")][..], "--listen"),
        (home, &["serve", "--listen", "127.0.0.1:0"], "--nats-url"),
        (home, &["serve", "--listen", "127.0.0.1:0", "--database-url", "mysql://x"], "--database-url"),
        (home, &["serve", "--listen", "127.0.0.1:0", "--database-url", &unreachable], "--database-url"),
        (home, &["account", "add", "OWNER"], "exists"),
        (home, &["token", "create", "--account", "nobody"], "account list"),
        (&fresh, &["up", "missing"], "create the folder"),
        (&fresh, &["device", "deny", "."], "not an allowed folder"),
        (&fresh, &["device", "run"], "device pair"),
        (&fresh, &["device", "pair", &gateway.url, "--code", &code], "used"),
        (&fresh, &["device", "pair", "http://longarm.example", "--code", "x"], "https://"),
        (
            &fresh,
            &["device", "pair", &format!("http://127.0.0.1:{closed_port}"), "--code", "x"],
            "cannot reach",
        ),
        (&fresh, &["device", "agent", "add", "x", "--", "no-such-program"], "install it"),
        (&fresh, &["call", "list_devices"], "LONGARM_TOKEN"),
    ] {
        let line = home.refusal(arguments).await;
        assert!(line.contains(mend) && !line.contains("hunter2"), "{arguments:?}: {line}");
    }
}

#[tokio::test]
async fn a_database_from_a_newer_version_is_refused_untouched() {
    let (database, home) = (Database::create().await, Home::default());
    home.run(&["account", "list", "--database-url", &database.url]).await;
    database.execute("INSERT INTO _sqlx_migrations SELECT 9999, 'later', now(), true, '', 0").await;
    assert!(
        home.refusal(&["serve", "--listen", "127.0.0.1:0", "--database-url", &database.url])
            .await
            .contains("newer Longarm")
    );
    assert_eq!(database.count("SELECT count(*) FROM settings WHERE name = 'public_url'").await, 0);
}

#[tokio::test]
async fn call_follows_a_task_and_streams_its_output() {
    let stack = Stack::start().await;
    let mut home = Home::default();
    home.env = vec![
        ("LONGARM_URL".into(), stack.client.url.clone()),
        ("LONGARM_TOKEN".into(), stack.client.token.clone()),
    ];
    assert!(home.run(&["call", "list_devices"]).await.contains(&stack.workspace_id));
    let send = |message| json!({ "workspace_id": stack.workspace_id, "message": message }).to_string();

    let mut process = home.spawn(&["call", "agent_send", &send("[[say early]][[wait go]]")]);
    assert!(process.prints("early").await);
    stack.device.write("go", "");
    assert!(process.exit().await.success());
    assert_eq!(home.run(&["call", "agent_send", &send("[[flood 64000]]")]).await.lines().count(), 1000);
    assert!(!home.try_run(&["call", "agent_send", &send("[[fail no]]")], "").await.status.success());
}

#[tokio::test]
async fn the_daemon_follows_its_config_and_an_unreadable_one_allows_nothing() {
    let stack = Stack::start().await;
    let (peer, home) = (stack.peer().await, &stack.device.home);
    assert!(home.run(&["device", "status", "--no-discovery"]).await.contains("connected"));
    let config = home.state().join("device/config.toml");
    let sound = std::fs::read_to_string(&config).unwrap();

    std::fs::write(&config, sound.replace("\"ask\"", "\"all\"")).unwrap();
    let refused = stack.send(&peer, "hello").await;
    assert!(
        code(&refused) == "not_allowed" && text(&refused["error"]["message"]).contains("config.toml: line"),
        "{refused}"
    );
    // Passed over, these would leave a part of the folder at a higher level than its owner wrote.
    for folder in ["~/project/private", "project/private", "/tmp/../project/private"] {
        let lowered = format!("[folders]\n{folder:?} = \"read\"\n");
        std::fs::write(&config, sound.replace("[folders]\n", &lowered)).unwrap();
        let refused = stack.send(&peer, "hello").await;
        assert!(
            text(&refused["error"]["message"]).contains(&format!("{folder} as its full path")),
            "{refused}"
        );
    }
    // As a Windows editor saves it.
    std::fs::write(&config, format!("\u{feff}{}", sound.replace('\n', "\r\n"))).unwrap();
    assert_eq!(stack.send(&peer, "hello").await["output"], "hello");

    home.run(&["device", "deny", "project"]).await;
    assert_eq!(code(&stack.send(&peer, "hello").await), "not_allowed");
    until("the folder is not listed", async || {
        stack.client.device(&stack.device.id).await["workspaces"] == json!([])
    })
    .await;
}

#[tokio::test]
async fn resetting_an_account_revokes_its_tokens_and_removing_it_cuts_off_its_devices() {
    let mut stack = Stack::start().await;
    stack.send(&stack.peer().await, "a private prompt").await;
    assert!(stack.gateway.home.run(&["account", "reset", ACCOUNT]).await.contains("/set-password?code="));
    until("the token is refused", async || {
        stack.client.request("ping", json!({})).send().await.unwrap().status() == 401
    })
    .await;
    assert_eq!(stack.gateway.home.run(&["token", "list"]).await, "");

    stack.gateway.home.run(&["account", "remove", ACCOUNT]).await;
    assert!(!stack.device.daemon().exit().await.success());
    assert_eq!(
        stack
            .gateway
            .database
            .count("SELECT (SELECT count(*) FROM tasks) + (SELECT count(*) FROM task_events)")
            .await,
        0
    );
    let logs = stack.gateway.process.log() + &stack.device.daemon().log();
    assert!(!logs.contains("private prompt") && !logs.contains(&stack.client.token), "{logs}");
}

#[tokio::test]
async fn the_tool_reference_is_current() {
    let page = include_str!("../../../../docs/tools.md");
    assert!(Home::default().run(&["tools"]).await == page.trim(), "run `longarm tools > docs/tools.md`");
}
