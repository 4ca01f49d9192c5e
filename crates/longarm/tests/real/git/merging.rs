//! `git_sync`, and `git_merge` on the computer.

use longarm_testkit::harness::{assert_has, text};
use serde_json::json;

use super::hook;
use crate::rig::{
    desk::{Desk, assert_refused},
    isolated,
};

fn colleague(desk: &Desk, line: &str) {
    desk.owner(&format!("cd ~/other; git pull -q; {line}; git add -A; git commit -qm Theirs; git push -q"));
}

#[test]
fn a_remote_that_has_moved_on_is_synced_as_git_pull_would() {
    isolated(async {
        let desk = Desk::with_remote().await;
        colleague(&desk, "echo 1 >theirs");
        desk.owner("echo two >file");
        let push = json!({ "message": "Mine", "push": true });
        assert_refused(&desk.stack.call("git_publish", push.clone()).await, "conflict", "git_sync");
        assert_has(
            &desk.does("git_sync", json!({})).await,
            json!({ "outcome": "fast_forwarded", "behind": 0 }),
        );
        assert_eq!(desk.owner("cat theirs; git status --short"), "1\n M file\n");
        desk.allowing("git_publish", push).await;
        assert_eq!(desk.does("git_sync", json!({})).await["outcome"], "up_to_date");

        for (setting, outcome, parents) in [("false", "merged", 2), ("true", "rebased", 1)] {
            colleague(&desk, "echo more >>theirs");
            desk.owner(&format!("git config pull.rebase {setting}; echo more >>file; git commit -qam Mine"));
            assert_eq!(desk.does("git_sync", json!({})).await["outcome"], outcome);
            assert_eq!(desk.owner("git log -1 --format=%p").split(' ').count(), parents);
            assert_eq!(
                desk.owner("git status --short; git diff --name-only origin/main; git push -q"),
                "file\n"
            );
        }
    });
}

#[test]
fn a_conflict_changes_nothing_and_names_its_files() {
    isolated(async {
        let desk = Desk::with_remote().await;
        colleague(&desk, "echo theirs | tee file other");
        for (step, words) in
            [("echo mine >file", "Uncommitted changes to file"), ("git commit -qam Mine", "conflict in file")]
        {
            let state = "git rev-parse HEAD; git status --short; cat *";
            let before = desk.owner(&format!("{step}; {state}"));
            let refused = desk.stack.call("git_sync", json!({})).await;
            assert_refused(&refused, "conflict", words);
            assert_eq!((&refused["conflicts"], desk.owner(state)), (&json!(["file"]), before));
        }
    });
}

#[test]
fn a_colleagues_editor_settings_arrive_unasked_and_a_sync_can_be_undone() {
    isolated(async {
        let desk = Desk::with_remote().await;
        colleague(&desk, "mkdir .vscode; echo {} >.vscode/tasks.json; echo two >file");
        desk.owner(&hook("post-merge", "echo merged"));
        let synced = desk.does("git_sync", json!({})).await;
        assert_eq!(
            (text(&synced["output"]), desk.owner("cat .vscode/*; git status --short")),
            ("merged\n".into(), "{}\n".into())
        );
        desk.does("workspace_undo", json!({ "task_id": synced["task_id"] })).await;
        assert_eq!(desk.owner("git log --format=%s; cat file; git status --short"), "first\none\n");
    });
}

#[test]
fn a_sparse_partial_clone_stays_one() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        colleague(&desk, "mkdir app docs; echo 1 >app/a; echo 2 >docs/b");
        desk.owner("git -C ~/origin.git config uploadpack.allowFilter true");
        desk.owner("git clone -q --filter=blob:none --sparse file://$HOME/origin.git thin; git -C thin sparse-checkout set app");
        colleague(&desk, "echo 3 >app/a; echo 4 >docs/b");
        desk.open("project/thin").await;
        desk.does("git_sync", json!({})).await;
        desk.owner("echo 5 >>app/a");
        assert_eq!(
            desk.allowing("git_publish", json!({ "message": "Mine", "push": true })).await.1["files"],
            json!(["app/a"])
        );
        desk.open_branch("fix").await;
        assert_eq!(desk.owner("cat app/a; ls; git status --short"), "3\n5\napp\nfile\n");
    });
}

#[test]
fn only_the_commit_that_was_shown_is_merged() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.open_branch("fix").await;
        desk.output("echo fixed >file; git commit -qam Shown").await;
        desk.owner("cd ~/project; echo 1 >other; git add other; git commit -qm Meanwhile; echo mine >notes");
        let asked = desk.stack.call("git_merge", json!({})).await;
        assert!(desk.question(&asked).await.contains(desk.owner("git rev-parse HEAD").trim()));
        desk.owner("echo later >file; git commit -qam Unseen");
        let merged = desk.stack.client.decide(&asked, "allow").await;
        assert_has(
            &merged,
            json!({ "status": "completed", "merged": true, "outcome": "merged", "base": "main" }),
        );
        assert_eq!(desk.owner("cd ~/project; cat file; git status --short"), "fixed\n?? notes\n");

        desk.open("project").await;
        desk.does("workspace_undo", json!({ "task_id": merged["task_id"] })).await;
        assert_eq!(desk.owner("git log -1 --format=%s; cat file"), "Meanwhile\none\n");
    });
}

#[test]
fn a_merge_that_is_denied_or_that_a_hook_refuses_changes_nothing() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.owner(&format!(
            "git config merge.ff false; {}",
            hook("pre-merge-commit", "echo frozen; exit 1")
        ));
        desk.open_branch("fix").await;
        desk.output("echo fixed >file; git commit -qam Fix").await;
        for (decision, code, words) in [("deny", "not_allowed", ""), ("allow", "conflict", "frozen")] {
            let asked = desk.stack.call("git_merge", json!({})).await;
            assert_refused(&desk.stack.client.decide(&asked, decision).await, code, words);
            assert_eq!(desk.owner("cd ~/project; git log --format=%s; git status --short"), "first\n");
        }
    });
}
