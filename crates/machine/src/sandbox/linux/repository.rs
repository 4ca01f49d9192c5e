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

/// Folders that hold many others, and no project of the user's.
const NOT_SEARCHED: [&str; 2] = ["node_modules", "target"];

/// The folders outside a linked worktree in which git keeps its data.
pub(super) struct Worktree {
    pub common: PathBuf,
    pub own: PathBuf,
}

impl Worktree {
    /// Anyone can write a `.git` file that names a repository, so the repository must name it back.
    pub fn of(workspace: &Path) -> Option<Self> {
        let pointer = workspace.join(".git");
        let own = workspace.join(line_in(&pointer)?.strip_prefix("gitdir: ")?).canonicalize().ok()?;
        let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned();
        let named_back = own.join(line_in(&own.join("gitdir"))?).canonicalize().ok()?;
        (named_back == pointer && common.join("HEAD").is_file()).then_some(Self { common, own })
    }
}

fn line_in(file: &Path) -> Option<String> {
    let file = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(file).ok()?;
    Some(std::io::read_to_string(file.take(8192)).ok()?.trim_end().to_owned())
}

/// The repositories one or two levels down. A search of the whole tree would slow every command.
pub(super) fn nested_in(workspace: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in subfolders(workspace) {
        let candidates: Vec<_> = subfolders(&folder).collect();
        found.extend([folder].into_iter().chain(candidates).filter(|folder| folder.join(".git").exists()));
    }
    found
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(1000);
    let searched = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !name.as_encoded_bytes().starts_with(b".")
            && !NOT_SEARCHED.iter().any(|skipped| name == *skipped)
    };
    entries.filter(searched).map(|entry| entry.path())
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
    let mut settings = String::new();
    if let Ok((_tree, mut pipes)) = Tree::spawn(&launch).await {
        // Without an identity, git says so itself when it needs one.
        let _ = pipes.stdout.read_to_string(&mut settings).await;
    }
    let quoted = |line: &str| {
        let (key, value) = line.strip_prefix("user.")?.split_once(' ')?;
        Some(format!("{key} = \"{}\"\n", value.replace('\\', r"\\").replace('"', "\\\"")))
    };
    ["[user]\n".to_owned()].into_iter().chain(settings.lines().filter_map(quoted)).collect()
}
