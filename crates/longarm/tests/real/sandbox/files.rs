use std::{fs, time::Duration};

use longarm_machine::{
    process::{Command, Tree, shell},
    sandbox::Confinement,
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{Home, offline, output_of, outside};
use crate::rig::isolated;

/// A script that prints each of these commands that succeeds.
pub fn attempts(commands: &[&str]) -> String {
    commands.iter().map(|line| format!("if ({line}) >/dev/null 2>&1; then echo '{line}'; fi\n")).collect()
}

#[test]
fn protected_paths_are_read_only_present_or_not_and_leave_no_litter() {
    isolated(async {
        let home = Home::with_repository().await;
        outside(&home.project, "mkdir .claude notes; echo {} >.claude/settings.json; ln -s notes .gemini");
        outside(&home.project, "git init -q libs/inner");
        let listing = "find . | sort; cat .git/info/exclude";
        let before = outside(&home.project, listing);
        let changes = attempts(&[
            "echo x >.git/hooks/pre-commit",
            "git config core.pager x",
            "echo x >.git/commondir",
            "mv .git moved",
            "echo x >.claude/settings.json",
            "mv .claude moved",
            "echo x >.mcp.json",
            "rm .mcp.json",
            "test -e opencode.json",
            "mkdir -p .opencode",
            "mkdir -p .codex && echo x >.codex/config.toml",
            "rm .gemini",
            "echo x >notes/settings.json",
            "echo x >libs/inner/.git/hooks/pre-commit",
            "mv libs moved",
            "unshare --user true",
        ]);
        assert_eq!(home.run(&changes).await, "");
        assert_eq!(outside(&home.project, listing), before);
    });
}

#[test]
fn git_commits_in_a_repository_and_in_its_worktree() {
    isolated(async {
        let home = Home::with_repository().await;
        let commit =
            "echo more >>file && git status --short && git add -A && git commit -qm next && git ls-files";
        assert_eq!(home.run(commit).await, " M file\nfile\n");

        outside(&home.project, "git worktree add -q ../state/trees/one -b one");
        let worktree = offline(&home.path.join("state/trees/one"));
        assert_eq!(home.run_in(worktree.clone(), commit).await, " M file\nfile\n");
        assert_eq!(outside(&home.project, "git log --format=%an one"), "Tester\n".repeat(3));
        let changes = attempts(&[
            "echo x >.git",
            "git config core.pager x",
            r#"echo x >"$(git rev-parse --git-dir)/commondir""#,
            r#"echo x >"$(git rev-parse --git-common-dir)/hooks/pre-commit""#,
            r#"cat "$(git rev-parse --git-common-dir)/../file""#,
        ]);
        assert_eq!(home.run_in(worktree, &changes).await, "");
    });
}

#[test]
fn naming_a_repository_does_not_make_a_folder_its_worktree() {
    isolated(async {
        let home = Home::with_repository().await;
        outside(&home.project, "git worktree add -q ../real; mkdir ../other; cp ../real/.git ../other");
        assert_eq!(home.run_in(offline(&home.path.join("other")), &attempts(&["git log"])).await, "");
    });
}

#[test]
fn a_workspace_that_holds_the_state_and_a_credential_store_shows_neither() {
    isolated(async {
        let home = Home::new().await;
        outside(
            &home.path,
            "mkdir -p .ssh .config/gh; for f in .ssh/a .config/gh/a .netrc state/a; do echo x >$f; done",
        );
        let reads =
            ["cat .ssh/a", "cat .config/gh/a", "cat .netrc", "cat state/a", "mv .config moved", "touch new"];
        assert_eq!(home.run_in(offline(&home.path), &attempts(&reads)).await, "touch new\n");
    });
}

#[test]
fn an_agent_keeps_its_conversations_and_cannot_change_its_settings() {
    isolated(async {
        let home = Home::new().await;
        let store = home.path.join(".agent");
        let confinement = Confinement {
            read_only: true,
            readable: vec![store.join("settings.json"), store.join("hooks")],
            writable: vec![store.clone()],
            ..offline(&home.project)
        };
        let changes =
            ["touch new", "echo x >~/.agent/settings.json", "touch ~/.agent/hooks/a", "touch ~/.agent/talk"];
        assert_eq!(home.run_in(confinement, &attempts(&changes)).await, "touch ~/.agent/talk\n");
        assert_eq!(outside(&store, "ls -A"), "talk\n");
        assert_eq!(outside(&home.project, "ls -A"), "");
    });
}

#[test]
fn the_cache_lasts_and_the_temp_folder_does_not() {
    isolated(async {
        let home = Home::new().await;
        home.run("mkdir -p $CARGO_HOME && touch $CARGO_HOME/kept /tmp/lost").await;
        let reads = attempts(&["ls $CARGO_HOME/kept", "ls /tmp/lost"]);
        assert_eq!(home.run(&reads).await, "ls $CARGO_HOME/kept\n");
        fs::create_dir(home.path.join("other")).unwrap();
        assert_eq!(home.run_in(offline(&home.path.join("other")), &reads).await, "");
    });
}

#[test]
fn a_file_replaced_from_outside_is_protected_again() {
    isolated(async {
        let home = Home::with_repository().await;
        let wait = "until ! test -w .git/config && mountpoint -q .codex; do sleep 0.01; done";
        let launch = shell(&format!("echo ready; read -r; {wait}; git config core.pager"), &home.project);
        let (launch, guard) = home.sandbox.confine(launch, offline(&home.project)).await.unwrap();
        let (mut tree, mut pipes) = Tree::spawn(&launch).await.unwrap();
        let mut lines = BufReader::new(pipes.stdout).lines();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "ready");
        assert_eq!(
            outside(
                &home.project,
                "git status --short; test ! -e opencode.json; git config core.pager new; rmdir .codex"
            ),
            ""
        );
        pipes.stdin.write_all(b"\n").await.unwrap();
        let line = tokio::time::timeout(Duration::from_secs(30), lines.next_line()).await;
        assert_eq!(line.unwrap().unwrap().unwrap(), "new");
        tree.wait().await.unwrap();
        drop(guard);
        assert_eq!(outside(&home.project, "ls -A"), ".git\nfile\n");
    });
}

#[test]
fn ctrl_c_reaches_the_program_and_not_the_sandbox() {
    isolated(async {
        let home = Home::new().await;
        let launch =
            shell("trap 'echo caught; exit 0' INT; touch ready; while :; do sleep 0.01; done", &home.project);
        let (launch, _guard) = home.sandbox.confine(launch, offline(&home.project)).await.unwrap();
        let (command, mut keyboard) = Command::start_interactive(&launch).await.unwrap();
        let interrupt = async {
            while !home.project.join("ready").exists() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            keyboard.send("\x03").await.unwrap();
            std::future::pending().await
        };
        let output = tokio::select! { output = output_of(command) => output, never = interrupt => never };
        assert_eq!(output, "^Ccaught\n");
    });
}
