//! A loop's worktree, from its making to its closing.

use std::{path::PathBuf, sync::Arc};

use longarm_machine::git::{DiffSize, ReviewQuery, Selection};
use longarm_protocol::{Fact, PeerId, Result, refuse, tools::LoopRun};

use super::{Brief, Loop, prompts};
use crate::{
    blocking::blocking,
    git::Checkout,
    job::{Job, Output},
    tools::workspaces::close_worktree,
    worktrees,
};

pub(super) struct Shelved {
    /// One that holds nothing new is deleted.
    pub keeps_branch: bool,
    /// Where the files that git did not take are.
    pub kept_at: Option<PathBuf>,
}

impl<'a> Loop<'a> {
    pub(super) async fn open(
        brief: Brief<'a>,
        job: &'a Arc<Job>,
        output: Output<LoopRun>,
        branch: String,
        may_be_on_remote: bool,
    ) -> Result<Self> {
        job.show_phase("Making a worktree".to_owned());
        let wanted = worktrees::Wanted {
            branch: &branch,
            may_be_on_remote,
            setup_command: brief.arguments.setup_command.as_deref(),
        };
        let workspace =
            Box::pin(worktrees::open(job, &output.part(|run| &mut run.worktree), brief.source, wanted))
                .await?;
        if workspace.worktree.is_none() {
            refuse!(
                Conflict,
                "{branch} is checked out at {}, where the user works. Choose another branch.",
                workspace.path.display()
            );
        }
        worktrees::check_idle(job, &brief.services.running, &workspace.root)?;
        job.ask_in(&workspace.path);
        let start = Checkout::open(job, &workspace, &[])
            .await?
            .repository()
            .resolve("HEAD")
            .await?
            .unwrap_or_default();
        let (tip, (reviewer, round, said)) = (start.clone(), Default::default());
        Ok(Self { brief, job, output, workspace, branch, start, tip, reviewer, round, said })
    }

    pub(super) fn has_committed(&self) -> bool {
        self.tip != self.start
    }

    /// The size of all the work since the loop began, which goes into its result.
    pub(super) async fn measure(&self) -> Result<DiffSize> {
        let since = ReviewQuery { base: Some(&self.start), ..Default::default() };
        let size = self.checkout().await?.repository().review(since).await?.size;
        self.output.edit(|run| run.size = Some(size));
        Ok(size)
    }

    /// Moves the worktree to a new branch at the same commit, and deletes the one that it was on.
    pub(super) async fn rename_branch(&mut self, name: String) -> Result<()> {
        let checkout = self.checkout().await?;
        let (repository, (_, commit)) = (checkout.repository(), checkout.position().await?);
        repository.move_branch(&name, None, &commit, "branch").await?;
        repository.point_head_at(&name).await?;
        if let Some(record) = &mut self.workspace.worktree {
            record.branch.clone_from(&name);
            let (record, home, top) =
                (record.clone(), self.job.device.home.clone(), self.workspace.root.clone());
            blocking(move || record.store(&home, &top)).await?;
        }
        self.job.fact(self.workspace.opened());
        self.output.edit(|run| run.worktree.branch = Some(name.clone()));
        repository.delete_branch(&std::mem::replace(&mut self.branch, name)).await
    }

    /// Commits what is there, past any hooks, and closes the worktree.
    pub(super) async fn shelve(&self) -> Result<Shelved> {
        let checkout = Checkout::open(self.job, &self.workspace, &[]).await?;
        let message = format!("Unfinished: {}", prompts::commit_message(&self.brief.arguments.goal));
        let commit = Box::pin(checkout.commit(&message, Some(&self.branch), Selection::default())).await?;
        checkout.repository().land(&commit, false).await?;
        let kept_at = Box::pin(close_worktree(self.job, self.brief.services, &self.workspace, true)).await?;
        if commit.id == self.start {
            Checkout::open(self.job, self.brief.source, &[])
                .await?
                .repository()
                .delete_branch(&self.branch)
                .await?;
        }
        Ok(Shelved { keeps_branch: commit.id != self.start, kept_at })
    }

    /// A nightly loop that finds nothing to do would otherwise leave a worktree each night.
    pub(super) async fn tidy_up_if_idle(&self) {
        let is_idle = self.job.is_unattended && !self.has_committed() && self.brief.named_branch().is_none();
        if is_idle && self.shelve().await.is_ok_and(|shelved| !shelved.keeps_branch) {
            self.close_peers(self.job.peer_id().ok()).await;
            self.output.edit(|run| {
                (run.worktree, run.reviewer_peer_id) = Default::default();
                for winner in run.attempts.iter_mut().filter(|it| it.won == Some(true)) {
                    (winner.branch, winner.workspace_id) = (None, None);
                }
            });
        }
    }

    /// `worker`, and the reviewer.
    pub(super) async fn close_peers(&self, worker: Option<PeerId>) {
        for id in worker.into_iter().chain(self.reviewer) {
            if self.brief.services.agents.close(self.job, id).await.is_ok() {
                self.job.fact(Fact::PeerClosed { id });
            }
        }
    }
}
