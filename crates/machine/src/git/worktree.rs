//! Gives a branch a working tree of its own, and removes one that holds no uncommitted work.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use longarm_protocol::{Result, refuse};

use super::{Repository, branch_ref};
use crate::folder::{Folder, real_path};

#[derive(Debug)]
pub struct Worktree {
    /// The real path of its top.
    pub path: PathBuf,
    pub created: bool,
}

impl Repository {
    /// The working tree that has `branch` checked out, wherever it is, or else a new one at `destination`.
    /// A branch that is new starts at its namesake on `origin`, or else at the current commit.
    pub async fn worktree(&self, branch: &str, destination: &Path) -> Result<Worktree> {
        self.check_branch_name(branch).await?;
        let holder = self.holder_of(branch).await?;
        let existing = holder.as_deref().and_then(|path| real_path(path).ok());
        let created = existing.is_none();
        if created {
            if let Some(lost) = holder.as_ref().filter(|path| *path != destination) {
                refuse!(
                    Conflict,
                    "{branch} is checked out at {}, which is missing. If it is gone for good, run `git worktree prune`.",
                    lost.display()
                );
            }
            self.add_worktree(branch, destination, holder.is_some()).await?;
        }
        let path = existing.unwrap_or_else(|| destination.to_owned());
        if path == destination {
            self.git.open(Folder::open(destination, "", &[])?).await?.check_out_once().await?;
        }
        Ok(Worktree { path, created })
    }

    async fn holder_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listing = self.unconfined(["worktree", "list", "--porcelain", "-z"]).text().await?;
        let wanted = format!("branch {}", branch_ref(branch));
        let holder = listing.split("\0\0").find(|record| record.split('\0').any(|field| field == wanted));
        Ok(holder.and_then(|record| record.split('\0').next()?.strip_prefix("worktree ")).map(PathBuf::from))
    }

    async fn add_worktree(&self, branch: &str, destination: &Path, was_lost: bool) -> Result<()> {
        if destination.exists() {
            refuse!(
                Conflict,
                "The worktree for {branch}, {}, has been switched to another branch. Switch it back, or close it.",
                destination.display()
            );
        }
        if self.layout.common.join("worktrees").is_symlink() {
            refuse!(NotAllowed, "The repository's .git/worktrees is a link. Remove it.");
        }
        if self.resolve(&branch_ref(branch)).await?.is_none() {
            let start = match self.resolve(&format!("refs/remotes/origin/{branch}")).await? {
                None => self.resolve("HEAD").await?,
                published => published,
            };
            let Some(start) = start else {
                refuse!(
                    InvalidArgument,
                    "The repository has no commit to start a branch from. Make one first."
                );
            };
            self.writing(["update-ref", "-m", "branch (longarm)", &branch_ref(branch), &start, ""])
                .bytes()
                .await?;
        }
        // Locked, because git prunes a worktree that it cannot see, as from inside a sandbox.
        self.unconfined([
            "worktree",
            "add",
            "--quiet",
            "--no-checkout",
            "--lock",
            "--reason",
            "opened by Longarm",
        ])
        .args(["--force", "--force"].into_iter().filter(|_| was_lost))
        .args([OsStr::new("--"), destination.as_ref(), branch.as_ref()])
        .bytes()
        .await
        .map(drop)
    }

    /// Git writes the index last, so without one the files are missing or partial.
    async fn check_out_once(&self) -> Result<()> {
        let index = self.layout.own.join("index");
        if !index.exists()
            && let Some(head) = self.resolve("HEAD").await?
        {
            let stranger = self.stranger().await?;
            let call = stranger.call(["read-tree", "--reset", "-u", "--no-recurse-submodules", &head]);
            // Without this, git writes the files on one core.
            let call =
                call.settings([("checkout.workers", self.config.users("checkout.workers").unwrap_or("0"))]);
            call.env("GIT_WORK_TREE", self.top()).env("GIT_INDEX_FILE", index).bytes().await?;
        }
        Ok(())
    }

    /// Deletes this worktree with its ignored files, and keeps its branch, whose name is returned.
    pub async fn remove_worktree(self) -> Result<String> {
        self.check_finished()?;
        let (status, unwatched) = tokio::try_join!(self.status(&[]), self.unwatched())?;
        if let Some(first) = status.changes.first() {
            refuse!(
                Conflict,
                "The worktree has uncommitted changes ({}, such as {}), so it stays open. Commit them with \
                 git_publish, or undo them.",
                status.changes.len(),
                first.path
            );
        }
        let Some(branch) = status.branch else {
            refuse!(
                Conflict,
                "The worktree is on no branch, so its commits would be lost. Start one with git_publish."
            );
        };
        if let Some(path) = unwatched {
            refuse!(
                Conflict,
                "{path} is a submodule, or a file that git was told not to watch, and may hold uncommitted work. \
                 Save what matters and delete it, or run `git worktree remove` on the device."
            );
        }
        // Deleting a build's files can take minutes, which nobody need wait for. If they cannot move, git deletes them.
        let bin = self.scratch()?;
        let _ = std::fs::rename(self.top(), bin.path().join("worktree"));
        // Forced, or git would check for changes again, inside submodules too.
        let remove = self.unconfined(["worktree", "remove", "--force", "--force", "--"]).args([self.top()]);
        let removed = remove.cwd(&self.layout.common).bytes().await;
        tokio::task::spawn_blocking(|| drop(bin));
        removed.map(|_| branch)
    }

    /// Something present whose changes `status` does not report.
    async fn unwatched(&self) -> Result<Option<String>> {
        let listing = self.reading(["ls-files", "--stage", "-v", "-z"]).text().await?;
        let mut entries = listing.split('\0').filter_map(|entry| entry.split_once('\t'));
        let unwatched = entries.find(|(state, path)| match state.starts_with("H ") {
            true if state.starts_with("H 160000") => {
                self.top().join(path).read_dir().is_ok_and(|mut entries| entries.next().is_some())
            }
            true => false,
            false => self.top().join(path).exists(),
        });
        Ok(unwatched.map(|(_, path)| path.to_owned()))
    }
}
