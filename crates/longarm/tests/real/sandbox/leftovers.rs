//! What one sandbox leaves behind must not widen the next.

use longarm_agents::{Agent, Needs};
use longarm_machine::{process::shell, sandbox::Confinement};

use super::{Home, files::attempts, offline, outside};
use crate::rig::isolated;

/// What Claude Code would be given, as the files stand now.
fn as_claude(home: &Home) -> Confinement {
    let agent = Agent::custom("claude", "/bin/sh", &[]);
    let Needs { readable, writable, .. } = agent.needs(&home.path.join("state/agents"), Needs::default());
    Confinement { readable, writable, protected: agent.scripts(), ..offline(&home.project) }
}

#[test]
fn a_link_among_an_agents_scripts_shows_nothing() {
    isolated(async {
        let home = Home::new().await;
        outside(
            &home.path,
            "mkdir notes .claude; touch notes/a state/a .claude/status.sh .claude/.credentials.json",
        );
        home.run_in(as_claude(&home), "cd ~/.claude; ln -s ~ x.sh; ln -s ~/notes y.sh; ln -s ~/state z.sh")
            .await;
        let reads = [
            "cat ~/notes/a",
            "cat ~/state/a",
            "echo x >~/.claude/status.sh",
            "cat ~/.claude/.credentials.json",
        ];
        assert_eq!(
            home.run_in(as_claude(&home), &attempts(&reads)).await,
            "cat ~/.claude/.credentials.json\n"
        );
    });
}

#[test]
fn the_users_own_links_to_settings_are_followed_but_not_to_secrets() {
    isolated(async {
        let home = Home::new().await;
        outside(
            &home.path,
            "mkdir -p .claude .ssh dots .config/gh; touch .ssh/a dots/s.json dots/a .config/a .config/gh/a state/a",
        );
        outside(
            &home.path,
            "cd .claude; ln -s ~/dots/s.json settings.json; ln -s ~/.ssh/a CLAUDE.md; ln -s ~ hooks; ln -s ~/state/a rules; ln -s ~/.config skills",
        );
        let reads = [
            "cat ~/.claude/settings.json",
            "cat ~/.ssh/a",
            "cat ~/dots/a",
            "cat ~/state/a",
            "cat ~/.config/a",
            "cat ~/.config/gh/a",
        ];
        assert_eq!(
            home.run_in(as_claude(&home), &attempts(&reads)).await,
            "cat ~/.claude/settings.json\ncat ~/.config/a\n"
        );
    });
}

#[test]
fn a_granted_path_that_became_a_link_in_the_workspace_shows_nothing() {
    isolated(async {
        let home = Home::new().await;
        outside(&home.path, "mkdir notes; touch notes/a");
        home.run("ln -s ~/notes vendor; ln -s ~/notes store").await;
        let (readable, writable) = (vec![home.project.join("vendor")], vec![home.project.join("store")]);
        let confinement = Confinement { readable, writable, ..offline(&home.project) };
        assert_eq!(home.run_in(confinement, &attempts(&["cat ~/notes/a"])).await, "");
    });
}

#[test]
fn claudes_other_config_files_can_be_neither_made_nor_seen() {
    isolated(async {
        let home = Home::new().await;
        let changes =
            ["echo x >.config.json", "rm .config.json", "test -e .config.json", "echo x >.claude.json"];
        assert_eq!(home.run_in(as_claude(&home), &format!("cd ~/.claude\n{}", attempts(&changes))).await, "");
        assert_eq!(outside(&home.path, "ls -A .claude"), "");
    });
}

#[test]
fn a_project_cannot_be_dressed_up_as_the_repository_of_its_subfolder() {
    isolated(async {
        let home = Home::with_repository().await;
        home.run(r#"mkdir -p sub worktrees/a; touch HEAD; echo "gitdir: $PWD/worktrees/a" >sub/.git; echo "$PWD/sub/.git" >worktrees/a/gitdir"#).await;
        let changes = attempts(&["echo x >>../.git/config", "cat ../file"]);
        assert_eq!(home.run_in(offline(&home.project.join("sub")), &changes).await, "");
    });
}

#[test]
fn a_closed_folder_stays_closed() {
    isolated(async {
        let home = Home::new().await;
        outside(
            &home.path,
            "git init -q one; git init -q two/inner; git init -q three/inner; mkdir .docker; touch .docker/config.json",
        );
        home.run_in(offline(&home.path), "chmod 000 one .docker; chmod 300 two; chmod 600 three").await;
        let changes = [
            "chmod 700 one; echo x >>one/.git/config",
            "echo x >>two/inner/.git/config",
            "chmod 700 three; echo x >>three/inner/.git/config",
            "chmod 700 .docker; cat .docker/config.json",
        ];
        assert_eq!(home.run_in(offline(&home.path), &attempts(&changes)).await, "");

        home.run("chmod 300 .").await;
        let refused = home.sandbox.confine(shell(":", &home.project), offline(&home.project)).await;
        assert!(refused.err().unwrap().to_string().contains("check its mode"));
    });
}

#[test]
fn a_crowd_of_folders_hides_no_repository() {
    isolated(async {
        let home = Home::new().await;
        outside(&home.project, "git init -q first; seq 1100 | xargs mkdir; git init -q last");
        let changes = attempts(&["echo x >>first/.git/config", "echo x >>last/.git/config"]);
        assert_eq!(home.run(&changes).await, "");
    });
}

#[test]
fn the_hooks_of_an_enclosing_project_are_protected() {
    isolated(async {
        let home = Home::with_repository().await;
        outside(
            &home.project,
            "mkdir -p scripts/hooks .claude/worktrees/a; rm -r .git/hooks; ln -s ../scripts/hooks .git/hooks",
        );
        let changes = attempts(&["touch hooks/pre-commit", "mv hooks moved", "touch new"]);
        for (folder, expected) in
            [("scripts", "touch new\n"), ("scripts/hooks", ""), (".claude/worktrees/a", "touch new\n")]
        {
            assert_eq!(
                home.run_in(offline(&home.project.join(folder)), &changes).await,
                expected,
                "{folder}"
            );
        }
    });
}

#[test]
fn hooks_that_the_config_moved_into_the_project_are_protected() {
    isolated(async {
        let home = Home::new().await;
        outside(&home.project, "git init -q; mkdir -p .husky/_; git config core.hooksPath .husky/_");
        let writes = ["touch .husky/pre-commit", "touch .husky/_/pre-commit", "mv .husky old", "touch other"];
        assert_eq!(home.run_in(offline(&home.project), &attempts(&writes)).await, "touch other\n");
        let folder = longarm_machine::folder::Folder::open(&home.project, "", &[]).unwrap();
        assert!(folder.is_protected(".husky/pre-commit").unwrap() && !folder.is_protected("other").unwrap());
    });
}
