//! What a review shows, and what a commit holds.

use longarm_testkit::harness::{ACCOUNT, assert_has, text};
use serde_json::{Value, json};

use super::hook;
use crate::rig::{
    desk::{Desk, assert_advises, assert_refused},
    isolated,
};

fn change() -> Value {
    json!({ "message": "Change" })
}

async fn diff(desk: &Desk) -> String {
    let review = desk.stack.call("git_review", json!({})).await;
    review["diff"].as_str().unwrap_or_else(|| panic!("{review}")).into()
}

#[test]
fn a_hook_decides_and_secrets_are_held_back() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner(&hook("pre-commit", "! git diff --cached | grep TODO"));
        desk.owner("echo TODO >file; echo KEY=1 >.env; echo key >id_rsa; echo KEY= >.env.example");
        desk.owner("echo '-----BEGIN OPENSSH PRIVATE KEY-----' >deploy");
        assert_refused(&desk.stack.call("git_publish", change()).await, "conflict", "+TODO");
        assert_eq!(desk.owner("git log --format=%s; git diff --cached --name-only"), "first\n");

        desk.owner("echo two >file");
        let published = desk.does("git_publish", change()).await;
        assert_has(
            &published,
            json!({ "files": [".env.example", "file"], "held_back": [".env", "deploy", "id_rsa"] }),
        );
        assert_advises(&published, "held_back");
        assert_eq!(
            desk.does("git_publish", json!({ "message": "Key", "paths": [".env"] })).await["files"],
            json!([".env"])
        );
        assert_eq!(desk.owner("git status --short"), "?? deploy\n?? id_rsa\n");
    });
}

#[test]
fn hooks_run_in_the_sandbox_and_what_they_change_is_committed() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner(&hook(
            "pre-commit",
            "sed -i s/two/TWO/ file; git add file; ls ~/diary >seen 2>&1; git add seen",
        ));
        desk.owner(&hook("commit-msg", r#"echo "Checked-by: hook" >>"$1""#));
        desk.owner(&hook("post-commit", "git log -1 --format=%s >last"));
        desk.owner("echo private >~/diary; echo two >file; echo last >.git/info/exclude");
        assert_eq!(desk.does("git_publish", change()).await["files"], json!(["file", "seen"]));
        assert_eq!(
            desk.owner("git show HEAD:file; git status --short; cat last"),
            "TWO\nChange Checked-by: hook\n"
        );
        assert!(desk.owner("cat seen").contains("No such file"));

        desk.stack.allow("full").await;
        let without_shell = desk.stack.gateway.client_with(ACCOUNT, "read,write").await;
        desk.owner("echo three >file");
        without_shell
            .call("git_publish", json!({ "workspace_id": desk.stack.workspace_id, "message": "Three" }))
            .await;
        assert!(desk.owner("git show HEAD:file HEAD:seen").starts_with("three\nls: "));
        desk.owner("echo four >file");
        desk.does("git_publish", change()).await;
        assert!(desk.owner("git show HEAD:seen").ends_with("/diary\n"));
    });
}

#[test]
fn skipping_hooks_takes_an_approval() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner(&format!("echo two >file; {}", hook("pre-commit", "exit 1")));
        let (question, published) =
            desk.allowing("git_publish", json!({ "message": "Skip", "skip_hooks": true })).await;
        assert!(
            question.contains("hooks/pre-commit") && published["committed"] == true,
            "{question}{published}"
        );
    });
}

#[test]
fn a_clean_filter_redacts_and_one_that_fails_stops_the_commit() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("git config filter.redact.clean 'sed s/hunter2/REDACTED/'; echo '*.ini filter=redact' >.gitattributes");
        desk.owner("echo password=hunter2 >app.ini");
        assert!(diff(&desk).await.contains("+password=REDACTED"));
        desk.does("git_publish", change()).await;
        assert_eq!(desk.owner("git show HEAD:app.ini; git status --short"), "password=REDACTED\n");

        desk.owner("git config filter.redact.clean 'curl -s localhost:9'");
        desk.owner("echo again=hunter2 >app.ini");
        let refused = desk.stack.call("git_publish", change()).await;
        assert!(
            refused["status"] == "failed" && text(&refused["error"]["message"]).contains("filter"),
            "{refused}"
        );
        assert_eq!(desk.owner("git show HEAD:app.ini"), "password=REDACTED\n");
    });
}

#[test]
fn staged_work_is_kept() {
    isolated(async {
        let desk = Desk::with_remote().await;
        desk.owner("echo staged >file; git add file; echo one >file");
        assert_eq!(desk.does("git_publish", change()).await["committed"], false);
        assert_eq!(desk.owner("git show :file"), "staged\n");

        desk.owner("echo newer >file");
        let asked = desk.stack.call("git_publish", json!({ "message": "Change", "push": true })).await;
        desk.owner("echo meanwhile >other; git add other");
        let published = desk.stack.client.decide(&asked, "allow").await;
        assert_advises(&published, "Another version of file was staged");
        assert_eq!(desk.owner("git show HEAD:file :file :other"), "newer\nstaged\nmeanwhile\n");
    });
}

#[test]
fn a_review_cannot_be_blinded() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.output("git update-index --assume-unchanged file; echo hidden >file").await;
        desk.run("echo payload >>.git/info/exclude; echo planted >payload").await;
        let shown = diff(&desk).await;
        assert!(shown.contains("+hidden") && shown.contains("+planted"), "{shown}");
        desk.output("git update-index --no-assume-unchanged file; git update-index --skip-worktree file")
            .await;
        assert!(diff(&desk).await.contains("+hidden"));
    });
}

#[test]
fn an_edit_in_a_submodule_is_shown_and_published_there_first() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        desk.owner(
            "git -c protocol.file.allow=always submodule add -q ~/origin.git library; git commit -qm library",
        );
        desk.owner("echo two >library/file");
        assert!(diff(&desk).await.contains("+++ b/library/file"));
        assert_refused(&desk.stack.call("git_publish", change()).await, "conflict", "library is a submodule");

        desk.open("project/library").await;
        desk.does("git_publish", change()).await;
        desk.open("project").await;
        assert_eq!(desk.does("git_publish", change()).await["files"], json!(["library"]));
        assert_eq!(desk.owner("git status --short"), "");
    });
}

#[test]
fn one_tasks_files_can_be_published_alone() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("echo mine >notes");
        let task = desk.run("mkdir src; echo new >src/new; rm file").await;
        let published =
            desk.does("git_publish", json!({ "message": "Its work", "task_id": task["task_id"] })).await;
        assert_eq!(published["files"], json!(["file", "src/new"]));
        assert_eq!(desk.owner("git status --short"), "?? notes\n");
    });
}

#[test]
fn a_publish_can_be_undone() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("echo two >file");
        let published = desk.does("git_publish", change()).await;
        desk.does("workspace_undo", json!({ "task_id": published["task_id"] })).await;
        assert_eq!(desk.owner("git log --format=%s; git status --short"), "first\n M file\n");
    });
}
