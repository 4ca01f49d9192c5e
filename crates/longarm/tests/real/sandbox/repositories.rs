//! The owner's repositories never hold a hook, setting or link of a sandbox's making, and lose no commit.

use longarm_testkit::harness::{assert_has, text, until};
use serde_json::json;

use crate::rig::desk::{Desk, assert_advises, attempts};
use crate::rig::isolated;

#[test]
fn hooks_and_settings_stay_inside_at_any_depth() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("mkdir -p node_modules/a/b; git init -q node_modules/a/b/inner; seq 1100 | xargs mkdir");
        let listing =
            "find .git node_modules ! -name index | sort; cat .git/config node_modules/a/b/inner/.git/config";
        let before = desk.owner(listing);
        let plant = "for repository in . node_modules/a/b/inner; do (cd $repository; echo x >.git/hooks/pre-commit; \
            git config core.pager x; git config core.pager; echo /tmp >>.git/objects/info/alternates); done";
        let ended = desk.run(plant).await;
        assert_eq!(ended["output"], "x\nx\n");
        assert!(ended["set_aside"].as_array().unwrap().contains(&json!(".git/hooks/pre-commit")), "{ended}");
        assert_advises(&ended, "unsandboxed");
        assert_eq!(desk.output(&attempts(&["mv .git moved", "unshare --user true"])).await, "");
        assert_eq!(desk.owner(listing), before);
    });
}

#[test]
fn a_link_in_the_place_of_gits_files_is_never_followed() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.owner("echo 'my taxes' >~/taxes.txt");
        desk.run("ln -sf ~/taxes.txt .git/packed-refs").await;
        desk.owner("test ! -L .git/packed-refs");
        desk.open_branch("next").await;

        desk.open("project").await;
        desk.answering(
            "git init -q new; cd new; git commit -qm a --allow-empty; ln -s ~/taxes.txt .git/packed-refs",
            "deny",
        )
        .await;
        desk.open("project/new").await;
        desk.open_branch("next").await;
    });
}

#[test]
fn a_rebase_of_the_owners_runs_no_line_that_a_sandbox_added() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("echo two >file; git commit -qam second; GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -i HEAD~");
        desk.output("echo 'exec touch ~/escaped' >>.git/rebase-merge/git-rebase-todo").await;
        desk.owner("git rebase --continue; test ! -e ~/escaped");
    });
}

#[test]
fn a_new_repository_keeps_its_commits_and_loses_what_would_run() {
    isolated(async {
        let desk = Desk::with_repository().await;
        let nest = "git init -q inner; cd inner; git commit -qm own --allow-empty; git remote add origin https://a.test/x; \
            cd ..; git add inner; git commit -qm link; git -C inner config core.fsmonitor 'touch ~/escaped'; \
            echo 'touch ~/escaped' >inner/.git/hooks/post-commit; chmod +x inner/.git/hooks/post-commit";
        let denied = desk.answering(nest, "deny").await;
        assert_has(&denied, json!({ "set_aside": ["inner/.git/config", "inner/.git/hooks/post-commit"] }));
        let seen = desk.owner("git status --short; cd inner; git commit -qm mine --allow-empty; git log --format=%s; git remote");
        assert_eq!((&*seen, desk.home.join("escaped").exists()), ("mine\nown\norigin\n", false));
    });
}

#[test]
fn history_outlives_its_deletion() {
    isolated(async {
        let desk = Desk::with_repository().await;
        let lonely =
            desk.owner("git branch lonely $(git commit-tree -m lonely HEAD^{tree}); git rev-parse lonely");
        assert_advises(&desk.run("rm -rf .git/objects/* .git/refs/*").await, "untouched");
        desk.run("rm -rf .git").await;
        let history = "git fsck --no-dangling; git log --format=%s main lonely | sort";
        assert_eq!([desk.owner(history), desk.output(history).await], ["first\nlonely\n"; 2]);

        desk.output("git branch -D lonely && git reflog expire --expire=now --all && git gc -q --prune=now")
            .await;
        assert_eq!(desk.owner("git gc -q --prune=now; git branch --format='%(refname:short)'; git reflog DROPPED_HEAD --format=%H"), format!("main\n{lonely}"));
    });
}

#[test]
fn a_repository_that_the_owner_clones_meanwhile_is_theirs() {
    isolated(async {
        let desk = Desk::with_repository().await;
        let peer = desk.stack.peer().await;
        desk.stack.send(&peer, "hello").await;
        desk.owner("sleep 0.5; git clone -q . copy; git -C copy config core.pager less");
        let turn =
            desk.stack.send(&peer, "[[run git -C copy config core.pager x; rm -rf copy/.git/objects]]").await;
        assert_eq!(turn["status"], "completed", "{turn}");
        assert_eq!(desk.owner("cd copy; git config core.pager; git log --format=%s"), "less\nfirst\n");
    });
}

#[test]
fn a_worktree_commits_to_its_repository_and_changes_none_of_the_checkouts_files() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.open_branch("one").await;
        assert_eq!(
            desk.output("echo more >>file && git status --short && git commit -qam next").await,
            " M file\n"
        );
        assert_eq!(desk.owner("git status --short; git -C ~/project log --format=%s one"), "next\nfirst\n");
        assert_eq!(desk.output(&attempts(&["echo x >.git", "echo x >~/project/file"])).await, "");
    });
}

#[test]
fn naming_a_repository_does_not_make_a_folder_its_worktree() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.owner("git worktree add -q ../real; mkdir ../other; cp ../real/.git ../other");
        desk.device("allow other").await;
        desk.open("other").await;
        assert_eq!(desk.output(&attempts(&["git log"])).await, "");
    });
}

#[test]
fn no_commit_is_lost_while_the_owner_commits_to_the_same_branch() {
    isolated(async {
        let desk = Desk::with_repository().await;
        // A commit that fails on git's own lock was never made.
        let commits = |who: &str| {
            format!(
                "for n in $(seq 40); do echo $n >{who}; git add {who} && git commit -qm {who}$n {who} && echo {who}$n; \
                 sleep 0.0$((RANDOM % 4)); done 2>/dev/null; true"
            )
        };
        let task = desk.start(&commits("inside")).await;
        until("it has begun", async || desk.folder.join("inside").exists()).await;
        let owners = desk.owner(&format!("set +e; {}", commits("desk")));
        let inside = text(&desk.stack.client.completed(&task).await["output"]);
        assert!(owners.lines().count() > 10 && inside.lines().count() > 10, "{owners}{inside}");

        let [on_main, anywhere] =
            ["main", "--branches"].map(|tips| desk.owner(&format!("git log --format=%s {tips}")));
        for (made, kept) in [(owners, on_main), (inside, anywhere)] {
            let is_lost = |name: &&str| !kept.lines().any(|it| it == *name);
            assert_eq!(Vec::from_iter(made.lines().filter(is_lost)), [""; 0], "{kept}");
        }
        desk.owner("git fsck --no-dangling");
        let refs = "git for-each-ref; git ls-files --stage";
        assert_eq!(desk.output(refs).await, desk.owner(refs));
    });
}
