//! What follows a loop's commit: the push, the pull request, and its checks until they pass.

use std::time::Duration;

use longarm_machine::git::Commit;
use longarm_protocol::{
    Result, refuse,
    tools::{CheckState, Checks},
};
use tokio::time::{Instant, sleep};

use super::{Loop, prompts};
use crate::git::{Checkout, Host, Request};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(3 * 3600);

/// A service starts a commit's checks one by one, so the first that pass may not be all.
const SETTLING: Duration = Duration::from_secs(8);

/// How long a first check is waited for, with and without one of [`CI_SETTINGS`] in the repository.
const FIRST_CHECK: [Duration; 2] = [Duration::from_secs(180), Duration::from_secs(20)];
const CI_SETTINGS: [&str; 8] = [
    ".github/workflows",
    ".gitea/workflows",
    ".forgejo/workflows",
    ".gitlab-ci.yml",
    ".circleci",
    ".woodpecker",
    ".woodpecker.yml",
    "Jenkinsfile",
];

impl Loop<'_> {
    pub(super) async fn deliver(&mut self, mut commit: Commit) -> Result<()> {
        let arguments = self.brief.arguments;
        let has_nothing_to_propose = !self.has_committed() && self.brief.named_branch().is_none();
        if !arguments.pull_request || has_nothing_to_propose {
            return if arguments.push && !arguments.pull_request {
                self.push(&commit, None).await
            } else {
                Ok(())
            };
        }
        loop {
            let Some(checks) = Box::pin(self.propose(&commit)).await? else { return Ok(()) };
            self.output.edit(|run| run.checks = Some(checks.state));
            match checks.state {
                CheckState::Failed => self.job.say("The pull request's checks failed.\n\n").await,
                CheckState::Passed => break self.job.say("The pull request's checks passed.\n").await,
                CheckState::Pending => refuse!(
                    Unavailable,
                    "The pull request is open, and its checks have not ended in three hours. git_review shows how they stand."
                ),
                _ => break self.job.say("The pull request has no checks.\n").await,
            }
            // It says how to merge.
            self.job.edit_progress(|progress| progress.advice.clear());
            let failed = commit.id.clone();
            if self.has_rounds_left() {
                commit = self.pass(prompts::failed_checks(&checks)).await?;
            }
            if commit.id == failed {
                return Err(self.give_up("the pull request's checks still fail").await?);
            }
        }
        Ok(())
    }

    async fn push(&self, commit: &Commit, request: Option<(&Host, &Request<'_>)>) -> Result<()> {
        self.job.show_phase("Pushing".to_owned());
        let push = async {
            let checkout = self.checkout().await?;
            let proposal = match request {
                Some((host, request)) => checkout.propose(host, request, &commit.id).await?,
                None => None,
            };
            checkout.push(commit, proposal, self.brief.named_branch().is_none()).await
        };
        let pushed = Box::pin(push).await.map_err(|error| {
            error.code.because(format!("The work is committed on {}, but not pushed. {error}", self.branch))
        })?;
        self.output.edit(|run| run.push = pushed);
        self.job.say("The branch is pushed.\n").await;
        Ok(())
    }

    /// Pushes, opens the pull request unless it is open, and gives its checks. `None` on a service that we cannot drive.
    async fn propose(&self, commit: &Commit) -> Result<Option<Checks>> {
        let (checkout, message, base) =
            (self.checkout().await?, prompts::commit_message(&self.brief.arguments.goal), self.base().await?);
        let (title, body) = message.split_once("\n\n").unwrap_or((&message, ""));
        let (host, request) =
            (Host::of(&checkout.opened, &self.branch).await?, Request { title, body, base: base.as_deref() });
        self.push(commit, Some((&host, &request))).await?;
        let link = checkout.open_request(&host, &request).await?;
        self.output.edit(|run| {
            run.push.remote_said.take_if(|_| link.number.is_some());
            run.pull_request.get_or_insert(link.clone());
        });
        if link.number.is_none() {
            return Ok(None);
        }
        self.job.show_phase("Waiting for the pull request's checks".to_owned());
        self.output.edit(|run| run.checks = Some(CheckState::Pending));
        let has_ci = CI_SETTINGS.iter().any(|name| self.workspace.root.join(name).exists());
        self.job
            .idle(self.job.unless_stopped(follow(&host, &commit.id, FIRST_CHECK[usize::from(!has_ci)])))
            .await?
    }

    /// The published branch that the work began on, unless that is the main one.
    async fn base(&self) -> Result<Option<String>> {
        let source = Checkout::open(self.job, self.brief.source, &[]).await?;
        let Some(branch) = source.repository().branch().await?.filter(|branch| *branch != self.branch) else {
            return Ok(None);
        };
        let Ok(host) = Host::of(&source.opened, &branch).await else { return Ok(None) };
        Ok((host.target.recorded_tip(&branch).is_some() && !host.is_on_main_branch().await?)
            .then_some(branch))
    }
}

/// Waits until a check has failed, all have passed, none has come, or the time is up.
async fn follow(host: &Host, commit: &str, first_check: Duration) -> Result<Option<Checks>> {
    let Some(forge) = host.forge().await? else { return Ok(None) };
    let (start, mut pause, mut passed_since) = (Instant::now(), FIRST_PAUSE, None);
    loop {
        sleep(pause).await;
        pause = (pause * 5 / 4).min(LONGEST_PAUSE);
        let (seen, waited) = (forge.checks(commit).await, start.elapsed());
        let state = seen.as_ref().ok().map(|checks| checks.state);
        passed_since = passed_since.or(Some(waited)).filter(|_| state == Some(CheckState::Passed));
        let is_over = match state {
            Some(CheckState::Failed) => true,
            Some(CheckState::Passed) => passed_since.is_some_and(|since| waited - since >= SETTLING),
            Some(CheckState::None | CheckState::Skipped) => waited > first_check,
            // A service or a network that is away for a while costs nothing.
            Some(CheckState::Pending) | None => waited > PATIENCE,
        };
        if is_over {
            return seen.map(Some);
        }
    }
}
