//! Work that nobody watches: real agents racing, and a nightly loop that ends in a green pull request on Gitea.

use longarm_testkit::{
    git::{git, publish_project},
    gitea::Gitea,
    harness::{ACCOUNT, Browser, Device, Gateway, Stack, assert_has, eventually, text, until},
    receiver::Receiver,
    scripted_model::ScriptedModel,
};
use serde_json::{Value, json};

use crate::rig::{RealAgent, desk::Desk, isolated, tool};

#[test]
fn codex_and_claude_code_race_in_the_sandbox_and_the_one_that_passes_wins() {
    isolated(async {
        let model = ScriptedModel::start().await;
        let gateway = Gateway::start(&[]).await;
        let mut device = Device::pair(&gateway, "Home PC").await;
        device.use_sandbox();
        for agent in [RealAgent::Codex, RealAgent::Claude] {
            agent.add_to(&mut device, &model).await;
        }
        let stack = Stack::around(gateway, device).await;
        stack.device.write("add.js", "module.exports = (a, b) => a-b;\n");
        publish_project(&stack.device.folder);
        // Claude Code tells its commands that it runs them.
        for (winner, signs) in [("claude", ["+", "*"]), ("codex", ["*", "+"])] {
            let goal = format!(
                "Mend add\n[[shell if [ -n \"$CLAUDECODE\" ]; then s='{}'; else s='{}'; fi; sed -i \"s/a-b/a${{s}}b/\" add.js]]",
                signs[0], signs[1]
            );
            let check = "node -e 'process.exit(require(\"./add\")(2, 3) - 5)'";
            let call = json!({ "goal": goal, "agents": ["codex", "claude"], "check_command": check, "max_rounds": 1 });
            let done = stack.client.completed(&stack.call("agent_run_loop", call).await).await;
            assert_has(&done, json!({ "sandboxed": true, "files": ["add.js"] }));
            for attempt in done["attempts"].as_array().unwrap() {
                let (won, code) = (
                    attempt["agent"] == winner,
                    git(&stack.device.folder, &format!("show {}:add.js", text(&attempt["branch"]))),
                );
                assert_eq!(
                    (attempt["won"] == true, code.contains("a+b"), code.contains("a*b")),
                    (won, won, !won),
                    "{done}"
                );
            }
            let place = json!({ "workspace_id": done["workspace_id"], "peer_id": done["peer_id"] });
            stack.client.completed(&stack.send(&place, "[[shell touch again]]").await).await;
            assert!(std::fs::exists(format!("{}/again", text(&done["path"]))).unwrap());
        }
    });
}

/// Makes the schedule due, and gives its run.
async fn next_night(desk: &Desk, nights: usize) -> Value {
    desk.stack.gateway.database.execute("UPDATE schedules SET next_run = now(), check_at = now()").await;
    eventually("it runs", async || {
        let runs = desk.stack.client.call("schedule_list", json!({})).await["schedules"][0]["runs"].clone();
        runs.as_array().filter(|runs| runs.len() == nights).map(|runs| runs[0].clone())
    })
    .await
}

#[test]
fn a_nightly_loop_ends_in_a_green_pull_request_and_one_notification() {
    isolated(async {
        let receiver = Receiver::start().await;
        let flags = ["--allow-private-host", &receiver.address];
        let (desk, gitea) =
            tokio::join!(Desk::with(&flags, &[]), async { Gitea::start(&tool("forges/bin/gitea")).await });
        desk.owner("git init -q; mkdir -p .gitea/workflows; echo 1 >version");
        desk.owner("echo '{on: pull_request, jobs: {test: {runs-on: test, steps: [run: make]}}}' >.gitea/workflows/ci.yml");
        desk.owner("git add .; git commit -qm first");
        desk.publish_to(&gitea, "shop").await;
        let (client, database) = (&desk.stack.client, &desk.stack.gateway.database);
        let goal = "Update the dependencies\n[[run test -e current || echo 2 >version]]";
        let arguments = json!({ "workspace_id": desk.stack.workspace_id, "goal": goal, "check_command": "test -s version", "pull_request": true });
        let nightly = json!({ "cron": "0 3 29 2 *", "time_zone": "Europe/Berlin", "tool": "agent_run_loop", "arguments": arguments });
        client.call("schedule_set", nightly).await;
        let settled = || {
            until("it is settled", async || {
                database.count("SELECT count(open_task) FROM schedules").await == 0
            })
        };

        // On the first night, the owner allows such pushes for always.
        let first = next_night(&desk, 1).await;
        let asked = client.wait_for(&first, "needs_approval").await;
        assert!(desk.question(&asked).await.contains("any new longarm/ branch"));
        let answer = json!({ "task_id": first["task_id"], "approval_id": asked["approval"]["approval_id"], "decision": "allow_always", "wait_seconds": 0 });
        client.call("task_approve", answer).await;
        gitea.end_next_job(true, "fine").await;
        assert_has(&client.completed(&first).await, json!({ "checks": "passed", "rounds": 1 }));
        settled().await;

        Browser::signed_in(&desk.stack.gateway.url, ACCOUNT)
            .await
            .add_channel("webhook", &receiver.url("/hook"), &[])
            .await;
        let second = next_night(&desk, 2).await;
        gitea.end_next_job(false, "error: the lock file is stale [[append lock 2]]").await;
        gitea.end_next_job(true, "fine").await;
        let told = receiver.wait_for("/hook", "task.ended", 200).await.json();
        assert_has(&told["data"], json!({ "task_id": second["task_id"], "status": "completed" }));
        let done = client.status(&second).await;
        assert_has(&done, json!({ "checks": "passed", "rounds": 2, "sandboxed": true, "files_changed": 2 }));
        let request = gitea.pull_request("shop", done["pull_request"]["number"].as_u64().unwrap()).await;
        assert_has(&request, json!({ "state": "open", "merged": false, "title": "Update the dependencies" }));
        assert_eq!((&request["head"]["sha"], receiver.posts("/hook").len()), (&done["commit"], 1));
        settled().await;

        // An agent that does nothing about a failed check gets no further rounds, and nothing is called pushed twice.
        let third = next_night(&desk, 3).await;
        gitea.end_next_job(false, "error: the runner is full").await;
        let stuck = client.finish(&third).await;
        assert_has(
            &stuck,
            json!({ "status": "failed", "checks": "failed", "rounds": 2, "files": ["version"] }),
        );
        assert_eq!(text(&stuck["output"]).matches("committed as").count(), 1, "{stuck}");
        assert!(!text(&stuck["next"]).contains("git_merge"), "{stuck}");
        settled().await;

        // A night with nothing to do leaves nothing behind.
        desk.owner("touch current; git add .; git commit -qm current");
        let before = desk.owner("git worktree list; git branch");
        let idle = client.completed(&next_night(&desk, 4).await).await;
        assert_has(&idle, json!({ "committed": false, "pull_request": null }));
        assert_eq!(desk.owner("git worktree list; git branch"), before);
    });
}
