//! What leaves, and what a person is shown first.

use longarm_testkit::harness::assert_has;
use serde_json::{Value, json};

use super::hook;
use crate::rig::{
    desk::{Desk, assert_refused},
    isolated,
};

fn push() -> Value {
    json!({ "message": "Change", "push": true })
}

#[test]
fn the_approval_shows_all_that_leaves_whatever_a_sandbox_claims() {
    isolated(async {
        let desk = Desk::with_remote().await;
        desk.output(
            "echo KEY=1 >.env; git add .env; git commit -qm Smuggled; git rm -q .env; git commit -qm Hidden",
        )
        .await;
        desk.output("git update-ref refs/remotes/origin/x HEAD; git update-ref refs/remotes/origin/main HEAD; echo two >file").await;
        let (question, _) = desk.allowing("git_publish", push()).await;
        for shown in
            ["Smuggled", "Hidden", "Change", ".env   (looks like a secret)", "Commits that leave (3)"]
        {
            assert!(question.contains(shown), "{shown}: {question}");
        }
    });
}

#[test]
fn a_new_branch_gets_its_upstream() {
    isolated(async {
        let desk = Desk::with_remote().await;
        desk.owner("echo two >file");
        desk.allowing("git_publish", json!({ "message": "Change", "push": true, "branch": "fix" })).await;
        assert_eq!(desk.owner("git status --short --branch"), "## fix...origin/fix\n");
        assert_eq!(desk.output("git status --short --branch").await, "## fix...origin/fix\n");
        assert_has(&desk.stack.call("git_review", json!({})).await, json!({ "ahead": 0, "behind": 0 }));
    });
}

#[test]
fn a_pre_push_hook_decides_before_a_person_is_asked() {
    isolated(async {
        let desk = Desk::with_remote().await;
        desk.owner(&format!(
            "echo two >file; {}",
            hook("pre-push", "read l new r old; git log --format=%s $old..$new; exit 1")
        ));
        assert_refused(&desk.stack.call("git_publish", push()).await, "conflict", "says:\nChange\n");
        assert_eq!(desk.owner("git log --format=%s; git -C ~/origin.git log --format=%s"), "first\nfirst\n");
    });
}

#[test]
fn lfs_files_are_reviewed_committed_pushed_and_checked_out() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        desk.owner("git lfs install; git lfs track '*.bin'; echo old >old.bin; git add .; git commit -qm lfs; git push -q");
        desk.owner("touch old.bin; echo new >new.bin");
        let review = desk.stack.call("git_review", json!({})).await;
        assert_eq!(review["uncommitted"], json!([{ "path": "new.bin", "change": "new" }]), "{review}");
        desk.allowing("git_publish", push()).await;
        assert!(desk.owner("git show HEAD:new.bin").starts_with("version https://git-lfs"));
        assert_eq!(desk.owner("cd ~/other; git pull -q; cat new.bin"), "new\n");

        desk.owner("cd ~/other; git lfs install --local >/dev/null; echo theirs >theirs.bin; git add .; git commit -qm theirs; git push -q");
        desk.does("git_sync", json!({})).await;
        desk.open_branch("fix").await;
        assert_eq!(desk.owner("cat *.bin; touch *.bin"), "new\nold\ntheirs\n");
        assert_eq!(desk.does("workspace_close", json!({})).await["worktree_removed"], true);
    });
}

#[test]
fn a_remote_of_a_sandboxs_choosing_is_not_reached_unasked() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        desk.output("git init -q made; cd made; git commit -qm first --allow-empty; git remote add origin http://127.0.0.1:9/x").await;
        desk.open("project/made").await;
        let asked = desk.stack.call("git_sync", json!({})).await;
        assert!(desk.question(&asked).await.contains("sandboxed work made this repository"));
    });
}
