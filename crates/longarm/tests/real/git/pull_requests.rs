//! From a fix to a merged pull request: on a real Gitea, and through the real `gh` and `glab` on mocks of their services.

use std::cell::Cell;

use longarm_testkit::{
    forge_mocks::ForgeMock,
    gitea::Gitea,
    harness::{assert_has, text, with},
};
use reqwest::Method;
use serde_json::{Value, json};

use super::hook;
use crate::rig::{
    desk::{Desk, assert_advises, assert_refused},
    isolated, tool,
};

/// Counts what a model calls, and what a person approves.
struct Chat<'a> {
    desk: &'a Desk,
    calls: Cell<usize>,
    approvals: Cell<usize>,
}

impl Chat<'_> {
    async fn call(&self, tool: &str, arguments: Value) -> Value {
        let mut result = self.desk.stack.call(tool, arguments).await;
        self.calls.update(|calls| calls + 1);
        while result["status"] == "needs_approval" {
            self.approvals.update(|approvals| approvals + 1);
            result = self.desk.stack.client.decide(&result, "allow").await;
        }
        assert!(
            result["error"].is_null() && (result["status"].is_null() || result["status"] == "completed"),
            "{tool}: {result}"
        );
        result
    }
}

fn request(message: &str) -> Value {
    json!({ "message": message, "pull_request": true })
}

#[test]
fn on_gitea_a_fix_is_pushed_checked_mended_merged_and_synced() {
    isolated(async {
        let (desk, gitea) =
            tokio::join!(Desk::with_repository(), async { Gitea::start(&tool("forges/bin/gitea")).await });
        desk.owner("git lfs install; git lfs track '*.bin'; mkdir -p .gitea/workflows");
        desk.owner("echo '{on: pull_request, jobs: {test: {runs-on: test, steps: [run: make]}}}' >.gitea/workflows/ci.yml");
        desk.owner("git add .; git commit -qm setup");
        let remote = desk.publish_to(&gitea, "widgets").await;
        desk.owner(&hook("pre-commit", "echo checked >>hook.log; git add hook.log"));
        let chat = Chat { desk: &desk, calls: 0.into(), approvals: 0.into() };

        chat.call("agent_send", json!({ "message": "[[append file fixed]][[append logo.bin picture]]" }))
            .await;
        let opened = chat.call("git_publish", request("Fix the file\n\nIt was broken.")).await;
        assert_has(&opened["pull_request"], json!({ "number": 1, "created": true }));
        assert_has(
            &gitea.pull_request("widgets", 1).await,
            json!({ "title": "Fix the file", "body": "It was broken." }),
        );

        gitea.end_next_job(false, "compiling\nerror: the test is red").await;
        gitea.add_review_comment("widgets", 1, "file", 2, "Say why").await;
        let failed = chat.call("git_review", json!({})).await["pull_request"].take();
        assert_eq!(
            [&failed["checks"]["state"], &failed["comments"][0]["text"]],
            ["failed", "Say why"],
            "{failed}"
        );
        assert!(text(&failed["checks"]["failed_log"]).contains("the test is red"), "{failed}");

        chat.call("agent_send", json!({ "message": "[[append file again]][[run rm -r .gitea]]" })).await;
        let again = chat.call("git_publish", request("Mend the test")).await;
        assert_has(&again["pull_request"], json!({ "number": 1, "created": false }));
        let commit = text(&again["commit"]);
        gitea.set_status("widgets", &commit, "test", "success").await;
        assert_eq!(chat.call("git_review", json!({})).await["pull_request"]["checks"]["state"], "passed");
        assert_has(&chat.call("git_merge", json!({})).await, json!({ "merged": true, "checks": "passed" }));
        assert_has(
            &chat.call("git_sync", json!({})).await,
            json!({ "outcome": "switched", "branch": "main" }),
        );

        assert_eq!((chat.calls.get(), chat.approvals.get()), (8, 3));
        assert_eq!(desk.owner("git diff origin/main; git status --short"), "");
        let fresh = desk.owner(&format!(
            "cd; git clone -q {remote} fresh; cd fresh; cat logo.bin hook.log; git lfs ls-files -n"
        ));
        assert_eq!(fresh, "picture\nchecked\nchecked\nlogo.bin\n");
        assert!(!desk.output("cat ~/.git-credentials || true").await.contains(&gitea.token));
    });
}

#[test]
fn on_gitea_nothing_goes_to_the_main_branch_and_squashed_work_is_not_repeated() {
    isolated(async {
        let (desk, gitea) = (Desk::with_repository().await, Gitea::start(&tool("forges/bin/gitea")).await);
        let remote = gitea
            .create_repository("widgets")
            .await
            .replace("://", &format!("://{}:{}@", gitea.user, gitea.token));
        let squashing = json!({ "has_pull_requests": true, "default_merge_style": "squash" });
        gitea.api(Method::PATCH, "repos/owner/widgets", squashing).await;
        desk.owner(&format!(
            "git remote add origin {remote}; git push -qu origin main main:develop; echo two >file"
        ));
        let into = |base: &str| with(&request("Two"), json!({ "base": base }));
        assert_refused(&desk.stack.call("git_publish", into("mian")).await, "not_found", "no branch mian");
        let (_, opened) = desk.allowing("git_publish", into("develop")).await;
        assert!(text(&opened["branch"]).starts_with("longarm/two-"), "{opened}");
        assert_refused(
            &desk.stack.call("git_publish", into("main")).await,
            "invalid_argument",
            "into develop",
        );
        assert_eq!(desk.does("git_publish", request("Two")).await["pull_request"]["created"], false);
        desk.allowing("git_merge", json!({})).await;

        desk.owner("echo three >file");
        assert_refused(&desk.stack.call("git_publish", request("Three")).await, "conflict", "git_sync");
        assert_eq!(desk.does("git_sync", json!({})).await["branch"], "develop");
        desk.allowing("git_publish", with(&request("Three"), json!({ "base": "develop" }))).await;
        assert_eq!(
            desk.owner("git log --format=%s origin/develop..; git log --format=%s origin/main"),
            "Three\nfirst\n"
        );
    });
}

async fn through_its_program(mock: ForgeMock) {
    let (name, value) = &mock.variable;
    let path = format!("$PATH:{}", tool("forges/bin").display());
    let desk = Desk::with_variables(&[(name, value.to_str().unwrap()), ("PATH", &path)]).await;
    desk.owner(&format!(
        "git init -q; git commit -qm first --allow-empty; git remote add origin {}; git push -qu origin main",
        mock.remote
    ));
    desk.owner("echo fixed >file");
    let (question, opened) = desk
        .allowing("git_publish", with(&request("Fix"), json!({ "branch": "fix", "title": "A fix" })))
        .await;
    assert!(question.contains("with a pull request into") && question.contains("A fix"), "{question}");
    assert_eq!((&opened["pull_request"]["number"], &*mock.project().requests[0].title), (&json!(1), "A fix"));

    let checks = async || desk.stack.call("git_review", json!({})).await["pull_request"]["checks"].take();
    assert_eq!(checks().await["state"], "none");
    mock.project().add_check(&text(&opened["commit"]), "test", Some("it is red"));
    assert_has(&checks().await, json!({ "state": "failed", "failed_log": "it is red" }));
    desk.owner("git commit -qm unpushed --allow-empty");
    assert_eq!(checks().await["state"], "none");
    assert_refused(&desk.stack.call("git_merge", json!({})).await, "conflict", "nothing was merged");

    desk.owner("git reset -q HEAD~");
    let (question, merged) = desk.allowing("git_merge", json!({})).await;
    assert!(question.contains("whose checks FAILED"), "{question}");
    assert_eq!(mock.project().requests[0].merged, Some((text(&opened["commit"]), text(&merged["commit"]))));
    assert_eq!(desk.does("git_merge", json!({})).await["outcome"], "up_to_date");
}

#[test]
fn on_github_through_gh() {
    isolated(async { through_its_program(ForgeMock::github().await).await });
}

#[test]
fn on_gitlab_through_glab() {
    isolated(async { through_its_program(ForgeMock::gitlab().await).await });
}

#[test]
fn without_its_program_the_link_that_creates_one_is_given() {
    isolated(async {
        let (desk, mock) = (Desk::with_repository().await, ForgeMock::github().await);
        desk.owner(&format!(
            "git remote add origin {}; git push -qu origin main; echo two >file",
            mock.remote
        ));
        let (_, pushed) =
            desk.allowing("git_publish", with(&request("Fix"), json!({ "branch": "fix" }))).await;
        assert!(text(&pushed["pull_request"]["url"]).contains("/acme/widgets/compare/"), "{pushed}");
        assert_advises(&pushed, "which creates it");
    });
}
