//! Worktrees that can run tests, and that lose nothing.

use longarm_testkit::harness::{assert_has, text};
use serde_json::{Value, json};

use super::hook;
use crate::rig::{
    desk::{Desk, assert_refused},
    isolated,
};

const SETUP: &str =
    "mkdir -p .venv/bin; echo 'test -f mended' >.venv/bin/pytest; chmod +x .venv/bin/*; echo run >>.venv/log";

async fn open(desk: &Desk, arguments: Value) -> Value {
    let mut arguments = arguments;
    arguments["path"] = json!(desk.folder);
    desk.stack.client.call("workspace_open", arguments).await
}

#[test]
fn a_worktree_gets_the_included_files_its_hook_and_one_run_of_the_setup() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("printf '.env\n.venv\n*.log\n' >.gitignore; echo .env >.worktreeinclude; git add .; git commit -qm ignore");
        desk.owner(&format!(
            "echo KEY=1 >.env; echo other >x.log; {}",
            hook("post-checkout", "echo $3 >hook.log")
        ));
        let first = open(&desk, json!({ "branch": "a", "setup_command": SETUP })).await;
        assert_has(&first, json!({ "status": "completed", "copied": [".env"] }));
        for branch in ["a", "b"] {
            let tree = text(&open(&desk, json!({ "branch": branch })).await["path"]);
            assert_eq!(desk.owner(&format!("cd {tree}; cat .env *.log .venv/log")), "KEY=1\n1\nrun\n");
        }
        let failed = open(&desk, json!({ "branch": "c", "setup_command": "echo broken; false" })).await;
        assert_refused(&failed, "conflict", "broken");
        assert_eq!(open(&desk, json!({ "branch": "c" })).await["setup_command"], SETUP);
    });
}

#[test]
fn a_loop_is_set_up_first_and_a_check_that_cannot_start_ends_it() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("echo .venv >.gitignore; git add .; git commit -qm ignore");
        let mut arguments = json!({ "goal": "[[append mended yes]]", "check_command": ".venv/bin/pytest" });
        let failed =
            desk.stack.client.finish(&desk.stack.call("agent_run_loop", arguments.clone()).await).await;
        assert!(
            failed["rounds"] == 1 && text(&failed["error"]["message"]).contains("setup_command"),
            "{failed}"
        );
        arguments["setup_command"] = SETUP.into();
        assert_has(
            &desk.does("agent_run_loop", arguments).await,
            json!({ "rounds": 1, "verdict": "passed" }),
        );
    });
}

#[test]
fn closing_loses_no_ignored_file_and_no_discarded_work() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.owner("printf '.env\nvendor\nnode_modules\n' >.gitignore; git add .; git commit -qm ignore");
        desk.open_branch("fix").await;
        desk.output("echo KEY=1 >.env; mkdir node_modules; touch node_modules/x; git init -q vendor; git -C vendor commit -qm Mine --allow-empty").await;
        let kept = text(&desk.does("workspace_close", json!({})).await["kept_at"]);
        desk.open("project").await;
        assert_eq!(
            desk.owner(&format!("cd {kept}; cat .env; git -C vendor log --format=%s; ls")),
            "KEY=1\nMine\nfile\nvendor\n"
        );

        desk.open_branch("fix").await;
        desk.owner("echo unsaved >file");
        assert_refused(&desk.stack.call("workspace_close", json!({})).await, "conflict", "discard");
        let kept = text(&desk.does("workspace_close", json!({ "discard": true })).await["kept_at"]);
        desk.open("project").await;
        assert_eq!(desk.owner(&format!("git switch -q fix; cat file {kept}/file")), "one\nunsaved\n");
    });
}

#[test]
fn a_worktree_outlives_a_rename_or_a_fresh_clone_of_its_repository() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        desk.owner("git clone -q ~/origin.git app");
        desk.open("project/app").await;
        desk.open_branch("fix").await;
        desk.owner("echo unsaved >file; mv ~/project/app ~/project/renamed");
        desk.open("project/renamed").await;
        desk.open_branch("fix").await;
        assert_eq!(desk.does("git_publish", json!({ "message": "Save" })).await["files"], json!(["file"]));

        desk.owner("echo more >file; cd ~/project; rm -rf renamed; git clone -q ~/origin.git renamed");
        let kept = text(&desk.does("workspace_close", json!({})).await["kept_at"]);
        desk.open("project/renamed").await;
        desk.open_branch("fix").await;
        assert_eq!(desk.owner(&format!("cat file {kept}/file")), "one\nmore\n");
    });
}

#[test]
fn a_worktree_that_cannot_be_filled_leaves_nothing_in_the_owners_way() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        desk.owner(
            "cd ~/other; git switch -qc feat; echo 2 >file; git commit -qam two; git push -q origin feat",
        );
        desk.owner("git -C ~/origin.git config uploadpack.allowFilter true; git clone -q --filter=blob:none file://$HOME/origin.git thin");
        desk.open("project/thin").await;
        desk.owner("mv ~/origin.git ~/away");
        assert_eq!(open(&desk, json!({ "branch": "feat" })).await["status"], "failed");
        desk.owner("mv ~/away ~/origin.git; git switch -q feat; git switch -q main");
        desk.open_branch("feat").await;
        assert_eq!(desk.owner("cat file"), "2\n");
    });
}

#[test]
fn a_worktree_that_another_tool_made_is_reviewed_and_published() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.owner("git worktree add -q -b side ~/elsewhere; echo two >~/elsewhere/file");
        desk.device("allow elsewhere").await;
        desk.open("elsewhere").await;
        assert_has(
            &desk.stack.call("git_review", json!({})).await,
            json!({ "base": "main", "files_changed": 1 }),
        );
        desk.does("git_publish", json!({ "message": "Side" })).await;
        assert_eq!(desk.owner("git -C ~/project show side:file; git status --short"), "two\n");
    });
}

#[test]
fn a_colleagues_branch_is_fetched_and_a_hook_finds_the_main_checkouts_programs() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        desk.owner("cd ~/other; git switch -qc feat; echo theirs >file; git commit -qam theirs; git push -q origin feat");
        desk.owner(&format!(
            "mkdir .venv; echo 'echo linted' >.venv/lint; {}",
            hook("pre-commit", "sh ~/project/.venv/lint")
        ));
        desk.open_branch("feat").await;
        assert_eq!(desk.owner("cat file; echo mine >file"), "theirs\n");
        assert_eq!(desk.does("git_publish", json!({ "message": "Mine" })).await["output"], "linted\n");
        assert_ne!(desk.run("touch ~/project/planted").await["exit_code"], 0);
    });
}
