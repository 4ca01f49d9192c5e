//! Pull requests on a real Gitea, and through the real `gh` and `glab` on mocks of their services.

use std::{env, ffi::OsStr, fs, path::Path, sync::Arc};

use longarm_forges::{Forge, Head, Logins, creation_link};
use longarm_protocol::{
    Code, Result,
    tools::{CheckState, RequestState},
};
use longarm_testkit::{
    forge_mocks::{ForgeMock, LineComment, Request},
    git::git,
    gitea::Gitea,
    harness::{eventually, free_port},
};
use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use crate::rig::{isolated, tool};

const BRANCH: &str = "fix/#1@é&x=%41+{owner}";
const HEAD: Head = Head { branch: BRANCH, fork: None };
const TITLE: &str = "@file --title :id {repo} \"é\"";

fn set_variable(name: &str, value: impl AsRef<OsStr>) {
    #[expect(unsafe_code, reason = "the crate reads the daemon's own environment")]
    // SAFETY: an isolated test has the process to itself, and no other thread of it reads the environment meanwhile.
    unsafe {
        env::set_var(name, value);
    }
}

fn password(login: Option<(&str, &str)>) -> Logins {
    let login = login.map(|(user, password)| (user.to_owned(), password.to_owned()));
    Arc::new(move |_| Box::pin(std::future::ready(login.clone())))
}

async fn forge_at(address: &str, login: Option<(&str, &str)>) -> Forge {
    Forge::find(address, password(login)).await.unwrap().expect("the service is recognised")
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, code: Code, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code == code && error.message.contains(words), "{error:?}");
}

/// A checkout that has pushed `main`, and is on [`BRANCH`].
struct Checkout(TempDir);

impl Checkout {
    fn of(remote: &str) -> Self {
        let checkout = Self(tempfile::tempdir().unwrap());
        git(&checkout.0, "init -qb main");
        git(&checkout.0, &format!("remote add origin {remote}"));
        checkout.push("a.txt", "first\n");
        git(&checkout.0, &format!("switch -qc {BRANCH}"));
        checkout
    }

    fn push(&self, file: &str, text: &str) -> String {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        for step in ["add .", "commit -qm change", "push -q origin HEAD"] {
            git(&self.0, step);
        }
        git(&self.0, "rev-parse HEAD")
    }

    fn on_remote(&self, branch: &str) -> String {
        git(&self.0, &format!("ls-remote origin refs/heads/{branch}")).split('\t').next().unwrap().into()
    }
}

/// Two calls at once make one request. Gives its number.
async fn open_once(forge: &Forge, commit: &str) -> u64 {
    assert_eq!(forge.default_branch().await.unwrap(), "main");
    assert_eq!(forge.request_of(HEAD).await.unwrap(), None);
    let open = || forge.open_request(HEAD, "main", TITLE, "Why\n/merge\n");
    let (one, other) = tokio::try_join!(open(), open()).unwrap();
    assert!(one.number == other.number && one.created != other.created, "{one:?} {other:?}");
    assert_eq!(open().await.unwrap().created, Some(false));
    let found = forge.request_of(HEAD).await.unwrap().unwrap();
    assert_eq!((found.state, &*found.title, &*found.base), (RequestState::Open, TITLE, "main"));
    assert_eq!((Some(found.number), &found.url, &*found.commit), (one.number, &one.url, commit));
    assert_eq!(forge.checks(commit).await.unwrap().state, CheckState::None);
    found.number
}

async fn merge_only_what_was_shown(forge: &Forge, checkout: &Checkout, number: u64) {
    let (shown, moved) = (checkout.on_remote(BRANCH), checkout.push("a.txt", "moved\n"));
    assert_refused(forge.merge(number, &shown).await, Code::Conflict, &moved);
    assert_refused(forge.merge(number, "main").await, Code::InvalidArgument, "full id");
    let result = forge.merge(number, &moved).await.unwrap();
    assert_eq!((checkout.on_remote("main"), checkout.on_remote(BRANCH)), (result.clone(), moved.clone()));

    let later = checkout.push("a.txt", "later\n");
    assert_eq!(forge.merge(number, &moved).await.unwrap(), result);
    assert_refused(forge.merge(number, &later).await, Code::Conflict, "already merged");
    let found = forge.request_of(HEAD).await.unwrap().unwrap();
    assert_eq!((found.state, found.commit), (RequestState::Merged, moved));
}

async fn gitea_project() -> (Gitea, Forge, Checkout) {
    let gitea = Gitea::start(&tool("forges/bin/gitea")).await;
    let remote = gitea.create_repository("widgets").await;
    let checkout = Checkout::of(&with_login(&gitea, &remote));
    let forge = forge_at(&remote, Some((&gitea.user, &gitea.token))).await;
    (gitea, forge, checkout)
}

fn with_login(gitea: &Gitea, remote: &str) -> String {
    remote.replace("://", &format!("://{}:{}@", gitea.user, gitea.token))
}

async fn open_on_gitea(forge: &Forge, head: Head<'_>) -> u64 {
    forge.open_request(head, "main", "Fix", "").await.unwrap().number.unwrap()
}

#[test]
fn a_request_on_gitea_goes_from_opening_to_merging() {
    isolated(async {
        let (gitea, forge, checkout) = gitea_project().await;
        let commit = checkout.push("a.txt", "second\n");
        let number = open_once(&forge, &commit).await;

        gitea.set_status("widgets", &commit, "optional", "skipped").await;
        assert_eq!(forge.checks(&commit).await.unwrap().state, CheckState::None);
        gitea.set_status("widgets", &commit, "tests", "failure").await;
        for shard in 0..60 {
            gitea.set_status("widgets", &commit, &format!("shard {shard}"), "success").await;
        }
        let checks = forge.checks(&commit).await.unwrap();
        assert_eq!((checks.state, &*checks.runs[0].name), (CheckState::Failed, "tests"));
        assert_eq!(checks.runs.len() + checks.runs_left_out.unwrap_or(0), 62);
        gitea.set_status("widgets", &commit, "tests", "success").await;
        assert_eq!(forge.checks(&commit).await.unwrap().state, CheckState::Passed);

        gitea.add_review_comment("widgets", number, "a.txt", 1, "Why?").await;
        let (comments, left_out) = forge.comments(number).await.unwrap();
        let expected = json!([[{ "author": "owner", "text": "Why?", "path": "a.txt", "line": 1 }], 0]);
        assert_eq!(json!([comments, left_out]), expected);

        let squashing = json!({
            "has_pull_requests": true, "default_merge_style": "squash", "default_delete_branch_after_merge": true,
        });
        gitea.api(Method::PATCH, "repos/owner/widgets", squashing).await;
        merge_only_what_was_shown(&forge, &checkout, number).await;
        git(&checkout.0, "fetch -q");
        assert_eq!(git(&checkout.0, "rev-list --count origin/main"), "2");
        git(&checkout.0, &format!("push -q origin :{BRANCH}"));
        assert_eq!(forge.request_of(HEAD).await.unwrap().unwrap().number, number);
    });
}

#[test]
fn gitea_tells_a_failed_log_and_why_it_does_not_merge() {
    isolated(async {
        let (gitea, forge, checkout) = gitea_project().await;
        let workflow = "on: push\njobs:\n  tests:\n    runs-on: test\n    steps:\n      - run: make\n";
        let commit = checkout.push(".gitea/workflows/ci.yml", workflow);
        let in_state = async |state| {
            let checks = async || forge.checks(&commit).await.ok().filter(|checks| checks.state == state);
            eventually(&format!("the checks are {state:?}"), checks).await
        };
        in_state(CheckState::Pending).await;
        gitea.end_next_job(false, "building\n\x1b[31mtest failed\x1b[0m").await;
        let checks = in_state(CheckState::Failed).await;
        assert_eq!(checks.failed_log.as_deref(), Some("building\ntest failed"));
        assert!(checks.runs[0].url.as_ref().unwrap().starts_with(&gitea.url), "{checks:?}");

        let number = open_on_gitea(&forge, HEAD).await;
        let rule = json!({ "rule_name": "main", "required_approvals": 1, "enable_push": true });
        gitea.api(Method::POST, "repos/owner/widgets/branch_protections", rule).await;
        assert_refused(forge.merge(number, &commit).await, Code::Conflict, "approvals");

        git(&checkout.0, "switch -q main");
        checkout.push("a.txt", "theirs\n");
        git(&checkout.0, &format!("switch -q {BRANCH}"));
        let commit = checkout.push("a.txt", "ours\n");
        let conflicts =
            async || (gitea.pull_request("widgets", number).await["mergeable"] == false).then_some(());
        eventually("Gitea sees the conflict", conflicts).await;
        assert_refused(forge.merge(number, &commit).await, Code::Conflict, "conflicts with main");
    });
}

#[test]
fn a_forks_branch_of_the_same_name_has_its_own_request_on_gitea() {
    isolated(async {
        let (gitea, forge, checkout) = gitea_project().await;
        let own_commit = checkout.push("a.txt", "own\n");
        gitea.api(Method::POST, "orgs", json!({ "username": "team" })).await;
        let fork =
            gitea.api(Method::POST, "repos/owner/widgets/forks", json!({ "organization": "team" })).await;
        let fork = fork["clone_url"].as_str().unwrap();
        git(&checkout.0, &format!("remote set-url origin {}", with_login(&gitea, fork)));
        let (forks_commit, in_fork) =
            (checkout.push("a.txt", "fork\n"), Head { branch: BRANCH, fork: Some(fork) });

        let number = open_on_gitea(&forge, in_fork).await;
        assert_eq!(forge.request_of(HEAD).await.unwrap(), None);
        assert_ne!(open_on_gitea(&forge, HEAD).await, number);
        assert_eq!(forge.request_of(HEAD).await.unwrap().unwrap().commit, own_commit);
        assert_eq!(forge.request_of(in_fork).await.unwrap().unwrap().commit, forks_commit);
        let elsewhere = Head { branch: BRANCH, fork: Some("/a/local/path") };
        assert_refused(forge.request_of(elsewhere).await, Code::InvalidArgument, "not on");

        gitea.api(Method::PATCH, "repos/owner/widgets", json!({ "name": "renamed" })).await;
        assert_eq!(forge.request_of(in_fork).await.unwrap().unwrap().number, number);
        forge.merge(number, &forks_commit).await.unwrap();
    });
}

#[test]
fn gitea_gets_only_a_login_that_is_meant_for_it() {
    isolated(async {
        let (gitea, _, _checkout) = gitea_project().await;
        let (remote, over_ssh) =
            (format!("{}/owner/widgets.git", gitea.url), "git@127.0.0.1:owner/widgets.git");
        let default_branch =
            async |address: &str, login| forge_at(address, login).await.default_branch().await;
        assert_eq!(default_branch(&with_login(&gitea, &remote), None).await.unwrap(), "main");
        let error = default_branch(&remote, Some(("wrong-user", "wrong-secret"))).await.unwrap_err();
        assert!(error.code == Code::NotAllowed && !error.message.contains("wrong"), "{error:?}");
        assert_eq!(
            creation_link(&remote, "fix", None).unwrap(),
            format!("{}/owner/widgets/compare/fix", gitea.url)
        );

        set_variable("GITEA_TOKEN", &gitea.token);
        set_variable("GITEA_HOST", "elsewhere.invalid");
        assert_refused(default_branch(&remote, None).await, Code::NotFound, "credential helper");
        set_variable("GITEA_HOST", &gitea.url);
        assert_eq!(default_branch(over_ssh, None).await.unwrap(), "main");

        set_variable("GITEA_HOST", "");
        let tea = env::home_dir().unwrap().join(".config/tea");
        fs::create_dir_all(&tea).unwrap();
        let login = format!("logins:\n  - name: test\n    url: {}\n    token: {}\n", gitea.url, gitea.token);
        fs::write(tea.join("config.yml"), login).unwrap();
        assert_eq!(default_branch(over_ssh, None).await.unwrap(), "main");

        for unknown in ["/a/local/path".into(), format!("http://127.0.0.1:{}/a/b", free_port())] {
            assert!(Forge::find(&unknown, password(None)).await.unwrap().is_none(), "{unknown}");
        }
    });
}

async fn connect_to(mock: &ForgeMock) -> (Forge, Checkout) {
    set_variable("PATH", env::join_paths([Path::new("/usr/bin"), &tool("forges/bin")]).unwrap());
    set_variable(mock.variable.0, &mock.variable.1);
    // The mock would refuse these, which are for other hosts.
    set_variable("GH_ENTERPRISE_TOKEN", "for-another-host");
    set_variable("GITLAB_TOKEN", "for-another-host");
    (forge_at(&mock.remote, None).await, Checkout::of(&mock.remote))
}

/// Gives the request as the service holds it in the end.
async fn from_opening_to_merging(mock: ForgeMock, program: &str) -> Request {
    let (forge, checkout) = connect_to(&mock).await;
    let commit = checkout.push("a.txt", "second\n");
    mock.project().requests.push(Request { branch: BRANCH.into(), is_from_fork: true, ..Request::default() });
    let number = open_once(&forge, &commit).await;

    (0..12).for_each(|shard| mock.project().add_check(&commit, &format!("shard {shard}"), None));
    assert_eq!(forge.checks(&commit).await.unwrap().state, CheckState::Passed);
    let log = "building\n".repeat(100_000) + "\x1b[31mtest failed\x1b[0m\n";
    mock.project().add_check(&commit, "tests", Some(&log));
    let checks = forge.checks(&commit).await.unwrap();
    assert_eq!((checks.state, &*checks.runs[0].name), (CheckState::Failed, "tests"));
    assert!(checks.failed_log.unwrap().ends_with("\nbuilding\ntest failed"));
    let commit = checkout.push("a.txt", "third\n");
    mock.project().queued.push(commit.clone());
    assert_eq!(forge.checks(&commit).await.unwrap().state, CheckState::Pending);

    mock.project().requests[1].comments.push(LineComment {
        path: "a.txt".into(),
        line: 7,
        text: "Why?".into(),
    });
    mock.project().requests[1].approved_by.push("lead".into());
    let expected = json!([
        { "author": "reviewer", "text": "Why?", "path": "a.txt", "line": 7 },
        { "author": "lead", "text": "", "verdict": "approved" },
    ]);
    assert_eq!(json!(forge.comments(number).await.unwrap()), json!([expected, 0]));

    mock.project().protection = Some("not approved".into());
    assert_refused(forge.merge(number, &commit).await, Code::Conflict, "not approved");
    mock.project().protection = None;
    mock.project().is_about_to_check = true;
    merge_only_what_was_shown(&forge, &checkout, number).await;

    mock.project().is_login_revoked = true;
    assert_refused(forge.default_branch().await, Code::NotAllowed, &format!("{program} auth login"));
    mock.project().requests[1].clone()
}

#[test]
fn a_request_goes_from_opening_to_merging_through_gh() {
    isolated(async {
        let request = from_opening_to_merging(ForgeMock::github().await, "gh").await;
        assert_eq!((&*request.body, &request.merged_by["merge_method"]), ("Why\n/merge\n", &json!("squash")));
    });
}

#[test]
fn a_request_goes_from_opening_to_merging_through_glab() {
    isolated(async {
        let request = from_opening_to_merging(ForgeMock::gitlab().await, "glab").await;
        assert_eq!(request.body, "Why\n /merge\n");
        assert_eq!(request.merged_by["should_remove_source_branch"], false);
    });
}

#[test]
fn gitlabs_trial_merge_counts_only_for_the_commit_that_it_merges() {
    isolated(async {
        let mock = ForgeMock::gitlab().await;
        let (forge, checkout) = connect_to(&mock).await;
        let commit = checkout.push("a.txt", "second\n");
        forge.open_request(HEAD, "main", "Fix", "").await.unwrap();
        let trial =
            git(&mock.project().repository, &format!("commit-tree -m Trial -p main -p {commit} {commit}:"));
        mock.project().add_check(&trial, "tests", Some("failed"));
        mock.project().requests[0].trial_merge = Some(trial);
        assert_eq!(forge.checks(&commit).await.unwrap().failed_log.as_deref(), Some("failed"));
        let later = checkout.push("a.txt", "third\n");
        assert_eq!(forge.checks(&later).await.unwrap().state, CheckState::None);
    });
}
