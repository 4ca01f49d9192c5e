//! `list_projects`.

use longarm_testkit::harness::assert_has;
use serde_json::json;

use crate::rig::{desk::Desk, isolated};

#[test]
fn one_call_says_what_is_going_on() {
    isolated(async {
        let mut desk = Desk::with_remote().await;
        desk.owner("mkdir -p ~/code/work; git clone -q ~/origin.git ~/code/work/api; git clone -q ~/origin.git ~/private");
        desk.owner("cd ~/code/work/api; git commit -qm more --allow-empty; touch a b");
        desk.device("allow code").await;
        desk.open("code/work/api").await;
        desk.open_branch("fix").await;
        let (task, peer) = (desk.start("sleep 300").await, desk.stack.peer().await);

        let all = desk.stack.client.call("list_projects", json!({})).await;
        let paths = Vec::from_iter(all["projects"].as_array().unwrap().iter().map(|it| &it["path"]));
        assert_eq!(json!(paths), json!(["code/work/api", "project", "code"].map(|it| desk.home.join(it))));
        let found = desk.stack.client.call("list_projects", json!({ "query": "API" })).await;
        let [api] = &found["projects"].as_array().unwrap()[..] else { panic!("{found}") };
        assert_has(api, json!({ "branch": "main", "uncommitted": 2, "ahead": 1, "behind": 0 }));
        assert_has(&api["worktrees"][0], json!({ "branch": "fix", "workspace_id": desk.stack.workspace_id }));
        assert_eq!(
            [&api["open_tasks"][0]["task_id"], &api["open_peers"][0]["peer_id"]],
            [&task["task_id"], &peer["peer_id"]]
        );

        let review = desk
            .stack
            .client
            .call("git_review", json!({ "workspace_id": found["projects"][0]["workspace_id"] }))
            .await;
        assert_eq!(review["files_changed"], 2, "{review}");
    });
}
