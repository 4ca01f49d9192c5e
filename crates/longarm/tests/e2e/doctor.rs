use longarm_testkit::harness::{Home, Stack, free_port, until};

/// Whether nothing failed, and the report with its columns closed up.
async fn doctor(home: &Home) -> (bool, String) {
    let outcome = home.try_run(&["doctor", "--no-discovery", "--no-sandbox"], "").await;
    let lines =
        outcome.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
    (outcome.status.success(), lines.collect::<String>() + &outcome.stderr)
}

#[track_caller]
fn assert_says(report: &str, findings: &[&str]) {
    for finding in findings {
        assert!(report.contains(finding), "{finding:?} is not in:\n{report}");
    }
}

#[tokio::test]
async fn doctor_passes_a_working_chain_and_names_each_break() {
    let mut stack = Stack::start().await;
    let (healthy, report) = doctor(&stack.gateway.home).await;
    assert_says(&report, &["ok Database", "ok Gateway", "ok OAuth", "is not on the internet"]);
    assert!(healthy && !report.contains("Pairing"), "{report}");

    until("the daemon knows that it is connected", async || doctor(&stack.device.home).await.0).await;
    let (_, report) = doctor(&stack.device.home).await;
    assert_says(&report, &["ok OAuth", "ok Link", "ok Folder", "note Sandbox", "ok Agent scripted starts"]);
    assert!(!stack.device.home.state().join("postgres").exists(), "a device gets no database");

    let moved = stack.device.folder.with_file_name("moved");
    std::fs::rename(&stack.device.folder, &moved).unwrap();
    std::os::unix::fs::symlink(moved, &stack.device.folder).unwrap();
    assert_says(&doctor(&stack.device.home).await.1, &["FAIL Folder", "leads through a link"]);
    let folder = stack.device.folder.to_str().unwrap();
    stack.device.home.run(&["device", "deny", folder]).await;
    assert_says(&doctor(&stack.device.home).await.1, &["note Folder none is allowed"]);
    std::fs::remove_file(folder).unwrap();
    std::fs::create_dir(folder).unwrap();
    stack.device.home.run(&["device", "allow", folder]).await;

    stack.device.add_scripted_agent("broken", &["--crash-at-start"]).await;
    std::fs::remove_dir_all(&stack.device.folder).unwrap();
    stack.device.kill().await;
    stack.gateway.process.kill().await;
    let (healthy, report) = doctor(&stack.device.home).await;
    assert_says(
        &report,
        &["FAIL Gateway cannot reach", "FAIL Link no daemon", "FAIL Folder", "FAIL Agent broken", "4 failed"],
    );
    assert!(!healthy);
}

#[tokio::test]
async fn doctor_tells_a_new_user_and_a_wrong_database_url_what_to_do() {
    let mut home = Home::default();
    let (healthy, report) = doctor(&home).await;
    assert_says(&report, &["FAIL Pairing none; run `longarm up FOLDER`"]);
    assert!(!healthy);

    home.env.push(("DATABASE_URL".into(), format!("postgres://user:hunter2@127.0.0.1:{}", free_port())));
    let (_, report) = doctor(&home).await;
    assert_says(&report, &["FAIL Database cannot connect", "--database-url"]);
    assert!(!report.contains("hunter2"));
}
