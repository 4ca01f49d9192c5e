//! The scripted agent obeys the directives in its prompt, so a check's output or a finding steers its next round.

use std::path::Path;

use longarm_testkit::{
    git::{git, publish_project},
    harness::{ACCOUNT, Stack, code, text, until, with},
    model_servers::{CHAT, ModelServer, Step},
};
use serde_json::{Value, json};

/// Passes once the file `mended` exists. Otherwise it prints `advice`.
const CHECK: &str = "test -f mended || { cat advice; exit 7; }";

async fn project(access: &str, advice: &str) -> Stack {
    let stack = Stack::start().await;
    stack.device.write("advice", advice);
    publish_project(&stack.device.folder);
    stack.allow(access).await;
    stack
}

async fn run(stack: &Stack, arguments: Value) -> Value {
    stack.client.finish(&stack.call("agent_run_loop", arguments).await).await
}

#[tokio::test]
async fn a_failed_check_goes_back_to_the_agent_while_the_gateway_is_down() {
    let mut stack = project("full", "[[append mended yes]]").await;
    let (folder, go) = (stack.device.folder.clone(), stack.device.home.path().join("go"));
    stack.device.write("unfinished", "the user's own");
    let goal = format!("Mend it\n[[append started once]][[wait {}]]", go.display());
    let arguments =
        json!({ "goal": goal, "check_command": CHECK, "branch": "mend", "push": true, "wait_seconds": 0 });
    let task = stack.call("agent_run_loop", arguments).await;
    stack.client.wait_for(&task, "running").await;
    stack.gateway.process.kill().await;
    std::fs::write(go, "").unwrap();
    until("it is pushed", async || !git(folder.join("../origin.git"), "branch --list mend").is_empty()).await;
    stack.gateway.start_again().await;

    let done = stack.client.finish(&task).await;
    let expected = json!({
        "status": "completed", "rounds": 2, "verdict": "passed", "pushed": true, "files_changed": 2, "insertions": 2,
        "commit": git(&folder, "rev-parse mend"),
    });
    assert_eq!(with(&done, expected), done);
    assert!(text(&done["output"]).contains("exit code 7") && done["check"]["passed"] == true, "{done}");
    assert_eq!(git(&folder, "show --name-only --format=%s mend"), "Mend it\n\nmended\nstarted");
    assert_eq!(git(&folder, "status --short --branch"), "## main\n?? unfinished");

    let peer = json!({ "workspace_id": done["workspace_id"], "peer_id": done["peer_id"] });
    let recalled = stack.send(&peer, "[[recall]]").await;
    assert!(text(&recalled["output"]).contains("Mend it"), "{recalled}");
}

#[tokio::test]
async fn a_check_that_keeps_failing_is_a_failure_and_the_work_can_go_on() {
    let stack = project("full", "[[append tried again]][[say All tests pass.]]").await;
    let folder = &stack.device.folder;
    let failed =
        run(&stack, json!({ "goal": "Try", "check_command": CHECK, "max_rounds": 2, "push": true })).await;
    assert_eq!(
        (code(&failed), &failed["rounds"], &failed["verdict"]),
        ("agent_failed", &json!(2), &json!("failed"))
    );
    assert_eq!((&failed["check"]["exit_code"], &failed["files_changed"]), (&json!(7), &json!(1)));
    let branch = text(&failed["branch"]);
    assert!(branch.starts_with("longarm/try-") && Path::new(&text(&failed["path"])).join("tried").exists());
    assert_eq!(git(folder, "log --all --format=%s"), "first");

    let again = json!({ "workspace_id": failed["workspace_id"], "goal": "[[append mended yes]]", "check_command": CHECK });
    assert_eq!(run(&stack, again).await["commit"], git(folder, &format!("rev-parse {branch}")));

    for (arguments, expected) in [
        (json!({ "goal": "x", "branch": "main" }), "conflict"),
        (json!({ "goal": "x", "reviewer": "nobody" }), "agent_unavailable"),
        (json!({ "goal": " " }), "invalid_argument"),
        (json!({ "goal": "x", "check_command": " " }), "invalid_argument"),
        (json!({ "goal": "x", "max_rounds": 1000 }), "invalid_argument"),
    ] {
        assert_eq!(code(&stack.call("agent_run_loop", arguments.clone()).await), expected, "{arguments}");
    }
    for (scopes, lacking) in [("agents,shell", "write scope"), ("agents,write", "shell scope")] {
        let arguments = json!({ "workspace_id": stack.workspace_id, "goal": "x", "check_command": "true" });
        let refused =
            stack.gateway.client_with(ACCOUNT, scopes).await.call("agent_run_loop", arguments).await;
        assert!(text(&refused["error"]["message"]).contains(lacking), "{refused}");
    }
}

#[tokio::test]
async fn only_a_reviewers_clear_approval_lets_the_work_through() {
    let stack = project("ask", "").await;
    // The reviewer is sent the goal too, and so says and tries the same.
    let reviewed = |said: &str, more: Value| {
        let goal = format!("[[write note hello]][[say {said}]]");
        with(&json!({ "goal": goal, "reviewer": "scripted", "max_rounds": 1 }), more)
    };
    let unclear = run(&stack, reviewed(". I would not approve", json!({}))).await;
    assert_eq!(
        (code(&unclear), &unclear["review"]["verdict"]),
        ("agent_failed", &json!("unclear")),
        "{unclear}"
    );
    assert!(text(&unclear["review"]["findings"]).starts_with("denied"), "{unclear}");

    let objected = run(&stack, reviewed(". Add a test. VERDICT: CHANGES", json!({ "max_rounds": 2 }))).await;
    assert_eq!(
        (&objected["rounds"], &objected["review"]["verdict"]),
        (&json!(2), &json!("changes_requested"))
    );
    let peer = json!({ "workspace_id": objected["workspace_id"], "peer_id": objected["peer_id"] });
    assert!(text(&stack.send(&peer, "[[recall]]").await["output"]).contains("A reviewer has read"));
    let reviewer = with(&peer, json!({ "peer_id": objected["reviewer_peer_id"] }));
    assert!(text(&stack.send(&reviewer, "[[recall]]").await["output"]).contains("+hello"));

    // Without a sandbox the check needs a person, as the push always does.
    let more = json!({ "branch": "good", "check_command": "true", "push": true });
    let task = stack.call("agent_run_loop", reviewed(". **Verdict: approve**", more)).await;
    if !longarm_testkit::harness::is_sandbox_run() {
        stack.client.decide(&task, "allow").await;
    }
    until("the push is asked for", async || {
        stack.client.status(&task).await["approval"]["summary"]
            .as_str()
            .is_some_and(|it| it.starts_with("Push"))
    })
    .await;
    stack.client.decide(&task, "deny").await;
    let done = stack.client.finish(&task).await;
    assert_eq!((code(&done), &done["pushed"]), ("not_allowed", &json!(false)));
    assert_eq!(done["commit"], git(&stack.device.folder, "rev-parse good"));
}

#[tokio::test]
async fn a_loop_has_its_worktree_to_itself_and_stops_when_cancelled() {
    let stack = project("full", "").await;
    let arguments = json!({ "goal": "[[append work done]]", "check_command": "sleep 600", "branch": "slow" });
    let task = stack.call("agent_run_loop", with(&arguments, json!({ "wait_seconds": 0 }))).await;
    until("the check runs", async || stack.client.status(&task).await["phase"] == "Round 1: the check runs")
        .await;
    assert_eq!(code(&run(&stack, json!({ "goal": "Another", "branch": "slow" })).await), "conflict");

    stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
    let cancelled = stack.client.wait_for(&task, "cancelled").await;
    assert!(cancelled["verdict"].is_null() && Path::new(&text(&cancelled["path"])).join("work").exists());
    assert_eq!(git(&stack.device.folder, "log --all --format=%s"), "first");
}

#[tokio::test]
async fn a_local_model_reviews_but_cannot_do_the_work() {
    let (stack, server) = (project("full", "").await, ModelServer::lm_studio());
    stack.device.home.run(&["device", "model-server", "add", &server.url()]).await;
    until("it is listed", async || stack.client.device(&stack.device.id).await["model_servers"].is_array())
        .await;
    for refused in [json!({ "agent": CHAT }), json!({ "reviewer": "nobody" })] {
        assert_eq!(code(&run(&stack, with(&refused, json!({ "goal": "x" }))).await), "agent_unavailable");
    }
    assert_eq!(git(&stack.device.folder, "branch"), "* main");

    let answers = ["Add [[append second too]]\nVERDICT: CHANGES", "Good.\nVERDICT: APPROVE"];
    server.engine().steps.extend(answers.map(|answer| Step::Say(answer.into())));
    let done = run(&stack, json!({ "goal": "[[append first one]]", "reviewer": CHAT })).await;
    assert_eq!(with(&done, json!({ "status": "completed", "rounds": 2, "files_changed": 2 })), done);
    assert!(server.engine().chats.last().unwrap().to_string().contains("+too"));

    // The agent wakes in the new folder when its worktree is closed and opened again.
    let peer = json!({ "workspace_id": done["workspace_id"], "peer_id": done["peer_id"] });
    stack.call("workspace_close", json!({ "workspace_id": done["workspace_id"] })).await;
    stack
        .client
        .call("workspace_open", json!({ "path": stack.device.folder, "branch": done["branch"] }))
        .await;
    assert_eq!(text(&stack.send(&peer, "[[run cat second]]").await["output"]).trim(), "too");
}
