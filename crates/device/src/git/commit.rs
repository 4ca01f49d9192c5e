//! Makes a commit past the repository's hooks, and puts it on its branch.

use longarm_machine::git::{Commit, Selection};
use longarm_protocol::{Result, budget, tools::Committed};

use super::{Checkout, LIST_WEIGHT};

/// The last is only for a push.
pub const PUBLISH_HOOKS: &[&str] =
    &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-push"];

impl Checkout<'_> {
    /// No branch holds it yet. A hook that refuses it is a `conflict`.
    pub async fn commit(
        &self,
        message: &str,
        branch: Option<&str>,
        selection: Selection<'_>,
    ) -> Result<Commit> {
        let (job, repository) = (self.job, self.repository());
        let (commit, draft) = job.unless_stopped(repository.stage(message, branch, selection)).await?;
        let hooks = if draft.has_changes { repository.hooks_before(&draft) } else { Vec::new() };
        let was_hooked = !hooks.is_empty();
        for hook in hooks {
            self.run(hook, "nothing was committed").await?;
        }
        job.unless_stopped(repository.complete(commit, draft, was_hooked)).await
    }

    pub async fn land(&self, commit: &Commit) -> Result<Committed> {
        // In a worktree of ours, whatever is staged is an agent's earlier draft.
        let still_staged = self.repository().land(commit, self.workspace.worktree.is_none()).await?;
        if !still_staged.is_empty() {
            let files = budget::fitted(still_staged, 600).join(", ");
            self.job.advise(format!(
                "Another version of {files} was staged, and still is. `git restore --staged` drops it."
            ));
        }
        if !commit.held_back.is_empty() {
            self.job.advise(
                "What held_back lists was not committed: it looks like a secret, git was told not to watch it or check it out, \
                 or it is a submodule that is behind. Name it in paths only if the user wants it committed."
                    .into(),
            );
        }
        if commit.is_new() {
            self.announce(self.repository().hook("post-commit", &[], "")).await;
        }
        let left_out = &commit.nested_repositories;
        Ok(Committed {
            commit: Some(commit.id.clone()),
            committed: Some(commit.is_new()),
            files_committed: Some(commit.files.len()),
            files: Some(budget::fitted(commit.files.clone(), LIST_WEIGHT)),
            held_back: budget::fitted(commit.held_back.clone(), LIST_WEIGHT),
            nested_repositories_left_out: (!left_out.is_empty())
                .then(|| budget::brief(&left_out.join(", "), LIST_WEIGHT)),
        })
    }
}
