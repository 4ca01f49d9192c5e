use longarm_testkit::harness::Home;

#[tokio::test]
async fn an_address_with_no_scheme_is_asked_for_one() {
    let home = Home::default();
    for command in [
        &["device", "pair"][..],
        &["call", "list_devices", "--url"],
        &["device", "mcp", "add", "notes", "--url"],
        &["serve", "--public-url"],
        &["serve", "--allow-origin"],
        &["serve", "--oidc-client-id", "longarm", "--oidc-issuer"],
        &["up", "--allow-origin"],
    ] {
        for address in ["localhost:8750", "127.0.0.1:8750", "longarm.example"] {
            let line = home.refusal(&[command, &[address]].concat()).await;
            assert!(line.contains("scheme") && line.contains("https://"), "{command:?}: {line}");
        }
    }
}
