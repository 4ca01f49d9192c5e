//! Undo at the level `ask`, in the sandbox.

use longarm_testkit::{
    git::publish_project,
    harness::{assert_has, until},
    scripted_model::ScriptedModel,
};
use serde_json::json;

use crate::rig::{RealAgent, isolated};

#[test]
fn codex_deletes_uncommitted_work_the_daemon_is_killed_and_one_call_brings_it_back() {
    isolated(async {
        let model = ScriptedModel::start().await;
        let mut stack = RealAgent::Codex.stack(&model, true).await;
        stack.device.write("README.md", "committed\n");
        publish_project(&stack.device.folder);
        stack.device.write("README.md", "committed\nuncommitted\n");
        stack.device.write("NOTES.txt", "notes\n");

        let peer = stack.peer().await;
        let command = "git checkout README.md && rm NOTES.txt && tail -f README.md";
        let turn = stack.submit(&peer, &format!("[[shell {command}]]")).await;
        until("the work has gone", async || !stack.device.folder.join("NOTES.txt").exists()).await;
        stack.take_device_offline().await;
        stack.bring_device_online().await;
        stack.client.wait_for(&turn, "interrupted").await;

        let undone =
            stack.call("workspace_undo", json!({ "task_id": turn["task_id"], "paths": ["."] })).await;
        assert_has(&undone, json!({ "restored": ["NOTES.txt", "README.md"], "conflicts": [] }));
        assert_eq!(stack.device.lines("README.md"), ["committed", "uncommitted"]);
        assert_eq!(stack.device.lines("NOTES.txt"), ["notes"]);
    });
}
