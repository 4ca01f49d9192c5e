//! Has one branch take in another commit, wholly or not at all.

use std::ffi::OsStr;

use longarm_machine::git::{Draft, Integration, Style};
use longarm_protocol::{
    Access, Question, Result, budget, refuse,
    tools::{BranchUpdate, UpdateKind},
};

use super::{Checkout, LIST_WEIGHT};
use crate::job::Output;

pub const MERGE_HOOKS: &[&str] =
    &["pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-merge", "post-checkout"];

const UNCHANGED: &str = "nothing was changed";

#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub branch: &'a str,
    /// In this checkout. Otherwise it is in none.
    pub is_checked_out: bool,
    pub ours: &'a str,
    pub theirs: &'a str,
    /// As git names it in this repository.
    pub their_name: &'a str,
    pub style: Style,
}

impl Checkout<'_> {
    /// The branch that is checked out and its commit, where nothing is half done.
    pub async fn position(&self) -> Result<(String, String)> {
        let repository = self.repository();
        repository.check_finished()?;
        match tokio::try_join!(repository.branch(), repository.resolve("HEAD"))? {
            (Some(branch), Some(commit)) => Ok((branch, commit)),
            _ => refuse!(
                InvalidArgument,
                "No branch with a commit is checked out. Start one with git_publish."
            ),
        }
    }

    pub async fn update(&self, update: Update<'_>, output: &Output<BranchUpdate>) -> Result<()> {
        let (Update { branch, ours, theirs, their_name, .. }, repository) = (update, self.repository());
        if repository.may_lack_files() && !repository.is_ancestor(theirs, ours).await? {
            let fork = repository.fork_of(ours, theirs).await?;
            self.fetch_files(branch, &[fork.as_deref().unwrap_or(ours), ours, theirs]).await?;
        }
        let message = format!("Merge {their_name} into {branch}");
        let (outcome, commit) = match self
            .job
            .unless_stopped(repository.integrate(ours, theirs, update.style, &message))
            .await?
        {
            Integration::UpToDate => (UpdateKind::UpToDate, ours.to_owned()),
            Integration::Conflict(files) => {
                let files = name_conflicts(files, output);
                refuse!(
                    Conflict,
                    "{their_name} and {branch} conflict in {files}, so {UNCHANGED}. To resolve that, merge them on the branch \
                     that has the work, with `git merge` through shell_run or an agent, and commit the result."
                );
            }
            Integration::Commit { id, is_rebased } => {
                self.arrive(update, &id, None, output).await?;
                (if is_rebased { UpdateKind::Rebased } else { UpdateKind::FastForwarded }, id)
            }
            Integration::Merge { tree, draft } => {
                (UpdateKind::Merged, self.arrive(update, &tree, Some(draft), output).await?)
            }
        };
        output.set(BranchUpdate { outcome: Some(outcome), commit: Some(commit), conflicts: None });
        if update.is_checked_out && matches!(outcome, UpdateKind::FastForwarded | UpdateKind::Merged) {
            self.announce(repository.hook("post-merge", &[OsStr::new("0")], "")).await;
        }
        Ok(())
    }

    /// Leaves the branch at `ours` for `branch`, which moves on to `tip`. False if that is checked out elsewhere, or has
    /// commits of its own.
    pub async fn switch(
        &self,
        ours: &str,
        branch: &str,
        tip: &str,
        output: &Output<BranchUpdate>,
    ) -> Result<bool> {
        let repository = self.repository();
        let known = repository.resolve_branch(branch).await?;
        if repository.holder_of(branch).await?.is_some()
            || !repository.is_ancestor(known.as_deref().unwrap_or(tip), tip).await?
        {
            return Ok(false);
        }
        self.fetch_files(branch, &[tip]).await?;
        self.switch_files(ours, tip, branch, output).await?;
        repository.move_branch(branch, known.as_deref(), tip, "pull").await?;
        repository.point_head_at(branch).await?;
        output.set(BranchUpdate {
            outcome: Some(UpdateKind::Switched),
            commit: Some(tip.into()),
            conflicts: None,
        });
        self.announce(repository.hook("post-checkout", &[ours, tip, "1"].map(OsStr::new), "")).await;
        Ok(true)
    }

    async fn switch_files(
        &self,
        from: &str,
        to: &str,
        their_name: &str,
        output: &Output<BranchUpdate>,
    ) -> Result<()> {
        let (changing, in_the_way) = self.repository().in_the_way(from, to).await?;
        if !in_the_way.is_empty() {
            let files = name_conflicts(in_the_way, output);
            refuse!(
                Conflict,
                "Uncommitted changes to {files} are in the way, so {UNCHANGED}. Commit them with git_publish first."
            );
        }
        self.approve_unguarded(changing, their_name).await?;
        self.run(self.repository().switch_files(from, to).await?, "the branch stays where it was").await
    }

    /// `to` is a commit, or the tree of the merge's draft. Gives the commit.
    async fn arrive(
        &self,
        update: Update<'_>,
        to: &str,
        draft: Option<Draft>,
        output: &Output<BranchUpdate>,
    ) -> Result<String> {
        let repository = self.repository();
        if update.is_checked_out {
            self.switch_files(update.ours, to, update.their_name, output).await?;
        }
        let finish = async {
            let commit = match &draft {
                None => to.to_owned(),
                Some(draft) => {
                    for hook in repository.hooks_before(draft) {
                        self.run(hook, UNCHANGED).await?;
                    }
                    repository.commit_draft(draft).await?
                }
            };
            repository.move_branch(update.branch, Some(update.ours), &commit, "merge").await.map(|()| commit)
        };
        let finished = finish.await;
        if finished.is_err() && update.is_checked_out {
            self.run(repository.switch_files(to, update.ours).await?, "the merged files stay staged").await?;
        }
        finished
    }

    /// With no sandbox, nothing would set such files aside.
    async fn approve_unguarded(&self, mut changing: Vec<String>, their_name: &str) -> Result<()> {
        if self.opened.access == Access::Full || self.job.device.sandbox.is_some() {
            return Ok(());
        }
        let folder = self.workspace.open()?;
        changing.retain(|path| folder.protects_entry(path.as_ref()));
        let Some(path) = changing.first().map(|first| self.workspace.path.join(first)) else { return Ok(()) };
        let change = format!(
            "These take in the changes of {their_name}:\n\n{}",
            budget::fitted(changing, LIST_WEIGHT).join("\n")
        );
        self.job.approve(Question::ChangeProtectedFile { path, change }).await
    }
}

fn name_conflicts(files: Vec<String>, output: &Output<BranchUpdate>) -> String {
    output.edit(|update| update.conflicts = Some(budget::fitted(files.clone(), LIST_WEIGHT)));
    budget::fitted(files, 600).join(", ")
}
