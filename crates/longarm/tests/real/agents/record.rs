//! Commands' output, images, sub-agents, slash commands, and the way out of the sandbox.

use base64::prelude::*;
use longarm_testkit::harness::{ACCOUNT, Browser, text};
use serde_json::{Value, json};

use super::{Scene, assert_holds, call};
use crate::{
    agent_profiles::PIXEL,
    rig::{RealAgent, for_each_agent},
};

/// As the console's download has them.
async fn steps(scene: &Scene, turn: &Value) -> Value {
    let browser = Browser::signed_in(&scene.gateway.url, ACCOUNT).await;
    let record = browser.get(&format!("/tasks/{}/record", text(&turn["task_id"]))).await;
    serde_json::from_str::<Value>(&record.html).unwrap()["steps"].take()
}

for_each_agent!(output_images_and_subagents_are_recorded);

async fn output_images_and_subagents_are_recorded(real: RealAgent) {
    let scene = Scene::new(real).await;
    let peer = scene.peer().await;
    let turn = scene.does(&peer, "[[shell expr 40 + 2]]").await;
    assert_holds(&steps(&scene, &turn).await, r#""output":"42""#);

    scene.device.write("shot.png", BASE64_STANDARD.decode(PIXEL).unwrap());
    let (path, job) = (scene.device.folder.join("shot.png"), "[[shell sleep 1; expr 70 + 7]]");
    let (look, delegate) = match real {
        RealAgent::Codex => {
            (call("view_image", json!({ "path": path })), call("spawn_agent", json!({ "message": job })))
        }
        RealAgent::Claude => (
            call("Read", json!({ "file_path": path })),
            call("Agent", json!({ "description": "Count", "prompt": job, "run_in_background": true })),
        ),
        RealAgent::OpenCode => (
            call("read", json!({ "filePath": path })),
            call("task", json!({ "description": "Count", "prompt": job, "subagent_type": "general" })),
        ),
        // It tells of neither.
        RealAgent::Gemini => return,
    };
    let turn = scene.does(&peer, &look).await;
    let whole = scene.client.call_whole("task_status", json!({ "task_id": turn["task_id"] })).await;
    assert_eq!(whole["content"][1]["data"], PIXEL, "{whole}");

    let turn = scene.does(&peer, &delegate).await;
    let steps = steps(&scene, &turn).await;
    assert_holds(&steps, "77");
    if real != RealAgent::OpenCode {
        assert_holds(&steps, ": Run: sleep 1; expr 70 + 7");
    }
}

for_each_agent!(slash_commands_run_unless_they_sign_out_or_install);

async fn slash_commands_run_unless_they_sign_out_or_install(real: RealAgent) {
    let scene = Scene::new(real).await;
    let skill = |name: &str| format!("---\nname: {name}\ndescription: Looks\n---\n[[say by {name}]]\n");
    let files: &[_] = match real {
        RealAgent::Codex => {
            &[(".agents/skills/myreview/SKILL.md", "myreview"), ("../.codex/skills/mine/SKILL.md", "mine")]
        }
        RealAgent::Claude => {
            &[(".claude/commands/myreview.md", "myreview"), ("../.claude/skills/mine/SKILL.md", "mine")]
        }
        RealAgent::OpenCode => {
            &[(".opencode/command/myreview.md", "myreview"), ("../.config/opencode/command/mine.md", "mine")]
        }
        RealAgent::Gemini => &[],
    };
    files.iter().for_each(|(path, name)| scene.device.write(path, skill(name)));
    longarm_testkit::git::git(&scene.device.folder, "init -q");
    let peer = scene.peer().await;
    for (_, name) in files {
        assert_holds(&scene.does(&peer, &format!("/{name} now")).await["output"], &format!("by {name}"));
    }
    match real {
        RealAgent::Codex => {
            scene.does(&peer, "/review").await;
            assert!(scene.last_request().contains("Review the current code changes"));
        }
        RealAgent::Gemini => assert_holds(&scene.does(&peer, "/about").await["output"], "ersion"),
        _ => {}
    }
    for refused in ["/logout", "/plugin install x", "/extensions install x"] {
        assert_holds(&scene.does(&peer, refused).await["next"], "plain text");
        assert!(scene.last_request().contains(&format!("Message: {refused}")));
    }
}

for_each_agent!(one_command_can_leave_the_sandbox: codex Codex, claude Claude);

async fn one_command_can_leave_the_sandbox(real: RealAgent) {
    let scene = Scene::new(real).await;
    scene.device.write("../private.txt", "only outside");
    let (peer, ask) =
        (scene.peer().await, call("run_outside_sandbox", json!({ "command": "cat ../private.txt" })));
    for (decision, told) in [("deny", "The user denied"), ("allow", "only outside")] {
        let turn = scene.tell(&peer, &ask, json!({})).await;
        assert_eq!(turn["approval"]["summary"], "Run without a sandbox: cat ../private.txt", "{turn}");
        scene.client.decide(&turn, decision).await;
        let ended = scene.client.completed(&turn).await;
        assert_holds(&ended["output"], told);
        assert_eq!(ended["denied"].is_array(), decision == "deny");
    }
    assert!(!scene.says(&peer, "[[shell cat ../private.txt]]").await.contains("only outside"));
    let reader =
        scene.settled(&scene.call("agent_send", json!({ "message": ask, "read_only": true })).await).await;
    assert_eq!(reader["output"], "no call tool offered");
}

#[test]
fn codex_knows_of_the_way_out_with_a_model_that_searches_for_tools() {
    crate::rig::isolated(async {
        let scene = Scene::new(RealAgent::Codex).await;
        scene.tell(&scene.peer().await, "[[say hello]]", json!({ "model": "gpt-5.5" })).await;
        assert!(scene.last_request().contains("run_outside_sandbox"));
    });
}

#[test]
#[ignore = "takes a minute"]
fn an_approved_command_outlives_the_turn_that_asked_for_it() {
    crate::rig::isolated(async {
        let scene = Scene::new(RealAgent::Claude).await;
        let ask = call("run_outside_sandbox", json!({ "command": "sleep 55; touch done" }));
        let turn = scene.tell(&scene.peer().await, &ask, json!({})).await;
        scene.client.decide(&turn, "allow").await;
        assert_holds(&scene.client.completed(&turn).await["next"], "The command passed");
        assert!(scene.has("done"));
    });
}
