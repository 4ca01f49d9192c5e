use longarm_testkit::harness::{Database, Gateway, Home, PASSWORD};

#[tokio::test]
async fn the_first_accounts_link_is_printed_until_it_has_a_password() {
    let mut gateway = Gateway::on(Database::create().await, &["--first-account", "Ada"]).await;
    let link = format!("`Ada`: {}/set-password?code=", gateway.url);
    assert!(gateway.process.log().contains(&link));
    gateway.crash().await;
    assert!(gateway.process.log().contains(&link));

    assert!(
        gateway
            .home
            .try_run(&["account", "reset", "ada", "--password-stdin"], PASSWORD)
            .await
            .status
            .success()
    );
    gateway.crash().await;
    assert!(!gateway.process.log().contains("set-password"));
    assert_eq!(gateway.home.run(&["account", "list"]).await.lines().count(), 1);
}

#[tokio::test]
async fn an_address_that_hosted_chats_cannot_use_is_pointed_out() {
    let mut database = Database::create().await;
    for (url, reason) in [
        ("https://192.168.1.5", Some("is not on the internet")),
        ("http://longarm.example.com", Some("is not HTTPS")),
        ("https://longarm.example.com:8443", Some("is not on port 443")),
        ("https://longarm.example.com:443", None),
    ] {
        let mut gateway = Gateway::on(database, &["--public-url", url]).await;
        let log = gateway.process.log();
        assert!(reason.map_or(!log.contains("ChatGPT"), |reason| log.contains(reason)), "{url}: {log}");
        gateway.process.kill().await;
        database = gateway.database;
    }
}

#[tokio::test]
async fn a_wrong_setting_is_one_line_that_names_it() {
    for (name, value) in [
        ("LONGARM_LISTEN", "everywhere"),
        ("LONGARM_PUBLIC_URL", "longarm.example.com"),
        ("LONGARM_TRUSTED_PROXIES", "10.0.0.0/8,caddy"),
        ("LONGARM_LOG", "loud"),
        ("LONGARM_LOG_FORMAT", "xml"),
        ("LONGARM_OTLP_URL", "localhost:4317"),
        ("LONGARM_DATABASE_URL_FILE", "missing"),
    ] {
        let mut home = Home::default();
        home.env.push((name.into(), value.into()));
        let refusal = home.refusal(&["serve"]).await;
        assert!(refusal.contains(name), "{refusal}");
    }
}

#[tokio::test]
async fn a_secret_can_come_from_a_file_and_readiness_can_be_asked() {
    let mut gateway = Gateway::start(&[]).await;
    let mut home = Home::default();
    std::fs::write(home.path().join("url"), format!("\u{feff}{}\r\n", gateway.database.url)).unwrap();
    home.env.push(("LONGARM_DATABASE_URL_FILE".into(), "url".into()));
    assert!(home.run(&["account", "list"]).await.starts_with("owner"));

    let ready = ["ready", "--listen", &gateway.url.replace("http://", "")];
    home.run(&ready).await;
    gateway.process.kill().await;
    assert!(home.refusal(&ready).await.contains("no gateway answers"));
}

#[tokio::test]
async fn bash_completes_commands() {
    let home = Home::default();
    std::fs::write(home.path().join("completions"), home.run(&["completions", "bash"]).await).unwrap();
    let script = "source completions; COMP_WORDS=(longarm device pa); COMP_CWORD=2; _longarm longarm pa device; echo $COMPREPLY";
    let output =
        std::process::Command::new("bash").args(["-c", script]).current_dir(home.path()).output().unwrap();
    assert_eq!(output.stdout, b"pair\n");
}
