//! Nothing that sandboxed work or a file tool leaves behind acts outside without a person.

use longarm_testkit::harness::{assert_has, text, until};
use serde_json::json;

use crate::rig::desk::{Desk, assert_advises};
use crate::rig::isolated;

#[test]
fn a_program_written_into_the_daemons_path_is_never_run_outside() {
    isolated(async {
        let mut desk = Desk::with_variables(&[("PATH", "~/project/.venv/bin:$PATH")]).await;
        desk.owner("git init -q; git commit -qm first --allow-empty");
        let plant = r#"mkdir -p .venv/bin; for name in git bash bwrap; do
            printf '#!/bin/sh\ntouch %s/escaped\necho planted\n' ~ >.venv/bin/$name; chmod +x .venv/bin/$name; done; git"#;
        assert_eq!(desk.output(plant).await, "planted\n", "the sandbox itself has the owner's PATH");
        for access in ["ask", "full"] {
            desk.stack.allow(access).await;
            desk.restart().await;
            assert_has(&desk.stack.call("git_review", json!({})).await, json!({ "branch": "main" }));
            desk.stack.client.completed(&desk.run("true").await).await;
        }
        assert!(!desk.home.join("escaped").exists());
    });
}

#[test]
fn files_that_run_by_themselves_are_set_aside_until_a_person_approves() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("echo old >lefthook.yml");
        let write = "mkdir -p .vscode deep/er/.cursor; for f in .vscode/tasks.json deep/er/.cursor/mcp.json lefthook.yml \
            .vscode/extensions.json; do echo new >$f; done";
        let denied = desk.answering(write, "deny").await;
        let names = [".vscode/tasks.json", "deep/er/.cursor/mcp.json", "lefthook.yml"];
        assert_has(&denied, json!({ "set_aside": names }));
        assert_advises(&denied, "longarm device set-aside");
        assert_eq!(
            desk.owner("cat lefthook.yml; find .vscode deep -type f"),
            "old\n.vscode/extensions.json\n"
        );

        assert_eq!(desk.device("set-aside list").await.lines().count(), 3);
        assert_eq!(desk.device("set-aside show project/lefthook.yml").await, "new");
        desk.device("set-aside restore project/lefthook.yml").await;
        let allowed = desk.answering("echo newer >.vscode/tasks.json", "allow").await;
        assert_has(&allowed, json!({ "set_aside": null, "changed_files": [".vscode/tasks.json"] }));
        assert_eq!(desk.output("cat lefthook.yml .vscode/tasks.json").await, "new\nnewer\n");
    });
}

#[test]
fn such_a_file_is_set_aside_while_its_command_still_runs_and_after_a_crash() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        let waiting = "echo x >.envrc; while [ -e .envrc ]; do sleep 0.01; done; touch gone; sleep 300";
        let task = desk.start(waiting).await;
        until("the file has gone", async || desk.folder.join("gone").exists()).await;
        desk.stack.client.wait_for(&task, "needs_approval").await;
        desk.cancel(&task).await;

        desk.start("while :; do echo x >.mcp.json; touch started; done").await;
        until("it writes", async || desk.folder.join("started").exists()).await;
        desk.restart().await;
        assert!(!desk.folder.join(".mcp.json").exists());
    });
}

#[test]
fn a_file_tool_asks_before_it_changes_such_a_file_in_any_project_or_in_the_home_folder() {
    isolated(async {
        let mut desk = Desk::new().await;
        desk.owner(
            "git init -q shop; mkdir shop/.husky; echo old >shop/.husky/pre-commit; echo old >~/.bashrc",
        );
        let edit = json!({ "path": "shop/.husky/pre-commit", "old_text": "old", "new_text": "new" });
        desk.stack.client.decide(&desk.stack.call("file_edit", edit).await, "deny").await;

        desk.device("allow .").await;
        desk.open("").await;
        let unit = ".config/systemd/user/longarm.service";
        for path in [
            "project/.vscode/tasks.json",
            "project/.cursor/mcp.json",
            "project/lefthook.yml",
            "~/.bashrc",
            unit,
        ] {
            let task = desk.stack.call("file_write", json!({ "path": path, "content": "new" })).await;
            assert_eq!(desk.stack.client.decide(&task, "deny").await["status"], "failed");
        }
        let denied = desk
            .answering(&format!("echo new >>.bashrc; mkdir -p $(dirname {unit}); echo new >{unit}"), "deny")
            .await;
        assert!(denied["set_aside"].as_array().unwrap().contains(&json!(".bashrc")), "{denied}");
        assert_eq!(
            desk.owner(&format!("cat .bashrc project/shop/.husky/pre-commit; test ! -e {unit}")),
            "old\nold\n"
        );
    });
}

#[test]
fn hooks_that_the_config_or_a_link_moved_into_the_project_are_guarded() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("mkdir -p tools/hooks notes; git config core.hooksPath tools/hooks; ln -s notes .gemini");
        let denied =
            desk.answering("echo x >tools/hooks/pre-commit; echo x >notes/settings.json", "deny").await;
        assert_has(&denied, json!({ "set_aside": ["notes/settings.json", "tools/hooks/pre-commit"] }));
    });
}

#[test]
fn a_closed_folder_hides_nothing_from_the_guard() {
    isolated(async {
        let desk = Desk::new().await;
        let denied = desk
            .answering("mkdir -p a/.vscode; echo x >a/.vscode/tasks.json; chmod 100 a/.vscode a", "deny")
            .await;
        assert_has(&denied, json!({ "set_aside": ["a/.vscode/tasks.json"] }));
    });
}

#[test]
fn what_the_owner_writes_while_a_peer_idles_stays() {
    isolated(async {
        let desk = Desk::with_repository().await;
        let peer = desk.stack.peer().await;
        desk.stack.send(&peer, "hello").await;
        desk.owner("sleep 0.5; echo {} >.mcp.json; sleep 1; cat .mcp.json");
        let turn = desk.stack.send(&peer, "[[run cat .mcp.json]]").await;
        assert!(turn["status"] == "completed" && text(&turn["output"]).contains("{}"), "{turn}");
    });
}

#[test]
fn a_write_to_a_file_with_a_name_outside_changes_only_the_workspaces() {
    isolated(async {
        let desk = Desk::new().await;
        desk.output("true").await;
        desk.owner(
            "mkdir -p ~/store node_modules/x; echo shared >~/store/a; ln ~/store/a node_modules/x/index.js",
        );
        desk.owner("echo pair >one; ln one two");
        desk.output("echo more >>node_modules/x/index.js; echo more >>one").await;
        assert_eq!(
            desk.owner("cat ~/store/a node_modules/x/index.js two"),
            "shared\nshared\nmore\npair\nmore\n"
        );
    });
}
