//! What git needs inside a sandbox.

use std::{
    fs,
    io::Read,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use tokio::io::AsyncReadExt;

use crate::{
    environment,
    process::{Launch, Tree},
};

/// The folders outside a linked worktree in which git keeps its data.
pub(super) struct Worktree {
    pub common: PathBuf,
    pub own: PathBuf,
}

impl Worktree {
    /// Anyone can write a `.git` file that names a repository, so the repository must name it back. It
    /// must do so from a protected path: a sandbox can dress up any other folder as a bare repository.
    pub fn of(workspace: &Path) -> Option<Self> {
        let pointer = workspace.join(".git");
        let own = workspace.join(line_in(&pointer)?.strip_prefix("gitdir: ")?).canonicalize().ok()?;
        let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned();
        let named_back = own.join(line_in(&own.join("gitdir"))?).canonicalize().ok()?;
        let is_protected =
            common.ends_with(".git") || common.ancestors().any(|it| it.ends_with(".git/modules"));
        (is_protected && named_back == pointer && common.join("HEAD").is_file())
            .then_some(Self { common, own })
    }
}

fn line_in(file: &Path) -> Option<String> {
    let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(file).ok()?;
    Some(std::io::read_to_string(file.take(8192)).ok()?.trim_end().to_owned())
}

/// A git config with the user's name and address alone, since the real one can hold tokens.
pub(super) async fn identity() -> String {
    let launch = Launch::new("git", environment::inherited(), "/").args([
        "config",
        "--global",
        "--includes",
        "--get-regexp",
        r"^user\.(name|email)$",
    ]);
    let mut settings = Vec::new();
    if let Ok((_tree, mut pipes)) = Tree::spawn(&launch).await {
        // Without an identity, git says so itself when it needs one.
        let _ = pipes.stdout.read_to_end(&mut settings).await;
    }
    let settings = String::from_utf8_lossy(&settings);
    let quoted = |line: &str| {
        let (key, value) = line.strip_prefix("user.")?.split_once(' ')?;
        Some(format!("{key} = \"{}\"\n", value.replace('\\', r"\\").replace('"', "\\\"")))
    };
    ["[user]\n".to_owned()].into_iter().chain(settings.lines().filter_map(quoted)).collect()
}
