//! Reviews, commits, pushes and worktrees, through the git command.
//!
//! Whoever can write to a repository can make git run programs, and follow links out of it. So:
//!
//! - whatever reads the repository's config has the programs in it switched off ([`config`]), and runs in
//!   the sandbox if there is one;
//! - whatever needs the user's keys or logins runs in a [`stranger`]: an empty repository that borrows the
//!   objects, and has only the user's own config;
//! - only commands that stay out of submodules are used, which rules out `add` and `commit`.

mod call;
mod changes;
mod commit;
mod config;
mod index;
mod layout;
mod push;
mod review;
mod stranger;
mod worktree;

use std::path::{Path, PathBuf};

use longarm_protocol::{Result, refuse};
use tempfile::TempDir;

use crate::{
    folder::{Folder, explain},
    sandbox::Sandbox,
};
pub use changes::{Change, ChangeKind};
pub use commit::Commit;
use config::Config;
pub use index::{LARGEST_INDEX, name_in_index, parse_index};
pub use layout::{Layout, is_top, top_of};
#[cfg(target_os = "linux")]
pub(crate) use layout::{path_in, pointed_to_by};
pub use push::Remote;
pub use review::{DiffSize, LogEntry, Review, ReviewQuery, add_page};
pub use worktree::Worktree;

/// How git is run for one allowed folder.
#[derive(Clone)]
pub struct Git {
    /// The real path of the allowed folder.
    pub allowed: PathBuf,
    /// Whether the level is `full`, where a repository may choose how its commits are signed.
    pub is_trusted: bool,
    pub sandbox: Option<Sandbox>,
    /// A folder for temporary files, which no sandbox can reach.
    pub scratch: PathBuf,
}

/// The repository that a workspace lies in. What it shows and commits stays inside that workspace.
pub struct Repository {
    git: Git,
    folder: Folder,
    layout: Layout,
    config: Config,
}

impl Git {
    pub async fn open(&self, folder: Folder) -> Result<Repository> {
        if let Some((sandbox, top)) = self.sandbox.as_ref().zip(top_of(folder.path())) {
            sandbox.hand_to_owner(top).await;
        }
        let layout = Layout::find(&folder, &self.allowed)?;
        let config = Config::read(&layout).await?;
        Ok(Repository { git: self.clone(), folder, layout, config })
    }
}

impl Repository {
    /// The real path of the working tree's top folder.
    pub fn top(&self) -> &Path {
        &self.layout.top
    }

    /// The commit that a branch, a tag or another revision names, if any.
    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        let commit = format!("{revision}^{{commit}}");
        self.reading(["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]).answer().await
    }

    async fn check_branch_name(&self, name: &str) -> Result<()> {
        let is_plain = !name.starts_with('-') && !name.contains('\0') && !["HEAD", "@"].contains(&name);
        if !is_plain || self.reading(["check-ref-format", &branch_ref(name)]).answer().await?.is_none() {
            refuse!(
                InvalidArgument,
                "{name:?} is not a valid branch name. Use one like `fix/login-timeout`."
            );
        }
        Ok(())
    }

    fn scratch(&self) -> Result<TempDir> {
        let folder = &self.git.scratch;
        std::fs::create_dir_all(folder)
            .and_then(|()| TempDir::new_in(folder))
            .map_err(|error| explain(folder, &error))
    }
}

fn branch_ref(name: &str) -> String {
    format!("refs/heads/{name}")
}
