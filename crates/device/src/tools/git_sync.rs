//! `git_sync`.

use longarm_machine::git::Repository;
use longarm_protocol::{
    Result, budget, refuse,
    tools::{GitSync, PullRequest, RequestState},
};

use super::{RunTask, Task};
use crate::{
    git::{Checkout, Host, MERGE_HOOKS, Update},
    lines::Precedence,
};

impl RunTask for GitSync {
    fn precedence(&self) -> Precedence {
        Precedence::WholeFolder
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let checkout = Checkout::open(task.job, task.workspace()?, MERGE_HOOKS).await?;
        let (repository, (branch, ours)) = (checkout.repository(), checkout.position().await?);
        task.output.edit(|output| output.branch = Some(branch.clone()));
        let merged = Box::pin(merged_request(&task, &checkout, &branch)).await?;
        // A branch that lives on, such as `develop`, has moved since and goes on following its upstream.
        let merged =
            merged.filter(|it| self.base.as_ref().map_or(it.commit == ours, |base| *base == it.base));
        // Only in the owner's checkout, since a worktree is there for its one branch.
        let is_done_with =
            merged.as_ref().is_some_and(|it| it.commit == ours) && task.workspace()?.worktree.is_none();
        let base = self.base.or(merged.map(|it| it.base));
        let wanted = base.as_deref().or(repository.upstream_of(&branch)).unwrap_or(&branch);

        // A fork's main branch is up to date only where it was forked from.
        let upstream = if base.is_some() { repository.upstream_remote().await? } else { None };
        let remote = upstream.or(repository.fetch_remote(&branch).await?);
        if let Some(remote) = &remote {
            let is_plain = repository.check_branch_name(wanted).await.is_ok();
            Box::pin(checkout.fetch(remote, &Vec::from_iter(is_plain.then_some(wanted)))).await?;
            task.output.edit(|output| output.fetched = Some(remote.name.clone()));
        }
        let is_local_too = base.is_some() || repository.follows_a_local_branch(&branch);
        let tracked = remote.map(|remote| format!("{}/{wanted}", remote.name));
        let Some((name, theirs)) = furthest(repository, tracked, is_local_too.then_some(wanted)).await?
        else {
            if base.is_some() {
                refuse!(
                    NotFound,
                    "{wanted:?} is no branch here or on the remote. Name one, or leave base out."
                );
            }
            task.job.advise(format!("The remote has no branch {wanted}, so the files are as they were. To take in the main branch, pass it as base."));
            return Ok(());
        };
        task.output.edit(|output| output.base = Some(name.clone()));

        let updated = task.output.part(|output| &mut output.update);
        if !is_done_with || !Box::pin(checkout.switch(&ours, wanted, &theirs, &updated)).await? {
            // Rebasing on another branch would rewrite what has been pushed.
            let is_pull = base.is_none() || repository.upstream_of(&branch) == Some(wanted);
            let style = if is_pull { repository.pull_style(&branch) } else { repository.merge_style() };
            let update = Update {
                branch: &branch,
                is_checked_out: true,
                ours: &ours,
                theirs: &theirs,
                their_name: &name,
                style,
            };
            Box::pin(checkout.update(update, &updated)).await?;
        }
        let (standing, stale) = tokio::try_join!(repository.standing(), repository.stale_submodules())?;
        task.output.edit(|output| {
            (output.branch, output.ahead, output.behind) = (standing.branch, standing.ahead, standing.behind)
        });
        if !stale.is_empty() {
            let stale = budget::fitted(stale, 600).join(", ");
            task.job.advise(format!(
                "The submodule {stale} is behind. Run `git submodule update --recursive` through shell_run."
            ));
        }
        Ok(())
    }
}

/// A service that fails does not hold up a sync.
async fn merged_request(
    task: &Task<'_, GitSync>,
    checkout: &Checkout<'_>,
    branch: &str,
) -> Result<Option<PullRequest>> {
    let find = async {
        let (_, request) = Host::of(&checkout.opened, branch).await.ok()?.request().await.ok()??;
        let is_ours = checkout.repository().is_ancestor(&request.commit, "HEAD").await.ok()?;
        (request.state == RequestState::Merged && is_ours).then_some(request)
    };
    task.job.unless_stopped(async { Ok(find.await) }).await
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
