//! Gives a branch a working tree of its own.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use longarm_protocol::{Result, refuse};

use super::{Layout, Repository, Step, branch_ref};

impl Repository {
    /// Where git believes that `branch` is checked out. That folder may be gone.
    pub async fn holder_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.unconfined(["worktree", "list", "--porcelain", "-z"]).text().await?;
        let wanted = format!("branch {}", branch_ref(branch));
        let holder = listing.split("\0\0").find(|record| record.split('\0').any(|field| field == wanted));
        Ok(holder.and_then(|record| record.split('\0').next()?.strip_prefix("worktree ")).map(PathBuf::from))
    }

    /// Makes a worktree with no files yet. A branch that is new starts at its namesake on the remote, or else at the
    /// current commit. Gives whether it is new.
    pub async fn add_worktree(&self, branch: &str, destination: &Path) -> Result<bool> {
        if self.layout.common.join("worktrees").is_symlink() {
            refuse!(NotAllowed, "The repository's .git/worktrees is a link. Remove it.");
        }
        let is_new = self.resolve_branch(branch).await?.is_none();
        if is_new {
            let remote =
                self.fetch_remote(branch).await.ok().flatten().map(|remote| remote.name).unwrap_or_default();
            let published = self.resolve(&format!("refs/remotes/{remote}/{branch}")).await?;
            let Some(start) = published.clone().or(self.resolve("HEAD").await?) else {
                refuse!(
                    InvalidArgument,
                    "The repository has no commit to start a branch from. Make one first."
                );
            };
            self.move_branch(branch, None, &start, "branch").await?;
            if published.is_some() {
                self.set_upstream(branch, &remote).await?;
            }
        }
        // Forced, in case git still lists an earlier one at this place.
        let add =
            self.unconfined(["worktree", "add", "--quiet", "--no-checkout", "--force", "--force", "--"]);
        add.args([destination.as_os_str(), branch.as_ref()]).bytes().await.map(|_| is_new)
    }

    /// Makes a worktree name this repository again, after that was moved.
    pub async fn repair_worktree(&self, top: &Path) -> Result<()> {
        self.unconfined([OsStr::new("worktree"), "repair".as_ref(), top.as_ref()]).bytes().await.map(drop)
    }

    /// Makes git forget a worktree whose folder is gone.
    pub async fn forget_worktree(&self, top: &Path) -> Result<()> {
        let remove = self.unconfined(["worktree", "remove", "--force", "--force", "--"]).args([top]);
        remove.cwd(&self.layout.common).bytes().await.map(drop)
    }

    pub async fn delete_branch(&self, branch: &str) -> Result<()> {
        self.unconfined(["branch", "--quiet", "-D", "--", branch]).bytes().await.map(drop)
    }

    /// Git writes the index last, so without one the files are missing or partial.
    pub fn lacks_files(top: &Path) -> bool {
        Layout::at(top, |_| true).is_some_and(|layout| !layout.own.join("index").exists())
    }

    pub fn first_checkout(&self, commit: &str) -> Step {
        self.checkout(&["--reset", commit])
    }

    pub fn hook_after_first_checkout(&self, commit: &str) -> Option<Step> {
        self.hook("post-checkout", &[self.no_commit().as_ref(), commit.as_ref(), "1".as_ref()], "")
    }
}
