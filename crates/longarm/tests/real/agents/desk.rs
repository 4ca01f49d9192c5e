//! One conversation, from the phone and at the desk by turns.

use std::{process::Stdio, time::Duration};

use longarm_testkit::harness::{assert_has, code, text, until};
use serde_json::{Value, json};

use super::{Scene, assert_holds};
use crate::rig::{RealAgent, for_each_agent, isolated, tool};

/// Runs a shell line as the owner, with the agents' own programs on the `PATH`.
async fn at_the_desk(scene: &Scene, line: &str) -> String {
    let packages = tool("agents/node_modules");
    let claude =
        std::fs::read_dir(packages.join("@anthropic-ai")).unwrap().flatten().map(|entry| entry.path());
    let folders = claude.filter(|package| package.join("claude").is_file()).chain([packages.join(".bin")]);
    let path = folders.map(|folder| format!("{}:", folder.display())).collect::<String>()
        + &std::env::var("PATH").unwrap();
    let mut shell = tokio::process::Command::new("sh");
    shell
        .args(["-c", line])
        .envs(scene.device.home.env.clone())
        .env("PATH", path)
        .env("HOME", scene.device.home.path());
    let output = shell.current_dir(&scene.device.folder).stdin(Stdio::null()).output().await.unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{line}: {printed}");
    printed
}

/// `resume_command`, in the form that takes one message and ends.
fn once(real: RealAgent, turn: &Value, message: &str) -> String {
    let command = text(&turn["resume_command"]);
    match real {
        RealAgent::Codex => {
            command.replace("codex resume", "codex exec --skip-git-repo-check resume")
                + &format!(" '{message}'")
        }
        RealAgent::Claude => format!("{command} -p '{message}'"),
        RealAgent::OpenCode => command.replace("opencode --", "opencode run --") + &format!(" '{message}'"),
        RealAgent::Gemini => format!("{command} --skip-trust -p '{message}'"),
    }
}

async fn alternate(scene: &Scene, real: RealAgent) -> Value {
    let peer = scene.peer().await;
    let first = scene.does(&peer, "[[say phone]]").await;
    // As long as it takes to get to the desk.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let recalled = at_the_desk(scene, &once(real, &first, "[[recall desk]]")).await;
    assert!(recalled.contains("saw: say phone; recall desk"), "{recalled}");
    assert_eq!(scene.says(&peer, "[[recall again]]").await, "saw: say phone; recall desk; recall again");
    let recalled = at_the_desk(scene, &once(real, &first, "[[recall last]]")).await;
    assert!(recalled.contains("saw: say phone; recall desk; recall again; recall last"), "{recalled}");
    peer
}

for_each_agent!(no_turn_is_lost_and_earlier_ones_are_shown);

async fn no_turn_is_lost_and_earlier_ones_are_shown(real: RealAgent) {
    let scene = Scene::new(real).await;
    let peer = alternate(&scene, real).await;
    let row = &scene.call("agent_list_peers", json!({})).await["peers"][0];
    assert_has(
        row,
        json!({ "path": scene.device.folder, "status": "completed", "last_message": "[[recall again]]" }),
    );
    scene.client.call("agent_close_peer", json!({ "peer_id": peer["peer_id"] })).await;
    assert_eq!(at_the_desk(&scene, "find ~ -name '*.sandbox-*'").await, "");

    let listed = scene.call("agent_list_peers", json!({})).await["resumable"].take();
    assert!(listed[0]["title"].is_string() && listed[1].is_null(), "{listed}");
    let resumed =
        scene.call("agent_send", json!({ "resume": listed[0]["resume"], "message": "[[say back]]" })).await;
    let resumed = scene.client.completed(&resumed).await;
    assert_eq!(resumed["output"], "back");
    let transcript = scene.client.call("agent_list_peers", json!({ "peer_id": resumed["peer_id"] })).await;
    assert_eq!(
        transcript["earlier_turns"][0],
        json!({ "message": "[[say phone]]", "output": "phone" }),
        "{transcript}"
    );
    assert_holds(&transcript["earlier_turns"][3]["output"], "recall last");
}

#[test]
fn an_idle_codex_with_no_sandbox_holds_no_lock() {
    isolated(async {
        let scene = Scene::new(RealAgent::Codex).await;
        scene.allow("full").await;
        let peer = scene.peer().await;
        let first = scene.tell(&peer, "[[say phone]]", json!({ "model": "gpt-5.5" })).await;
        let idle = || tokio::time::sleep(Duration::from_secs(2));
        idle().await;
        assert_has(
            &scene.does(&peer, "[[recall]]").await,
            json!({ "output": "saw: say phone; recall ", "model": "gpt-5.5" }),
        );
        idle().await;
        at_the_desk(&scene, &once(RealAgent::Codex, &first, "[[say desk]]")).await;
        assert_holds(&scene.does(&peer, "[[recall]]").await["output"], "say desk");
    });
}

#[test]
fn codex_is_open_in_one_place_at_a_time() {
    isolated(async {
        let scene = Scene::new(RealAgent::Codex).await;
        let peer = scene.peer().await;
        let first = scene.does(&peer, "[[say phone]]").await;
        let busy = |who| format!("[[shell touch {who}; until test -e {who}.go; do sleep 0.1; done]]");
        let turn = scene.submit(&peer, &busy("phone")).await;
        until("the turn runs", async || scene.has("phone")).await;
        let refused =
            at_the_desk(&scene, &format!("! ({})", once(RealAgent::Codex, &first, "[[say desk]]"))).await;
        assert!(refused.contains("active writer"), "{refused}");
        scene.device.write("phone.go", "");
        scene.client.completed(&turn).await;

        let unasked =
            once(RealAgent::Codex, &first, &busy("desk")).replace("exec", "exec -s danger-full-access");
        let send = async {
            until("the desk's turn runs", async || scene.has("desk")).await;
            let refused = scene.tell(&peer, "[[say phone]]", json!({})).await;
            scene.device.write("desk.go", "");
            refused
        };
        assert_eq!(code(&tokio::join!(at_the_desk(&scene, &unasked), send).1), "conflict");
    });
}

#[test]
fn a_turn_that_ran_beside_one_at_the_desk_is_told_of() {
    isolated(async {
        let scene = Scene::new(RealAgent::Claude).await;
        let peer = scene.peer().await;
        let first = scene.does(&peer, "[[say one]]").await;
        let turn = scene.submit(&peer, "[[shell touch began; until test -e go; do sleep 0.1; done]]").await;
        until("the turn runs", async || scene.has("began")).await;
        at_the_desk(&scene, &once(RealAgent::Claude, &first, "[[say desk]]")).await;
        scene.device.write("go", "");
        assert_holds(&scene.client.completed(&turn).await["next"], "also carried this conversation on");
        scene.does(&peer, "[[say next]]").await;
        let heard = scene.last_request();
        assert!(heard.contains("say desk") && heard.contains("missing from your history"), "{heard}");
    });
}
