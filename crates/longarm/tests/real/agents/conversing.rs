//! Steering, questions, plans, and the choice of model.

use longarm_testkit::harness::{assert_has, code, text, until};
use serde_json::json;

use super::{Scene, assert_holds, call};
use crate::rig::{RealAgent, for_each_agent, isolated};

for_each_agent!(a_steer_is_heard_once_in_the_same_task);

async fn a_steer_is_heard_once_in_the_same_task(real: RealAgent) {
    let scene = Scene::new(real).await;
    let peer = scene.peer().await;
    let turn = scene.submit(&peer, "[[shell touch s1; sleep 3]]").await;
    until("it works", async || scene.has("s1")).await;
    let steer =
        json!({ "task_id": turn["task_id"], "text": "[[say leaving s2 alone]]", "retry_token": "once" });
    let delivered =
        if matches!(real, RealAgent::Codex | RealAgent::Claude) { "steered" } else { "interrupted" };
    for replayed in [false, true] {
        let input = scene.client.call("task_input", steer.clone()).await;
        assert_has(&input, json!({ "status": "completed", "delivered": delivered, "replayed": replayed }));
    }
    let turn = scene.client.completed(&turn).await;
    assert!(text(&turn["output"]).ends_with("leaving s2 alone") && turn["stopped_early"].is_null(), "{turn}");
    let recalled = scene.says(&peer, "[[recall]]").await;
    assert_eq!(recalled, "saw: shell touch s1; sleep 3; say leaving s2 alone; recall ");
}

for_each_agent!(a_question_waits_for_a_person: codex Codex, claude Claude);

async fn a_question_waits_for_a_person(real: RealAgent) {
    let scene = Scene::new(real).await;
    let peer = scene.peer().await;
    let question = |id: &str, text: &str| {
        let options =
            ["Red", "Blue"].map(|label| json!({ "label": label, "description": format!("Like {label}") }));
        let question = json!({ "question": text, "header": id, "options": options });
        let own =
            if real == RealAgent::Codex { json!({ "id": id }) } else { json!({ "multiSelect": false }) };
        longarm_testkit::harness::with(&question, own)
    };
    let tool = if real == RealAgent::Codex { "request_user_input" } else { "AskUserQuestion" };
    let both = json!({ "questions": [question("wall", "Which wall?"), question("door", "Which door?")] });
    let first = scene.tell(&peer, &call(tool, both), json!({})).await;
    assert_has(
        &first["question"],
        json!({ "text": "Which wall?\n\n- Red: Like Red\n- Blue: Like Blue", "options": ["Red", "Blue"] }),
    );
    let second = scene.answer(&first, "blue").await;
    assert_holds(&second["question"]["text"], "Which door?");
    let ended = scene.answer(&second, "Bare oak").await;
    assert_eq!(ended["status"], "completed", "{ended}");
    ["Blue", "Bare oak"].into_iter().for_each(|answer| assert_holds(&ended["output"], answer));

    let alone = scene
        .tell(&peer, &call(tool, json!({ "questions": [question("roof", "Name the roof")] })), json!({}))
        .await;
    assert_holds(&alone["question"]["text"], "Name the roof");
    scene.client.call("task_cancel", json!({ "task_id": alone["task_id"] })).await;
    assert_eq!(scene.says(&peer, "[[say on]]").await, "on");
}

for_each_agent!(its_plan_is_shown: codex Codex, claude Claude, opencode OpenCode);

async fn its_plan_is_shown(real: RealAgent) {
    let scene = Scene::new(real).await;
    let message = match real {
        RealAgent::Codex => call("update_plan", json!({ "plan": [{ "step": "Look", "status": "pending" }] })),
        RealAgent::Claude => call("TaskCreate", json!({ "subject": "Look", "description": "Around" })),
        _ => call(
            "todowrite",
            json!({ "todos": [{ "content": "Look", "status": "pending", "priority": "high" }] }),
        ),
    };
    let turn = scene.does(&scene.peer().await, &message).await;
    assert_eq!(turn["plan"], json!([{ "text": "Look", "status": "pending" }]), "{turn}");
}

for_each_agent!(nothing_changes_until_its_plan_is_accepted);

async fn nothing_changes_until_its_plan_is_accepted(real: RealAgent) {
    let scene = Scene::new(real).await;
    let asked =
        scene.call("agent_send", json!({ "message": "[[shell touch made]]", "plan_first": true })).await;
    let asked = scene.settled(&asked).await;
    assert_eq!(asked["question"]["options"], json!(["Accept", "Reject"]), "{asked}");
    let revised = scene.answer(&asked, "Name it well").await;
    assert!(scene.last_request().contains("Name it well") && !scene.has("made"));
    assert_has(
        &scene.answer(&revised, "Accept").await,
        json!({ "status": "completed", "changed_files": ["made"] }),
    );

    let peer = json!({ "workspace_id": scene.workspace_id, "peer_id": asked["peer_id"] });
    let asked = scene.tell(&peer, "[[shell touch other]]", json!({ "plan_first": true })).await;
    assert_holds(&scene.answer(&asked, "Reject").await["stopped_early"], "not accepted");
    assert!(!scene.has("other"));
    assert_eq!(scene.does(&peer, "[[shell touch third]]").await["changed_files"], json!(["third"]));
}

#[test]
fn claude_codes_own_plan_is_put_to_a_person() {
    isolated(async {
        let scene = Scene::new(RealAgent::Claude).await;
        let (peer, plan) = (scene.peer().await, call("ExitPlanMode", json!({ "plan": "1. Paint it" })));
        let asked = scene.tell(&peer, &plan, json!({ "plan_first": true })).await;
        assert_holds(&asked["question"]["text"], "1. Paint it");
        let revised = scene.answer(&asked, "Sand it first").await;
        assert!(scene.last_request().contains("Sand it first"));
        assert_eq!(scene.answer(&revised, "yes").await["status"], "completed");
        assert!(scene.last_request().contains("Carry it out"));

        scene.does(&peer, &call("EnterPlanMode", json!({}))).await;
        let asked = scene.tell(&peer, &plan, json!({})).await;
        assert_holds(&scene.answer(&asked, "Accept").await["output"], "approved");
        assert_eq!(scene.does(&peer, "[[shell touch made]]").await["changed_files"], json!(["made"]));
    });
}

for_each_agent!(model_and_effort_hold_from_then_on);

async fn model_and_effort_hold_from_then_on(real: RealAgent) {
    let mut scene = Scene::new(real).await;
    let (model, effort, answers_as, sent_as): (_, _, _, &[_]) = match real {
        RealAgent::Codex => {
            ("gpt-5.5", Some("high"), "gpt-5.5", &[r#""model":"gpt-5.5""#, r#""effort":"high""#])
        }
        RealAgent::Claude => {
            ("sonnet", Some("low"), "claude-sonnet", &[r#""model":"claude-sonnet"#, r#""effort":"low""#])
        }
        RealAgent::OpenCode => ("mock/m2", None, "mock/m2", &[r#""model":"m2""#]),
        RealAgent::Gemini => ("gemini-2.5-pro", None, "gemini-2.5-pro", &["/models/gemini-2.5-pro"]),
    };
    let peer = scene.peer().await;
    let first = scene.does(&peer, "[[say one]]").await;
    assert!(first["model"].is_string(), "{first}");
    assert_has(&first["usage"], json!({ "input_tokens": 1234, "output_tokens": 56 }));
    let chosen = scene.tell(&peer, "[[say two]]", json!({ "model": model, "effort": effort })).await;
    assert_eq!(
        code(&scene.tell(&peer, "[[say no]]", json!({ "model": first["model"], "effort": "heroic" })).await),
        "invalid_argument"
    );
    scene.stack.take_device_offline().await;
    scene.stack.bring_device_online().await;
    for turn in [chosen, scene.does(&peer, "[[say three]]").await] {
        assert!(text(&turn["model"]).starts_with(answers_as) && turn["effort"].as_str() == effort, "{turn}");
    }
    sent_as.iter().for_each(|part| assert!(scene.last_request().contains(part), "{part} was not sent"));
    let choices = &scene.client.device(&scene.device.id).await["agent_choices"][real.name()];
    assert!(choices["models"][1].is_string(), "{choices}");
    effort.inspect(|effort| assert_holds(&choices["efforts"], effort));
}
