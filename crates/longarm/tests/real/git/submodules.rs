//! Submodules through a sync, a push and a worktree.

use serde_json::json;

use crate::rig::{
    desk::{Desk, assert_advises, assert_refused},
    isolated,
};

async fn with_library() -> Desk {
    let desk = Desk::with_remote().await;
    desk.owner("git config --global protocol.file.allow always; git clone -q --bare . ~/library.git");
    desk.owner("git submodule add -q ~/library.git library; git commit -qm library; git push -q");
    desk.device("allow project --readable library.git").await;
    desk
}

#[test]
fn a_publish_after_a_sync_does_not_take_back_a_colleagues_update() {
    isolated(async {
        let desk = with_library().await;
        desk.owner("cd ~/other; git pull -q; git submodule update -q --init; cd library; git commit -qm new --allow-empty");
        desk.owner(
            "cd ~/other; git -C library push -q origin HEAD:main; git commit -qam Update; git push -q",
        );
        assert_advises(&desk.does("git_sync", json!({})).await, "library is behind");
        desk.owner("echo two >file");
        let published = desk.does("git_publish", json!({ "message": "Two" })).await;
        assert_eq!([&published["files"], &published["held_back"]], [&json!(["file"]), &json!(["library"])]);
    });
}

#[test]
fn an_unpushed_submodule_stops_the_push_where_git_would() {
    isolated(async {
        let desk = with_library().await;
        desk.owner("git config push.recurseSubmodules check; git -C library commit -qm new --allow-empty");
        let refused = desk.stack.call("git_publish", json!({ "message": "Update", "push": true })).await;
        assert_refused(&refused, "conflict", "library has commits that are on no remote");
    });
}

#[test]
fn a_worktrees_submodule_works_on_both_sides_whichever_fetched_it() {
    isolated(async {
        let mut desk = with_library().await;
        for is_inside in [true, false] {
            desk.open("project").await;
            desk.open_branch(&format!("fix-{is_inside}")).await;
            let line = "git submodule update -q --init && git -C library commit -qm new --allow-empty";
            drop(if is_inside { desk.output(line).await } else { desk.owner(line) });
            assert_eq!(
                [desk.owner("git status --short"), desk.output("git status --short").await],
                [" M library\n"; 2]
            );
            assert_eq!(
                desk.does("git_publish", json!({ "message": "Update" })).await["files"],
                json!(["library"])
            );
            assert!(desk.does("workspace_close", json!({})).await["kept_at"].is_string());
        }
    });
}
