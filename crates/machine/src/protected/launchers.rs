//! The files that make a program of the owner's run something by itself: a hook manager, an editor, a shell or an agent.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use super::{folded, home};

/// In any folder. Each stands for all that lies below it, and a `*` for any extension.
const ANYWHERE: &str = "
    .husky .huskyrc .huskyrc.* husky.config.* .cargo-husky .githooks .git-hooks .overcommit.yml captainhook.json hk.pkl
    lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* .lefthook .lefthook-local .config/lefthook.*
    .pre-commit-config.* prek.toml .lintstagedrc .lintstagedrc.* lint-staged.config.*
    .simple-git-hooks.* simple-git-hooks.*

    .vscode/tasks.json .vscode/settings.json .vscode/launch.json .vscode/mcp.json .devcontainer.json
    .devcontainer/devcontainer.json .zed .helix .nvim.lua .nvimrc .exrc .lazy.lua .lvimrc .dir-locals.el
    .idea/runconfigurations .idea/watchertasks.xml .idea/startup.xml .idea/tools

    .envrc mise.toml .mise.toml mise.local.toml .mise.local.toml .config/mise.toml

    .claude .mcp.json .codex .gemini .opencode opencode.json opencode.jsonc .qwen .aider.conf.yml .github/hooks
    .cursor/mcp.json .cursor/hooks.json .cursor/hooks .cursor/cli.json .cursor/environment.json .windsurf/hooks.json
    .roo/mcp.json .kiro/hooks .kiro/settings .amazonq/mcp.json .continue/mcpservers";

const BY_EXTENSION: &str = ".code-workspace";

/// Parts of the above that are ordinary folders. Husky's is protected where git's config names it.
const EXCEPT: &str = "
    .claude/worktrees .codex/worktrees .gemini/worktrees .husky/_ .claude/scheduled_tasks.lock
    .opencode/.gitignore .opencode/node_modules .opencode/package.json .opencode/package-lock.json .opencode/bun.lock";

/// Published packages are full of such files, and nobody opens an editor or an agent in one.
const DEPENDENCIES: [&str; 3] = ["node_modules", "site-packages", "bower_components"];

const IN_HOME: &str = "
    .profile .bashrc .bashrc.d .bash_profile .bash_login .bash_logout .bash_aliases .bash_completion .inputrc
    .zshrc .zshenv .zprofile .zlogin .zlogout .oh-my-zsh .cshrc .tcshrc .kshrc .login .pam_environment
    .xprofile .xinitrc .xsession .xsessionrc .tmux.conf .screenrc .vimrc .vim .emacs .emacs.d .gdbinit .forward
    .gitconfig .claude.json .npmrc .yarnrc .yarnrc.yml .ssh .config .local/bin .local/share/applications
    .local/share/systemd .local/share/dbus-1 .local/share/bash-completion .local/share/opencode
    .cargo/bin .cargo/env .cargo/config.toml bin library/launchagents documents/powershell documents/windowspowershell";

/// By their first names, up to any extension.
type Patterns = HashMap<&'static str, Vec<Vec<&'static str>>>;

fn patterns(list: &'static str) -> Patterns {
    let mut patterns = Patterns::new();
    for pattern in list.split_whitespace() {
        patterns.entry(stem(pattern)).or_default().push(pattern.split('/').collect());
    }
    patterns
}

fn stem(name: &str) -> &str {
    name.char_indices()
        .skip(1)
        .find(|(_, letter)| ['.', '/'].contains(letter))
        .map_or(name, |(at, _)| &name[..at])
}

/// Whether `names` starts with one of the patterns or, for a link, is the start of one.
fn starts_with_any(patterns: &Patterns, names: &[String], is_link: bool) -> bool {
    let fits = |(name, wanted): (&String, &&str)| match wanted.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == wanted,
    };
    let candidates = names.first().and_then(|first| patterns.get(stem(first)));
    candidates
        .into_iter()
        .flatten()
        .any(|pattern| (is_link || names.len() >= pattern.len()) && names.iter().zip(pattern).all(fits))
}

/// If the real path is such a file, gives it from the name that makes it one. A link counts wherever it could lead
/// to one. Only the names from `folder` down are looked at.
pub fn launcher_at(folder: &Path, path: &Path, is_link: bool) -> Option<PathBuf> {
    static LISTS: LazyLock<[Patterns; 3]> = LazyLock::new(|| [ANYWHERE, EXCEPT, IN_HOME].map(patterns));
    let [anywhere, except, in_home] = &*LISTS;
    let in_lower_case = |path: &Path| Vec::from_iter(path.iter().map(folded));

    if let Some(below) =
        home().filter(|home| home.starts_with(folder)).and_then(|home| path.strip_prefix(home).ok())
        && starts_with_any(in_home, &in_lower_case(below), is_link)
    {
        return Some(path.to_owned());
    }
    let below = path.strip_prefix(folder).ok()?;
    let names = in_lower_case(below);
    let is_launcher = |&start: &usize| {
        let rest = &names[start..];
        let is_excepted = starts_with_any(except, rest, false);
        starts_with_any(anywhere, rest, is_link) && !is_excepted || rest[0].ends_with(BY_EXTENSION)
    };
    let mut starts = (0..names.len()).take_while(|&start| !DEPENDENCIES.contains(&&*names[start]));
    starts.find(is_launcher).map(|start| below.iter().skip(start).collect())
}

/// Where the launchers of a project's top folder would be. The owner may have made any of them a link.
pub(crate) fn launchers_in(project: &Path) -> impl Iterator<Item = PathBuf> {
    ANYWHERE.split_whitespace().filter(|name| !name.ends_with('*')).map(|name| project.join(name))
}
