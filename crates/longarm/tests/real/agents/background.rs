//! What an agent does between turns.

use longarm_testkit::harness::{assert_has, eventually, text, until};
use serde_json::{Value, json};

use super::{Scene, assert_holds, call};
use crate::rig::{RealAgent, for_each_agent, isolated};

async fn follow_up(scene: &Scene) -> Value {
    let find = async || {
        scene.client.tasks(json!({})).await.into_iter().find(|task| task["tool"] == "agent_follow_up")
    };
    eventually("the agent goes on", find).await
}

/// Claude Code tells its model the description when the command ends.
fn in_background(command: &str, then: &str) -> String {
    call("Bash", json!({ "command": command, "description": then, "run_in_background": true }))
}

#[test]
fn claude_code_stays_awake_for_a_command_and_what_it_does_next_is_a_task() {
    isolated(async {
        let scene = Scene::with(RealAgent::Claude, &["--agent-idle-seconds", "1"], |_| ()).await;
        let peer = scene.peer().await;
        let then = "[[shell touch later; curl -sm 60 http://example.test]]";
        let turn = scene.does(&peer, &in_background("sleep 4", then)).await;
        assert_holds(&turn["background"], "touch later");

        let task = follow_up(&scene).await;
        assert_eq!(scene.settled(&task).await["approval"]["summary"], "Connect to example.test");
        scene.client.decide(&task, "deny").await;
        let ended = scene.client.completed(&task).await;
        assert_has(
            &ended,
            json!({ "peer_id": peer["peer_id"], "changed_files": ["later"], "overlapped": null }),
        );
        assert!(text(&ended["output"]).starts_with("tool said"), "{ended}");
        scene
            .client
            .completed(&scene.call("workspace_undo", json!({ "task_id": task["task_id"] })).await)
            .await;
        assert!(!scene.has("later"));
    });
}

#[test]
fn a_codex_command_that_outlives_its_turn_reaches_the_record() {
    isolated(async {
        let scene = Scene::with(RealAgent::Codex, &["--agent-idle-seconds", "1"], |_| ()).await;
        let command = call("exec_command", json!({ "cmd": "sleep 4; exit 3", "yield_time_ms": 250 }));
        assert_holds(&scene.does(&scene.peer().await, &command).await["background"], "sleep 4");
        let ended = scene.client.completed(&follow_up(&scene).await).await;
        assert_holds(&ended["activity"], "(exit code 3)");
    });
}

for_each_agent!(a_person_can_take_over_from_work_of_its_own: codex Codex, claude Claude);

async fn a_person_can_take_over_from_work_of_its_own(real: RealAgent) {
    let scene = Scene::new(real).await;
    let peer = scene.peer().await;
    let start = match real {
        RealAgent::Codex => call("create_goal", json!({ "objective": "Never stop" })),
        _ => in_background("sleep 1", "[[slow 3]]"),
    };
    scene.does(&peer, &start).await;
    let task = follow_up(&scene).await;
    until("it speaks", async || scene.client.status(&task).await["output"] != "").await;
    assert_holds(&scene.does(&peer, "[[say mine]]").await["output"], "mine");
    assert_eq!(scene.client.status(&task).await["status"], "completed");

    if real == RealAgent::Codex {
        let is_running = async || scene.client.tasks(json!({ "status": "running" })).await.pop();
        let again = eventually("it goes on with its goal", is_running).await;
        let cancelled = scene.client.call("task_cancel", json!({ "task_id": again["task_id"] })).await;
        let asked = scene.model.requests().len();
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        assert_eq!((&cancelled["status"], scene.model.requests().len()), (&json!("cancelled"), asked));
    }
}

#[test]
fn work_that_ends_with_the_agents_process_is_named() {
    isolated(async {
        let scene = Scene::new(RealAgent::Claude).await;
        let peer = scene.peer().await;
        scene.does(&peer, &in_background("sleep 600", "The long build")).await;
        let planning = scene.tell(&peer, "[[say A plan]]", json!({ "plan_first": true })).await;
        assert_holds(&planning["next"], "tell the user: The long build");
        assert!(scene.last_request().contains("stopped what you had left running: The long build"));
    });
}
