//! `git_sync`.

use longarm_machine::git::Repository;
use longarm_protocol::{Result, refuse, tools::GitSync};

use super::{RunTask, Task};
use crate::{
    git::{Checkout, MERGE_HOOKS, Update},
    lines::Precedence,
};

impl RunTask for GitSync {
    fn precedence(&self) -> Precedence {
        Precedence::WholeFolder
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let checkout = Checkout::open(task.job, task.workspace()?, MERGE_HOOKS).await?;
        let repository = checkout.repository();
        let (branch, ours) = checkout.position().await?;
        let wanted = self.base.as_deref().or(repository.upstream_of(&branch)).unwrap_or(&branch);
        task.output.edit(|output| output.branch = Some(branch.clone()));

        // A fork's main branch is up to date only where it was forked from.
        let upstream = if self.base.is_some() { repository.upstream_remote().await? } else { None };
        let remote = upstream.or(repository.fetch_remote(&branch).await?);
        if let Some(remote) = &remote {
            let is_plain = repository.check_branch_name(wanted).await.is_ok();
            Box::pin(checkout.fetch(remote, &Vec::from_iter(is_plain.then_some(wanted)))).await?;
            task.output.edit(|output| output.fetched = Some(remote.name.clone()));
        }
        let is_local_too = self.base.is_some() || repository.follows_a_local_branch(&branch);
        let tracked = remote.map(|remote| format!("{}/{wanted}", remote.name));
        let Some((name, theirs)) = furthest(repository, tracked, is_local_too.then_some(wanted)).await?
        else {
            if self.base.is_some() {
                refuse!(
                    NotFound,
                    "{wanted:?} is no branch here or on the remote. Name one, or leave base out."
                );
            }
            task.job.advise(format!("The remote has no branch {wanted}, so the files are as they were. To take in the main branch, pass it as base."));
            return Ok(());
        };
        task.output.edit(|output| output.base = Some(name.clone()));

        // Rebasing on another branch would rewrite what has been pushed.
        let is_pull = self.base.is_none() || repository.upstream_of(&branch) == Some(wanted);
        let style = if is_pull { repository.pull_style(&branch) } else { repository.merge_style() };
        let update = Update {
            branch: &branch,
            is_checked_out: true,
            ours: &ours,
            theirs: &theirs,
            their_name: &name,
            style,
        };
        Box::pin(checkout.update(update, &task.output.part(|output| &mut output.update))).await?;
        let standing = repository.standing().await?;
        task.output.edit(|output| (output.ahead, output.behind) = (standing.ahead, standing.behind));
        Ok(())
    }
}

/// The remote's branch, unless the one here has all of it and more. Gives its name and its commit.
async fn furthest(
    repository: &Repository,
    tracked: Option<String>,
    local: Option<&str>,
) -> Result<Option<(String, String)>> {
    let mut found: Option<(String, String)> = None;
    let tracked = tracked.map(|name| (format!("refs/remotes/{name}"), name));
    for (revision, name) in tracked.into_iter().chain(local.map(|name| (name.into(), name.into()))) {
        let Some(commit) = repository.resolve(&revision).await? else { continue };
        match &found {
            Some((_, remotes)) if *remotes == commit || !repository.is_ancestor(remotes, &commit).await? => {}
            _ => found = Some((name, commit)),
        }
    }
    Ok(found)
}
