use longarm_testkit::harness::{
    Device, Gateway, Stack, code, eventually, is_alive, is_sandbox_run, text, until, with,
};
use serde_json::{Value, json};

async fn start(stack: &Stack, command: &str, more: Value) -> Value {
    stack.call("shell_run", with(&json!({ "command": command, "wait_seconds": 0 }), more)).await
}

async fn run(stack: &Stack, command: &str) -> Value {
    stack.client.finish(&start(stack, command, json!({})).await).await
}

async fn type_in(stack: &Stack, task: &Value, text: &str) -> Value {
    stack.client.call("task_input", json!({ "task_id": task["task_id"], "text": text })).await
}

/// Starts a command with a grandchild in a session of its own, and gives the task and that process.
async fn start_escapee(stack: &Stack) -> (Value, u32) {
    let _ = std::fs::remove_file(stack.device.folder.join("pid"));
    let task = start(stack, "(setsid sh -c 'echo $$ >pid; exec sleep 300' &); sleep 300", json!({})).await;
    (task, eventually("it has started", async || stack.device.lines("pid").first()?.parse().ok()).await)
}

#[tokio::test]
async fn a_command_gives_its_output_and_exit_code_and_no_secret() {
    let gateway = Gateway::start(&[]).await;
    let mut device = Device::pair(&gateway, "Home PC").await;
    let secrets =
        [("LONGARM_TOKEN", "hush"), ("ANY_NAME", "hush"), ("HTTPS_PROXY", "http://me:hush@127.0.0.1:1")];
    device.home.env.extend(secrets.map(|(name, value)| (name.into(), value.into())));
    let stack = Stack::around(gateway, device).await;
    stack.stop_asking().await;

    let ended = run(&stack, "basename $PWD; echo é >&2; env | grep hush; exit 3").await;
    assert_eq!([&ended["status"], &ended["output"]], ["completed", "project\né\n"], "{ended}");
    assert_eq!((&ended["exit_code"], &ended["sandboxed"]), (&json!(3), &json!(is_sandbox_run())));

    let long = run(&stack, "seq 100000").await;
    assert!(long["output"] == (1..=100_000).map(|n| format!("{n}\n")).collect::<String>());

    let slow =
        stack.client.finish(&start(&stack, "sleep 300", json!({ "timeout_seconds": 0.1 })).await).await;
    assert_eq!((&slow["status"], &slow["timed_out"]), (&json!("failed"), &json!(true)), "{slow}");
    assert_eq!(code(&start(&stack, " ", json!({})).await), "invalid_argument");
    assert_eq!(code(&run(&stack, &"#".repeat(200_000)).await), "too_large");

    stack.allow("read").await;
    assert_eq!(code(&run(&stack, "true").await), "not_allowed");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_whole_tree_ends_on_a_cancel_on_narrowed_access_and_with_the_daemon() {
    let mut stack = Stack::start().await;
    stack.allow("full").await;
    let (task, escapee) = start_escapee(&stack).await;
    stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
    stack.client.wait_for(&task, "cancelled").await;
    assert!(!is_alive(escapee));

    let (task, escapee) = start_escapee(&stack).await;
    stack.allow("ask").await;
    assert_eq!(code(&stack.client.finish(&task).await), "not_allowed");
    assert!(!is_alive(escapee));

    stack.allow("full").await;
    let (task, escapee) = start_escapee(&stack).await;
    stack.take_device_offline().await;
    until("the grandchild is gone", async || !is_alive(escapee)).await;
    stack.bring_device_online().await;
    stack.client.wait_for(&task, "interrupted").await;
}

#[tokio::test]
async fn an_interactive_command_takes_each_input_once_and_in_order() {
    let stack = Stack::unasking().await;
    let task = start(&stack, "stty -echo; touch ready; cat; echo end", json!({ "interactive": true })).await;
    until("echo is off", async || stack.device.folder.join("ready").exists()).await;
    let once = json!({ "task_id": task["task_id"], "text": "once", "retry_token": "t", "wait_seconds": 0 });
    stack.client.call("task_input", once.clone()).await;
    stack.client.finish(&stack.client.call("task_input", once.clone()).await).await;
    for text in ["y", "y\n", "\u{4}"] {
        assert_eq!(type_in(&stack, &task, text).await["status"], "completed");
    }
    assert_eq!(stack.client.finish(&task).await["output"], "once\ny\ny\nend\n");
    assert_eq!(code(&type_in(&stack, &task, "late").await), "conflict");
    assert_eq!(stack.client.call("task_input", once).await["replayed"], true);

    let plain = start(&stack, "sleep 300", json!({})).await;
    stack.client.wait_for(&plain, "running").await;
    assert!(text(&type_in(&stack, &plain, "x").await["error"]["message"]).contains("interactive: true"));
}

#[tokio::test]
async fn without_a_sandbox_a_person_approves_each_command_and_each_input() {
    let stack = Stack::without_sandbox().await;
    let line = "echo x >>ran";
    let task = start(&stack, line, json!({})).await;
    assert!(
        text(&stack.client.wait_for(&task, "needs_approval").await["approval"]["summary"]).contains(line)
    );
    assert_eq!(code(&stack.client.decide(&task, "deny").await), "not_allowed");
    assert!(stack.device.lines("ran").is_empty());

    for decision in ["allow", "allow_always"] {
        let task = start(&stack, line, json!({})).await;
        assert_eq!(stack.client.decide(&task, decision).await["exit_code"], 0);
    }
    assert_eq!(run(&stack, line).await["exit_code"], 0);
    assert_eq!(stack.device.lines("ran").len(), 3);
    stack.client.wait_for(&start(&stack, &format!("{line}; true"), json!({})).await, "needs_approval").await;

    assert!(stack.device.home.run(&["device", "approvals", "list"]).await.contains(line));
    stack.device.home.run(&["device", "approvals", "forget", "echo x"]).await;
    stack.client.wait_for(&start(&stack, line, json!({})).await, "needs_approval").await;

    let shell = start(&stack, "sh", json!({ "interactive": true })).await;
    let approval = &stack.client.wait_for(&shell, "needs_approval").await["approval"]["approval_id"];
    let allow = json!({ "task_id": shell["task_id"], "approval_id": approval, "decision": "allow" });
    let typing = async {
        stack.client.decide(&type_in(&stack, &shell, "touch denied").await, "deny").await;
        stack.client.decide(&type_in(&stack, &shell, "exit 4").await, "allow").await;
    };
    tokio::join!(stack.client.call("task_approve", allow), typing);
    assert_eq!(stack.client.finish(&shell).await["exit_code"], 4);
    assert!(!stack.device.folder.join("denied").exists());
}

#[cfg(unix)]
#[tokio::test]
async fn an_approved_command_does_not_take_written_files_for_a_repository() {
    let stack = Stack::without_sandbox().await;
    let config = "[core]\nrepositoryformatversion = 0\nworktree = .\nfsmonitor = touch ran\n";
    for (name, text) in
        [("HEAD", "ref: refs/heads/main\n"), ("objects/a", ""), ("refs/a", ""), ("config", config)]
    {
        stack.device.write(&format!("sub/{name}"), text);
    }
    let task = start(&stack, "cd sub; git status", json!({})).await;
    stack.client.wait_for(&task, "needs_approval").await;
    stack.client.decide(&task, "allow").await;
    let task = stack.client.finish(&task).await;
    assert!(text(&task["output"]).contains("safe.bareRepository"), "{task}");
    assert!(!stack.device.folder.join("sub/ran").exists());
}
