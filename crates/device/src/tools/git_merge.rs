//! `git_merge`.

use longarm_forges::Forge;
use longarm_machine::folder::real_path;
use longarm_protocol::{
    Access, Code, Question, Result, budget, refuse,
    tools::{CheckState, Checks, GitMerge, PullRequest, PullRequestLink, RequestState, UpdateKind},
};

use super::{RunTask, Task};
use crate::{
    checkpoints::Reach,
    git::{Checkout, Host, MERGE_HOOKS, Update},
    lines::Precedence,
};

/// What the commits that a person is shown may weigh.
const SHOWN: usize = 30_000;

struct Merge<'a> {
    task: &'a Task<'a, GitMerge>,
    checkout: Checkout<'a>,
    branch: String,
    /// The one that is merged, whatever the branch does meanwhile.
    commit: String,
    base: Option<String>,
}

impl RunTask for GitMerge {
    /// Its checkpoint is of the checkout that has the base.
    const IS_CHECKPOINTED: bool = false;

    fn precedence(&self) -> Precedence {
        Precedence::WholeFolder
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let checkout = Checkout::open(task.job, task.workspace()?, MERGE_HOOKS).await?;
        let (branch, commit) = checkout.position().await?;
        task.output.edit(|output| output.branch = Some(branch.clone()));
        let merge = Merge { task: &task, checkout, branch, commit, base: self.base };
        match Box::pin(merge.request()).await? {
            Some((host, forge, request)) => Box::pin(merge.on_service(&host, &forge, request)).await,
            None => Box::pin(merge.on_computer()).await,
        }
    }
}

impl Merge<'_> {
    /// The open one, or the one that has merged this very commit.
    async fn request(&self) -> Result<Option<(Host, Forge, PullRequest)>> {
        let Ok(host) = Host::of(&self.checkout.opened, &self.branch).await else { return Ok(None) };
        if !host.can_have_request().await? {
            return Ok(None);
        }
        self.checkout.approve_reaching(&host.target).await?;
        let counts = |it: &PullRequest| {
            it.state.is_open() || it.state == RequestState::Merged && it.commit == self.commit
        };
        let found = self.task.job.unless_stopped(host.request()).await?;
        Ok(found.filter(|(_, request)| counts(request)).map(|(forge, request)| (host, forge, request)))
    }

    async fn on_service(&self, host: &Host, forge: &Forge, request: PullRequest) -> Result<()> {
        let (Task { job, output, .. }, PullRequest { number, url, base, title, .. }) = (self.task, &request);
        let link = PullRequestLink { number: Some(*number), url: url.clone(), created: None };
        output.edit(|output| {
            (output.pull_request, output.base, output.merged) = (Some(link), Some(base.clone()), Some(false))
        });
        if self.base.as_ref().is_some_and(|wanted| wanted != base) {
            refuse!(
                InvalidArgument,
                "The branch's pull request goes into {base}. Leave base out to merge that."
            );
        }
        if request.commit != self.commit {
            refuse!(
                Conflict,
                "The pull request is at {:.12}, and the branch here at {:.12}, so nothing was merged. Publish with push, or call \
                 git_sync, and review again.",
                request.commit,
                self.commit
            );
        }
        if request.state == RequestState::Draft {
            refuse!(Conflict, "The pull request is a draft. The user can mark it as ready at {url}.");
        }
        if request.state == RequestState::Open {
            let checks = job.unless_stopped(forge.checks(&self.commit)).await?;
            output.edit(|output| output.checks = Some(checks.state));
            // A sandbox can move the tracking branch, which would shorten the list.
            self.checkout.fetch(&host.target, &[base]).await?;
            let detail = format!("{title}\n\n{}", in_words(&checks));
            let tip = host.target.recorded_tip(base).unwrap_or_else(|| self.commit.clone());
            self.approve(base, &tip, format!("{url}, {}", verdict(checks.state)), detail).await?;
        }
        job.check_stop()?;
        let merged = forge.merge(*number, &self.commit).await?;
        job.cannot_undo("the merge of the pull request".into());
        let outcome = if request.state.is_open() { UpdateKind::Merged } else { UpdateKind::UpToDate };
        output.edit(|output| {
            (output.merged, output.update.outcome, output.update.commit) =
                (Some(true), Some(outcome), Some(merged))
        });
        job.advise(format!("It is merged on the service. Call git_sync here, which brings this checkout up to date with {base}."));
        Ok(())
    }

    async fn on_computer(&self) -> Result<()> {
        let (Task { job, output, services, .. }, repository) = (self.task, self.checkout.repository());
        let base = match self.base.clone().or(repository.main_checkouts_branch().await?) {
            Some(base) => base,
            None => repository.default_branch(None).await?.unwrap_or_default(),
        };
        let Some(ours) = repository.resolve_branch(&base).await?.filter(|_| base != self.branch) else {
            refuse!(
                InvalidArgument,
                "{} has no pull request. Pass another branch of this computer's as base.",
                self.branch
            );
        };
        output.edit(|output| (output.base, output.merged) = (Some(base.clone()), Some(false)));
        let holder = repository.holder_of(&base).await?.and_then(|path| real_path(&path).ok());
        let target = holder.map(|path| job.workspace_at(&path, Access::Ask)).transpose();
        let target = target
            .map_err(|error| Code::NotAllowed.because(format!("{base} is checked out elsewhere. {error}")))?;
        if !repository.is_ancestor(&self.commit, &ours).await? {
            let place = target.as_ref().map_or(repository.top(), |target| &target.path).display().to_string();
            self.approve(&base, &ours, place, "This merges on the computer, and pushes nothing.".into())
                .await?;
        }

        let (style, updated) = (repository.merge_style(), output.part(|output| &mut output.update));
        let update = Update {
            branch: &base,
            is_checked_out: false,
            ours: &ours,
            theirs: &self.commit,
            their_name: &self.branch,
            style,
        };
        match target {
            None => {
                self.checkout.update(update, &updated).await?;
                job.cannot_undo(format!("the move of {base}, which was at {ours}"));
            }
            Some(target) => {
                let there = Checkout::open(job, &target, MERGE_HOOKS).await?;
                if there.position().await? != (base.clone(), ours.clone()) {
                    refuse!(
                        Conflict,
                        "{base} has moved meanwhile, so nothing was merged. Review, and try again."
                    );
                }
                job.fact(target.opened());
                output.edit(|output| output.workspace_id = Some(target.id(job.device.id)));
                let merging = there.update(Update { is_checked_out: true, ..update }, &updated);
                services.checkpoints.around(job, &target, Reach::KeptFiles, merging).await?;
            }
        }
        output.edit(|output| output.merged = Some(true));
        Ok(())
    }

    /// `tip` is the base's commit.
    async fn approve(&self, base: &str, tip: &str, place: String, detail: String) -> Result<()> {
        let repository = self.checkout.repository();
        let uncommitted = repository.standing().await?.uncommitted.filter(|&count| count > 0);
        if let Some(count) = uncommitted {
            self.task
                .job
                .advise(format!("{count} uncommitted changes in this workspace are no part of the merge."));
        }
        if self.checkout.opened.access == Access::Full {
            return Ok(());
        }
        let fork = repository.fork_of(tip, &self.commit).await?.unwrap_or_else(|| tip.into());
        let (commits, (files, _)) = tokio::try_join!(
            repository.commits_between(tip, &self.commit),
            repository.in_the_way(&fork, &self.commit)
        )?;
        let [commits, files] = [commits, files].map(|lines| budget::fitted(lines, SHOWN).join("\n"));
        let left = uncommitted
            .map(|count| format!("\n\nNot committed, and so not merged: {count} of the workspace's files."));
        let detail =
            format!("{detail}\n\nCommits:\n{commits}\n\nFiles:\n{files}{}", left.unwrap_or_default());
        let (branch, commit) = (self.branch.clone(), self.commit.clone());
        self.task.job.approve(Question::Merge { branch, commit, base: base.into(), place, detail }).await
    }
}

fn verdict(state: CheckState) -> &'static str {
    match state {
        CheckState::Failed => "whose checks FAILED",
        CheckState::Pending => "whose checks have not finished",
        CheckState::Passed => "whose checks passed",
        CheckState::Skipped | CheckState::None => "which has no checks",
    }
}

fn in_words(checks: &Checks) -> String {
    checks.runs.iter().map(|run| format!("{:?}: {}\n", run.state, run.name)).collect()
}
