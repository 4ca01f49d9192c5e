//! Reviews, commits, pushes, merges and worktrees, through the git command and with the owner's own settings.
//!
//! Whoever can write a working tree can change what a repository's programs do. So:
//!
//! - whatever reads the working tree or moves a branch runs in the sandbox, if it is given one, and without hooks;
//! - hooks, and whatever writes the working tree, are a [`Step`] that the caller runs as it would a command;
//! - whatever needs the owner's keys or logins runs in a [`stranger`]: an empty repository that borrows the objects;
//! - only commands that stay out of submodules are used, which rules out `add` and `commit`.

mod call;
mod closing;
mod commit;
mod config;
mod fetch;
mod included;
mod index;
mod landing;
mod layout;
mod lfs;
mod merge;
mod pages;
mod push;
mod remote;
mod review;
mod scratch;
mod secrets;
mod sparse;
mod status;
mod step;
mod stranger;
mod submodules;
mod survey;
mod worktree;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use longarm_protocol::{Result, refuse};

use crate::{
    folder::Folder,
    sandbox::{self, Sandbox},
};
pub use closing::Leftovers;
pub use commit::{Commit, Draft, Selection};
use config::Config;
pub use fetch::Fetched;
pub use index::{LARGEST_INDEX, name_in_index, parse_index};
pub use layout::{Layout, is_top, top_of};
#[cfg(target_os = "linux")]
pub(crate) use layout::{path_in, pointed_to_by};
pub use merge::{Integration, Style};
pub use pages::add_page;
pub use remote::Remote;
pub use review::{DiffSize, LogEntry, Review, ReviewQuery};
use scratch::Scratch;
pub use status::{BranchStanding, Change, ChangeKind};
pub use step::Step;

/// How git is run for one allowed folder.
#[derive(Clone)]
pub struct Git {
    /// The real path of the allowed folder.
    pub allowed: PathBuf,
    pub sandbox: Option<Sandbox>,
    /// What the owner lets its sandboxes read.
    pub readable: Vec<PathBuf>,
    /// Whether filters and merge drivers that the repository defines may run. If not, a file that needs one fails.
    pub runs_programs: bool,
    /// Longarm's state folder.
    pub state: PathBuf,
}

/// The repository that a workspace lies in. What it shows and commits stays inside that workspace.
pub struct Repository {
    pub git: Git,
    folder: Folder,
    layout: Layout,
    config: Arc<Config>,
    scratch: Scratch,
}

impl Git {
    /// With no sandbox, and none of a repository's programs.
    pub fn new(allowed: PathBuf, state: PathBuf) -> Self {
        Self { allowed, sandbox: None, readable: Vec::new(), runs_programs: false, state }
    }

    pub async fn open(&self, folder: Folder) -> Result<Repository> {
        if let Some((sandbox, top)) = self.sandbox.as_ref().zip(top_of(folder.path())) {
            sandbox.hand_to_owner(top).await;
        }
        let layout = Layout::find(&folder, &self.allowed)?;
        let (config, scratch) = (Config::read(&layout).await?, Scratch::new(&self.state, &layout.top));
        Ok(Repository { git: self.clone(), folder, layout, config, scratch })
    }

    /// Removes the temporary files of a daemon that was killed.
    pub fn tidy(state: &Path) {
        Scratch::tidy(state);
    }
}

impl Repository {
    /// The real path of the working tree's top folder.
    pub fn top(&self) -> &Path {
        &self.layout.top
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Such a one's remotes and keys are not of the owner's choosing.
    pub fn is_made_by_sandbox(&self) -> bool {
        sandbox::has_made(&self.git.state, &self.layout.common)
    }

    /// The commit that a branch, a tag or another revision names, if any.
    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        if revision.contains('\0') {
            return Ok(None);
        }
        let commit = format!("{revision}^{{commit}}");
        self.reading(["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]).answer().await
    }

    pub async fn resolve_branch(&self, branch: &str) -> Result<Option<String>> {
        self.resolve(&branch_ref(branch)).await
    }

    /// The one that is checked out, if any.
    pub async fn branch(&self) -> Result<Option<String>> {
        self.branch_behind("HEAD", "refs/heads/").await
    }

    /// For a linked worktree, the branch of the main checkout.
    pub async fn main_checkouts_branch(&self) -> Result<Option<String>> {
        if self.layout.is_linked() {
            self.branch_behind("main-worktree/HEAD", "refs/heads/").await
        } else {
            Ok(None)
        }
    }

    async fn branch_behind(&self, name: &str, prefix: &str) -> Result<Option<String>> {
        let target = self.reading(["symbolic-ref", "--quiet", name]).answer().await?;
        Ok(target.and_then(|target| Some(target.strip_prefix(prefix)?.to_owned())))
    }

    pub async fn check_branch_name(&self, name: &str) -> Result<()> {
        let is_plain = !name.starts_with('-') && !name.contains('\0') && !["HEAD", "@"].contains(&name);
        if !is_plain || self.reading(["check-ref-format", &branch_ref(name)]).answer().await?.is_none() {
            refuse!(
                InvalidArgument,
                "{name:?} is not a valid branch name. Use one like `fix/login-timeout`."
            );
        }
        Ok(())
    }

    /// Git knows it without its being stored.
    fn empty_tree(&self) -> &'static str {
        match self.config.get("extensions.objectformat") {
            Some("sha256") => "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
            _ => "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
        }
    }

    /// What git writes where there is no commit.
    fn no_commit(&self) -> String {
        "0".repeat(self.empty_tree().len())
    }
}

fn branch_ref(name: &str) -> String {
    format!("refs/heads/{name}")
}

/// The fields of output that `-z` has ended each with a NUL.
fn fields(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Input for `-z`.
fn ended_with_nul(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    fields.into_iter().fold(Vec::new(), |mut input, field| {
        input.extend(field.as_ref().iter().chain(&[0]));
        input
    })
}
