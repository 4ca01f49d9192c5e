//! Git does inside what it does in the owner's terminal.

use longarm_testkit::harness::{assert_has, text};
use serde_json::json;

use crate::rig::desk::{Desk, assert_advises};
use crate::rig::isolated;

#[test]
fn a_globally_ignored_file_is_neither_committed_nor_cleaned_away() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("mkdir -p ~/.config/git; echo .env >~/.config/git/ignore; touch .env new");
        desk.output("git add -A && git commit -qm next && git clean -fd").await;
        assert_eq!(desk.owner("git ls-files; ls .env"), "file\nnew\n.env\n");
    });
}

#[test]
fn conditional_settings_and_lfs_hold() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner(
            r#"git config -f ~/work.inc user.email work@example.com; git config --global "includeIf.gitdir:$PWD/.path" work.inc
            git config --global http.extraHeader 'Authorization: secret'; git lfs install; git lfs track '*.bin'"#,
        );
        let ended =
            desk.run("echo large >a.bin && git add -A && git commit -qm next && git config --list").await;
        assert_has(&ended, json!({ "exit_code": 0, "next": "It is done." }));
        assert!(!text(&ended["output"]).contains("secret"));
        assert_eq!(
            desk.owner("git log -1 --format=%ae; git show HEAD:a.bin | head -c 23; rm a.bin; git checkout -q .; cat a.bin"),
            "work@example.com\nversion https://git-lfslarge\n"
        );
    });
}

#[test]
fn stash_and_clean_take_untracked_settings_away_and_bring_them_back() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("mkdir .claude; echo {} >.claude/settings.json; echo two >file; touch new");
        let before = desk.owner("git status --short");
        desk.output("git stash -u").await;
        assert_eq!(desk.output("git stash pop -q && git status --short").await, before);
        desk.output("git clean -fd").await;
        assert_eq!(desk.owner("ls -A"), ".git\nfile\n");
    });
}

#[test]
fn a_teammates_change_to_an_agents_settings_comes_with_a_switch_and_a_merge() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner(
            "mkdir .claude; echo old >.claude/settings.json; git add .; git commit -qm settings; git switch -qc mate
            echo new >.claude/settings.json; git commit -qam theirs; git switch -q main",
        );
        desk.output("git switch mate && echo two >file").await;
        desk.stack
            .client
            .completed(&desk.stack.call("git_publish", json!({ "message": "mine" })).await)
            .await;
        assert_eq!(desk.owner("git show --format= --name-only; cat .claude/settings.json"), "file\nnew\n");
        desk.output("git switch main && git merge mate").await;
        assert_eq!(desk.owner("git status --short; cat .claude/settings.json"), "new\n");
    });
}

#[test]
fn a_switch_to_a_remote_branch_sets_its_upstream() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner("git init -q --bare ../origin.git; git remote add origin ../origin.git; git push -q origin main:feat");
        assert_has(&desk.run("git switch -q feat").await, json!({ "output": "", "next": "It is done." }));
        assert_eq!(desk.owner("git rev-parse --abbrev-ref @{upstream}"), "origin/feat\n");
    });
}

#[test]
fn an_empty_folder_is_empty_and_takes_a_new_repository() {
    isolated(async {
        let desk = Desk::new().await;
        assert_eq!(desk.output("ls -A; git init -q && git commit -qm first --allow-empty").await, "");
        assert_eq!(desk.output("git clone -q . copy && rm -rf copy").await, "");
        assert_eq!(desk.owner("ls -A; git log --format=%s"), ".git\nfirst\n");
    });
}

#[test]
fn the_owners_hooks_run_and_a_commit_that_cannot_be_signed_fails_whole() {
    isolated(async {
        let desk = Desk::with_repository().await;
        desk.owner(
            r"mkdir ~/hooks; printf '#!/bin/sh\necho scanned\n' >~/hooks/pre-commit; chmod +x ~/hooks/*
            git config --global core.hooksPath ~/hooks",
        );
        assert_eq!(desk.output("git commit -qm second --allow-empty").await, "scanned\n");
        desk.owner(
            "mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key || echo key >~/.ssh/key; git config --global gpg.format ssh
            git config --global user.signingKey ~/.ssh/key; git config --global commit.gpgSign true",
        );
        assert_advises(&desk.run("git commit -qm third --allow-empty").await, "git_publish");
        assert_eq!(desk.owner("git log --format=%s"), "second\nfirst\n");
    });
}

#[test]
fn a_monorepos_subfolder_has_its_top_if_that_is_allowed() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.owner(
            r#"mkdir -p packages/utils node_modules/.bin; echo 'packages: [packages/*]' >pnpm-workspace.yaml
            echo '{}' >package.json; echo '{ "scripts": { "test": "vitest" } }' >packages/utils/package.json
            printf '#!/bin/sh\necho passed\n' >node_modules/.bin/vitest; chmod +x node_modules/.bin/vitest"#,
        );
        desk.open("project/packages/utils").await;
        assert_eq!(desk.output("pnpm -s test && git log --format=%s").await, "passed\nfirst\n");

        let ended = desk.run("echo two >../../file; touch own").await;
        assert_eq!(ended["changed_files"], json!(["own"]));
        assert!(text(&ended["not_undoable"][0]).starts_with("file in "), "{ended}");
        desk.open("project").await;
        desk.stack
            .client
            .completed(
                &desk
                    .stack
                    .call("workspace_undo", json!({ "task_id": ended["task_id"], "paths": ["file"] }))
                    .await,
            )
            .await;
        assert_eq!(desk.owner("cat file"), "one\n");

        desk.device("deny project").await;
        desk.device("allow project/packages/utils").await;
        desk.open("project/packages/utils").await;
        assert_advises(
            &desk.run("git log").await,
            &format!("longarm device allow {}/project`", desk.home.display()),
        );
    });
}
