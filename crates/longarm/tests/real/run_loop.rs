//! The run loop and the git tools, in the sandbox.

use std::{fs, os::unix::fs::symlink, process::Command};

use longarm_testkit::{
    git::{git, publish_project},
    harness::{Device, Gateway, Stack, text, until, with},
    scripted_model::ScriptedModel,
};
use serde_json::json;

use crate::rig::{self, RealAgent, for_each_agent};

/// The scripted model obeys the last directive that it was sent, so the failure's text steers the second round.
const TEST: &str = r#"require("node:test")("adds", () => {
  if (require("./add")(2, 3) !== 5) throw Error("[" + "[shell sed -i s/a.b.$/a+b/ add.js]" + "]");
});
"#;

async fn mends_a_failing_test_while_the_gateway_is_down(agent: RealAgent) {
    let model = ScriptedModel::start().await;
    let mut stack = agent.stack(&model, true).await;
    let folder = stack.device.folder.clone();
    stack.device.write("add.js", "module.exports = (a, b) => a-b;\n");
    stack.device.write("add.test.js", TEST);
    publish_project(&folder);

    // The check waits for the gateway's death, so that the rest of the loop runs without one.
    let arguments = json!({
        "goal": "Make the test pass\n[[shell sed -i s/a-b/a*b/ add.js]]",
        "check_command": "until [ -e go ]; do sleep 0.1; done; node --test --test-reporter tap && rm go",
        "branch": "mend",
        "wait_seconds": 0,
    });
    let task = stack.call("agent_run_loop", arguments).await;
    let mut running = task.clone();
    until("the first check runs", async || {
        running = stack.client.wait_for(&task, "running").await;
        running["phase"] == "Round 1: the check runs"
    })
    .await;
    stack.gateway.process.kill().await;
    fs::write(format!("{}/go", text(&running["path"])), "").unwrap();
    until("the work is committed", async || git(&folder, "rev-list --count mend") == "2").await;
    stack.gateway.start_again().await;

    let done = stack.client.finish(&task).await;
    let expected = json!({
        "status": "completed", "rounds": 2, "verdict": "passed", "sandboxed": true, "files_changed": 1,
        "commit": git(&folder, "rev-parse mend"),
    });
    assert_eq!(with(&done, expected), done);
    assert!(text(&done["output"]).contains("The check failed with exit code 1"), "{done}");
    assert_eq!(git(&folder, "show mend:add.js"), "module.exports = (a, b) => a+b");
    assert_eq!(git(&folder, "status --short --branch"), "## main");

    // The agent's sandbox is still up.
    let closed = stack.call("workspace_close", json!({ "workspace_id": done["workspace_id"] })).await;
    assert_eq!(closed["worktree_removed"], true, "{closed}");
}

for_each_agent!(mends_a_failing_test_while_the_gateway_is_down: codex Codex, claude Claude);

#[test]
fn git_keeps_the_users_settings_and_stays_inside_the_folder() {
    rig::isolated(async {
        let gateway = Gateway::start(&[]).await;
        let mut device = Device::pair(&gateway, "Home PC").await;
        device.use_sandbox();
        device.write(".claude/settings.json", "{}");
        publish_project(&device.folder);
        device.write("../.config/git/ignore", ".env\n");
        let key = device.home.path().join("key");
        let made =
            Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key).status();
        assert!(made.expect("OpenSSH is installed").success());
        let user =
            format!("[user]\nname = Owner\nemail = owner@example.com\nsigningKey = {}\n", key.display());
        device.write("../.gitconfig", user + "[gpg]\nformat = ssh\n[commit]\ngpgSign = true\n");
        let stack = Stack::around(gateway, device).await;
        let (folder, home) = (&stack.device.folder, stack.device.home.path());
        let origin = home.join("origin.git");

        let tree = stack.client.call("workspace_open", json!({ "path": folder, "branch": "fix" })).await;
        let call = async |tool, arguments| {
            stack.call(tool, with(&arguments, json!({ "workspace_id": tree["workspace_id"] }))).await
        };
        let command =
            call("shell_run", json!({ "command": "touch .env new; sleep 600", "wait_seconds": 0 })).await;
        until("the command runs", async || {
            call("file_read", json!({ "path": "new" })).await["content"] == ""
        })
        .await;
        let listing = call("file_read", json!({ "path": "." })).await;
        let names: Vec<_> =
            listing["entries"].as_array().unwrap().iter().map(|entry| text(&entry["name"])).collect();
        assert_eq!(names, [".claude", ".env", ".git", "new"]);
        let review = call("git_review", json!({})).await;
        assert_eq!(review["uncommitted"], json!([{ "path": "new", "change": "new" }]), "{review}");

        let asked = call("git_publish", json!({ "message": "Add new", "push": true })).await;
        stack.client.decide(&asked, "allow").await;
        let published = stack.client.finish(&asked).await;
        assert_eq!(published["status"], "completed", "{published}");
        assert_eq!(git(&origin, "show --name-only --format=%an fix"), "Owner\n\nnew");
        assert!(git(&origin, "cat-file commit fix").contains("BEGIN SSH SIGNATURE"));
        stack.client.call("task_cancel", json!({ "task_id": command["task_id"] })).await;
        stack.client.finish(&command).await;
        let closed = call("workspace_close", json!({})).await;
        assert_eq!(closed["worktree_removed"], true, "{closed}");

        // Git appends to its log through a link, which must not reach a file outside.
        stack.device.write("../notes", "mine");
        fs::remove_file(folder.join(".git/logs/HEAD")).unwrap();
        symlink(home.join("notes"), folder.join(".git/logs/HEAD")).unwrap();
        stack.device.write("other", "");
        let committed = stack.call("git_publish", json!({ "message": "Add other" })).await;
        assert_eq!(stack.client.finish(&committed).await["commit"], git(folder, "rev-parse main"));
        assert_eq!(fs::read_to_string(home.join("notes")).unwrap(), "mine");
    });
}
