//! Hooks, and the git commands that write a working tree. The caller runs them as it would any command.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{Repository, call::git_program};
use crate::{
    folder::with_home,
    process::{self, Launch},
    protected::end_of,
};

/// Git starts an alias as it starts a hook: through `sh`, at the top, with its own programs on the `PATH`.
const ALIAS: &str = r#"alias.longarm-hook=!run() { printf %s "$LONGARM_HOOK_INPUT" | "$@"; }; run"#;

pub struct Step {
    pub launch: Launch,
    /// Ends the sentence "It is wanted by …".
    pub in_words: String,
    /// Beside the working tree.
    pub writable: PathBuf,
    pub is_hook: bool,
}

impl Repository {
    /// Those of these hooks that there are, and the repository's own filters and merge drivers, in words.
    pub fn programs(&self, hooks: &[&str]) -> Vec<String> {
        let hooks = hooks.iter().filter_map(|name| match self.hook_file(name) {
            Some(file) => Some(file.display().to_string()),
            None => self.has_configured_hook(name).then(|| format!("the {name} hooks in git's config")),
        });
        hooks
            .chain(self.config.programs().map(|(entry, _)| format!("{}: {}", entry.key, entry.value)))
            .collect()
    }

    /// `None` if there is no such hook.
    pub fn hook(&self, name: &str, args: &[&OsStr], input: &str) -> Option<Step> {
        let git = process::unattended(git_program(), self.top()).args(["-c", ALIAS, "longarm-hook"]);
        let launch = match self.has_configured_hook(name) {
            true => git.args(["git", "hook", "run", "--to-stdin=/dev/stdin", name, "--"]),
            false => git.args([self.hook_file(name)?]),
        };
        // Longarm sends LFS objects itself, with logins that a sandbox lacks.
        let launch = launch
            .args(args)
            .env("LONGARM_HOOK_INPUT", input)
            .env("GIT_EDITOR", ":")
            .env("GIT_LFS_SKIP_PUSH", "1");
        let (in_words, writable) = (format!("the repository's {name} hook"), self.scratch.shared.clone());
        Some(Step { launch, in_words, writable, is_hook: true })
    }

    /// Makes the files and the index follow, as `git read-tree` does with these arguments.
    pub(super) fn checkout(&self, args: &[&str]) -> Step {
        // Without this, git writes the files on one core.
        let workers = [("checkout.workers", self.config.get("checkout.workers").unwrap_or("0"))];
        let call =
            self.unconfined(["read-tree", "-u", "--no-recurse-submodules"]).args(args).settings(workers);
        let (in_words, writable) = ("git's update of the files".into(), self.scratch.shared.clone());
        Step { launch: call.into_launch(), in_words, writable, is_hook: false }
    }

    fn has_configured_hook(&self, name: &str) -> bool {
        self.config
            .names("hook.", ".event")
            .any(|hook| self.config.all(&format!("hook.{hook}.event")).any(|it| it == name))
    }

    fn hook_file(&self, name: &str) -> Option<PathBuf> {
        let named =
            self.config.get("core.hookspath").map(|folder| self.top().join(with_home(folder.as_ref())));
        let file = end_of(&named.unwrap_or_else(|| self.layout.common.join("hooks"))).join(name);
        (is_program(&file) && !is_only_for_lfs(&file)).then_some(file)
    }
}

fn is_program(file: &Path) -> bool {
    #[cfg(unix)]
    return file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
    #[cfg(not(unix))]
    file.is_file()
}

/// What `git lfs install` writes has nothing to do here, and is not worth a question to a person.
fn is_only_for_lfs(hook: &Path) -> bool {
    let is_stock = |line: &[u8]| {
        line == b"#!/bin/sh"
            || line.starts_with(b"command -v git-lfs >/dev/null 2>&1 || {") && line.ends_with(b"exit 2; }")
            || line.starts_with(b"git lfs ") && line.ends_with(b" \"$@\"") && line.fields().count() == 4
    };
    hook.metadata().is_ok_and(|file| file.len() < 1_000)
        && fs::read(hook).is_ok_and(|text| text.lines().all(is_stock))
}
