//! What an agent gets of the owner's own settings and conversations.

use crate::rig::desk::{Desk, attempts};
use crate::rig::isolated;

/// The scripted agent, under a name that gives it Claude Code's profile.
async fn desk_with_claude() -> Desk {
    let desk = Desk::with_repository().await;
    desk.stack.device.add_scripted_agent("claude", &[]).await;
    desk.stack.allow("ask").await;
    longarm_testkit::harness::until("it is listed", async || {
        desk.stack.client.device(&desk.stack.device.id).await["agents"].to_string().contains("claude")
    })
    .await;
    desk
}

#[test]
fn it_sees_only_this_projects_conversations_and_memory() {
    isolated(async {
        let desk = desk_with_claude().await;
        desk.owner(
            r#"for folder in ~/project ~/other; do kept=~/.claude/projects/${folder//[^a-zA-Z0-9]/-}; mkdir -p $kept/memory
            echo "{\"cwd\":\"$folder\"}" >$kept/a.jsonl; echo "of ${folder##*/}" >$kept/memory/MEMORY.md; done"#,
        );
        let line = "cd ~/.claude/projects; cat ./*/memory/*; other=$(ls | sed s/project$/other/); \
            for kept in ./* ./$other; do mkdir -p $kept/memory; echo more >>$kept/memory/MEMORY.md; done";
        assert_eq!(desk.agent_runs("claude", line).await.trim(), "of project");
        assert_eq!(desk.owner("cat ~/.claude/projects/*/memory/*"), "of other\nof project\nmore\n");
        assert_eq!(desk.output(&attempts(&["ls ~/.claude/projects"])).await, "");
    });
}

#[test]
fn it_changes_none_of_the_owners_settings() {
    isolated(async {
        let desk = desk_with_claude().await;
        desk.owner("cd; mkdir .claude; echo {} | tee .claude/settings.json .claude/status.sh .claude.json");
        let listing = "cd; find .claude* -type f | sort | xargs tail";
        let before = desk.owner(listing);
        let line = "cd; for f in .claude/settings.json .claude/status.sh .claude/.config.json .claude/CLAUDE.md .claude.json; \
            do echo x >$f; done 2>/dev/null; cat .claude/settings.json";
        assert_eq!(desk.agent_runs("claude", line).await.trim(), "{}");
        assert_eq!(desk.owner(listing), before);
    });
}

#[test]
fn the_owners_links_to_settings_are_followed_but_not_to_secrets() {
    isolated(async {
        let desk = desk_with_claude().await;
        desk.owner(
            "cd; mkdir -p .claude .ssh dots .config/gh; touch .ssh/a dots/s.json dots/a .config/a .config/gh/a state/a; cd .claude
            ln -s ~/dots/s.json settings.json; ln -s ~/.ssh/a CLAUDE.md; ln -s ~ hooks; ln -s ~/state/a rules; ln -s ~/.config skills",
        );
        let reads = [
            "cat ~/.claude/settings.json",
            "cat ~/.ssh/a",
            "cat ~/dots/a",
            "cat ~/state/a",
            "cat ~/.config/gh/a",
        ];
        assert_eq!(desk.agent_runs("claude", &attempts(&reads)).await.trim(), "cat ~/.claude/settings.json");
    });
}
