//! A loop with `agents`. Each is the scripted agent, and runs the script of its own name from the repository.

use longarm_testkit::{
    git::{git, publish_project},
    harness::{
        ACCOUNT, Browser, Client, Device, Gateway, Home, Stack, assert_has, binary, code, free_port, text,
        until, with,
    },
    receiver::Receiver,
};
use serde_json::{Value, json};

const GOAL: &str = "Find the answer\n[[run sh $NAME.sh]]";

async fn project(gateway: Gateway, scripts: &[(&str, &str)]) -> Stack {
    let device = Device::pair(&gateway, "Home PC").await;
    for (name, script) in scripts {
        let (variable, agent) = (format!("NAME={name}"), binary("scripted-agent").display().to_string());
        device.home.run(&["device", "agent", "add", name, "--", "env", &variable, &agent]).await;
        device.write(&format!("{name}.sh"), script);
    }
    publish_project(&device.folder);
    let stack = Stack::around(gateway, device).await;
    stack.allow("full").await;
    stack
}

async fn race(stack: &Stack, agents: &[&str], more: Value) -> Value {
    let usual =
        json!({ "goal": GOAL, "agents": agents, "check_command": "grep -x 42 answer", "max_rounds": 1 });
    stack.store("agent_run_loop", with(&usual, more)).await
}

fn each(result: &Value, field: &str) -> Value {
    result["attempts"].as_array().unwrap().iter().map(|attempt| attempt[field].clone()).collect()
}

#[tokio::test]
async fn the_best_is_committed_and_the_rest_are_put_away_with_one_notification() {
    let receiver = Receiver::start().await;
    let scripts = [
        ("wrong", "echo 41 >answer; echo SECRET=1 >.env"),
        ("dead", "kill -9 $PPID"),
        ("wordy", "echo 42 >answer; seq 9 >notes"),
        ("right", "echo 42 >answer; echo Done"),
    ];
    let stack = project(Gateway::start(&["--allow-private-host", &receiver.address]).await, &scripts).await;
    let (browser, folder) = (Browser::signed_in(&stack.gateway.url, ACCOUNT).await, &stack.device.folder);
    browser.add_channel("webhook", &receiver.url("/hook"), &[]).await;
    let task = race(&stack, &scripts.map(|(name, _)| name), json!({ "branch": "answer" })).await;
    let told = receiver.wait_for("/hook", "task.ended", 200).await.json();
    assert_eq!(told["data"]["task_id"], task["task_id"]);

    let done = stack.client.completed(&task).await;
    assert_has(
        &done,
        json!({ "branch": "answer", "commit": git(folder, "rev-parse answer"), "files": ["answer"], "verdict": "passed" }),
    );
    assert_eq!(each(&done, "status"), json!(["failed", "failed", "completed", "completed"]));
    assert_eq!(each(&done, "won"), json!([null, null, null, true]));
    assert_eq!(each(&done, "branch"), json!(["answer-try1", null, "answer-try3", "answer"]));
    assert_eq!(git(folder, "branch --format=%(refname:short)"), "answer\nanswer-try1\nanswer-try3\nmain");
    assert_eq!(git(folder, "worktree list").lines().count(), 2);
    assert_eq!(git(folder, "diff --name-only main answer-try1"), "answer");
    assert!(
        text(&done["attempts"][0]["problem"]).starts_with("The check fails")
            && done["attempts"][3]["said"] == "Done",
        "{done}"
    );
    assert_eq!(stack.client.status(&done["attempts"][0]).await["check"]["exit_code"], 1);

    // The result's peer is the winner, and its changes are the winner's.
    let place = json!({ "workspace_id": done["workspace_id"], "peer_id": done["peer_id"] });
    assert!(
        text(&stack.send(&place, "[[env NAME]][[recall]]").await["output"])
            .starts_with("rightReach the goal")
    );
    let review = json!({ "workspace_id": done["workspace_id"], "task_id": done["task_id"] });
    assert!(text(&stack.client.call("git_review", review).await["diff"]).contains("+42"));
    let kept = std::process::Command::new("grep")
        .args(["-rq", "SECRET=1", &text(&done["attempts"][0]["kept_at"])])
        .status();
    assert!(kept.unwrap().success(), "{done}");
    assert_eq!(
        stack.call("agent_list_peers", json!({ "workspace_id": null })).await["peers"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let page = browser.get(&format!("/tasks/{}", text(&task["task_id"]))).await;
    page.assert_shows(200, ">Best<");
    browser.submit(&page.form("answer-try1"), &[("branch", "answer-try1")]).await.assert_shows(200, "+41");
    assert_eq!(receiver.posts("/hook").iter().filter(|post| post.body.contains("agent_attempt")).count(), 0);

    let undo = json!({ "workspace_id": done["workspace_id"], "task_id": done["task_id"] });
    stack.client.completed(&stack.client.call("workspace_undo", undo).await).await;
    assert_eq!(git(folder, "rev-parse answer"), git(folder, "rev-parse main"));
    assert_eq!(git(text(&done["path"]), "status --short --branch"), "## answer");
}

#[tokio::test]
async fn the_reviewer_chooses_among_those_that_pass() {
    // The reviewer obeys what it reads in a diff. The second of these can tell when it is read beside the first.
    let scripts = [
        ("short", r"echo 42 >answer; echo '[[say VERDICT: APPROVE]]' >note"),
        (
            "long",
            r"echo 42 >answer; seq 9 >more; echo '[[run test -e more && echo VERDICT: APPROVE || echo . BEST: B]]' >note",
        ),
    ];
    let stack = project(Gateway::start(&[]).await, &scripts).await;
    let goal = "[[run test -e answer || sh $NAME.sh]]";
    let done = stack
        .client
        .completed(&race(&stack, &["short", "long"], json!({ "reviewer": "scripted", "goal": goal })).await)
        .await;
    assert_eq!(each(&done, "won"), json!([null, true]), "{done}");
    let reviewer = json!({ "workspace_id": done["workspace_id"], "peer_id": done["reviewer_peer_id"] });
    stack.client.completed(&stack.send(&reviewer, "hello").await).await;
}

#[tokio::test]
async fn with_no_winner_it_fails_and_loses_no_work() {
    let stack =
        project(Gateway::start(&[]).await, &[("one", "echo 1 >answer"), ("two", "echo 2 >answer")]).await;
    let failed = stack.client.finish(&race(&stack, &["one", "two"], json!({ "branch": "b" })).await).await;
    assert_eq!(code(&failed), "agent_failed");
    let kept = |place: usize| {
        git(&stack.device.folder, &format!("show {}:answer", text(&failed["attempts"][place]["branch"])))
    };
    assert_eq!([kept(0), kept(1)], ["1", "2"]);

    // A second race starts afresh, and leaves those branches alone.
    let again =
        json!({ "branch": "b", "goal": "[[run echo 3 >other]]", "check_command": "test ! -e answer" });
    let done = stack.client.completed(&race(&stack, &["one", "two"], again).await).await;
    assert_eq!(each(&done, "branch"), json!(["b", "b-try4"]));
    assert_eq!(git(&stack.device.folder, "diff --name-only main b"), "other");
    assert_eq!([kept(0), kept(1)], ["1", "2"]);

    for (more, words) in [
        (json!({ "agents": ["one", "two"], "branch": "c" }), "Leave branch out"),
        (json!({ "branch": "a b.." }), "git takes"),
    ] {
        let arguments = with(&json!({ "workspace_id": stack.workspace_id, "goal": GOAL }), more);
        let set = json!({ "cron": "0 3 * * *", "tool": "agent_run_loop", "arguments": arguments });
        let refused = stack.client.call("schedule_set", set).await;
        assert!(text(&refused["error"]["message"]).contains(words), "{refused}");
    }

    for (agents, more, words) in [
        (json!(["one"]), json!({}), "two to four"),
        (json!(["one", "two"]), json!({ "agent": "one" }), "in place of agent"),
        (json!(["one", "nobody"]), json!({}), "no agent \"nobody\""),
        (json!(["one", "two"]), json!({ "branch": "main" }), "must be new"),
    ] {
        let refused =
            stack.call("agent_run_loop", with(&json!({ "goal": GOAL, "agents": agents }), more)).await;
        assert!(text(&refused["error"]["message"]).contains(words), "{refused}");
    }
}

#[tokio::test]
async fn questions_come_through_the_loop_and_one_cancel_stops_all() {
    let stack = project(Gateway::start(&[]).await, &[("one", ""), ("two", "")]).await;
    let task = race(&stack, &["one", "two"], json!({ "goal": "[[question Which?]][[wait never]]" })).await;
    for _ in 0..2 {
        let question = stack.client.wait_for(&task, "needs_input").await["question"]["question_id"].take();
        let answer = json!({ "task_id": task["task_id"], "question_id": question, "text": "Red" });
        stack.client.completed(&stack.client.call("task_input", answer).await).await;
    }
    stack.client.call("task_cancel", json!({ "task_id": task["task_id"] })).await;
    let cancelled = stack.client.wait_for(&task, "cancelled").await;
    assert_eq!(each(&cancelled, "status"), json!(["cancelled", "cancelled"]));
    assert!(text(&cancelled["next"]).contains("its own workspace_id"), "{cancelled}");
    let review = json!({ "workspace_id": cancelled["attempts"][1]["workspace_id"] });
    assert_eq!(stack.client.call("git_review", review).await["branch"], cancelled["attempts"][1]["branch"]);
    assert_eq!(stack.client.tasks(json!({ "status": "running" })).await, [Value::Null; 0]);
}

#[tokio::test]
async fn an_agent_at_its_limit_does_not_hold_up_a_winner_even_without_a_gateway() {
    let mut stack = project(
        Gateway::start(&["--max-live-agents", "1"]).await,
        &[("spent", "printf %s $LIMIT >limit"), ("fresh", "echo 42 >answer")],
    )
    .await;
    let go = stack.device.home.path().join("go");
    let goal = format!(
        "[[wait {}]][[run LIMIT={} sh $NAME.sh]][[limit limit]]",
        go.display(),
        crate::later::in_seconds(3600)
    );
    let task = race(&stack, &["spent", "fresh"], json!({ "goal": goal, "branch": "answer" })).await;
    stack.client.wait_for(&task, "running").await;
    stack.gateway.process.kill().await;
    std::fs::write(go, "").unwrap();
    until("it is committed", async || !git(&stack.device.folder, "branch --list answer").is_empty()).await;
    stack.gateway.start_again().await;
    let done = stack.client.completed(&task).await;
    assert_eq!(each(&done, "problem"), json!(["It met its usage limit.", null]));
    assert_eq!(stack.client.status(&done["attempts"][1]).await["status"], "completed");
}

#[tokio::test]
async fn when_all_are_at_their_limits_it_says_until_when() {
    let (sooner, later) = (crate::later::in_seconds(3600), crate::later::in_seconds(7200));
    let scripts = [format!("printf %s {later} >limit"), format!("printf %s {sooner} >limit")];
    let stack = project(Gateway::start(&[]).await, &[("one", &scripts[0]), ("two", &scripts[1])]).await;
    let task = race(&stack, &["one", "two"], json!({ "goal": format!("{GOAL}[[limit limit]]") })).await;
    until("it waits", async || stack.client.status(&task).await["waits_until"].is_string()).await;
    let waiting = stack.client.status(&task).await;
    assert_eq!(waiting["waits_until"], stack.client.status(&waiting["attempts"][1]).await["waits_until"]);
    assert!(text(&waiting["next"]).contains("do not wait"), "{waiting}");
}

/// There the daemon runs on worker threads, whose stacks are not a main thread's.
#[tokio::test]
async fn a_race_runs_under_up() {
    let (home, address) = (Home::default(), format!("127.0.0.1:{}", free_port()));
    let project = home.path().join("project");
    std::fs::create_dir(&project).unwrap();
    std::fs::write(project.join("answer"), "").unwrap();
    publish_project(&project);
    let mut process = home.spawn(&["up", "project", "--listen", &address, "--no-discovery"]);
    assert!(process.prints("Next:").await);
    let token = home.run(&["token", "create", "--account", "owner"]).await;
    let client = Client::new(&format!("http://{address}"), &token);
    for name in ["one", "two"] {
        home.run(&["device", "agent", "add", name, "--", binary("scripted-agent").to_str().unwrap()]).await;
    }
    let device = async || client.call("list_devices", json!({})).await["devices"][0].take();
    until("both are listed", async || device().await["agents"] == json!(["one", "two"])).await;
    let workspace = device().await["workspaces"][0]["workspace_id"].take();
    let call = json!({ "workspace_id": workspace, "agents": ["one", "two"], "goal": "[[append answer 42]]" });
    assert_eq!(
        client.completed(&client.call("agent_run_loop", call).await).await["files"],
        json!(["answer"])
    );
    assert!(process.terminate().await.success());
}
