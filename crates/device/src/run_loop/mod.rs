//! `agent_run_loop`: work, check and review in rounds, then commit. Each step is one that a tool exposes.

mod check;
mod prompts;
mod review;

use std::sync::Arc;

use longarm_agents::Prompt;
use longarm_machine::git::{Commit, DiffSize, Repository, ReviewQuery};
use longarm_protocol::{
    Access, Fact, PeerId, Result, budget, fields, fields_of, refuse, tools::AgentRunLoop,
};

use self::{check::Check, review::Verdict};
use crate::{
    agents::{self, Peer},
    git,
    policy::Workspace,
    tasks::Job,
    workspaces::{self, record::slug, worktrees},
};

const DEFAULT_ROUNDS: u64 = 3;

/// How much of each turn the output repeats.
const QUOTED: usize = 1_200;

struct Loop {
    job: Arc<Job>,
    arguments: AgentRunLoop,
    workspace: Workspace,
    branch: String,
    /// The commit that the branch was on before the agent began.
    start: String,
    reviewer: Option<PeerId>,
}

enum Round {
    Passed(Box<Commit>),
    /// What to tell the agent, and what to tell the caller.
    Failed {
        feedback: String,
        cause: &'static str,
    },
}

pub async fn run(job: Arc<Job>, arguments: AgentRunLoop) -> Result<()> {
    let most = arguments.max_rounds.unwrap_or(DEFAULT_ROUNDS);
    let work = Box::pin(Loop::begin(job, arguments)).await?;
    let (mut message, mut round) = (prompts::first(&work.arguments), 0);
    loop {
        round += 1;
        match Box::pin(work.round(round, &message)).await? {
            Round::Passed(commit) => return Box::pin(work.publish(round, &commit)).await,
            Round::Failed { feedback, .. } if round < most => message = feedback,
            Round::Failed { cause, .. } => return work.give_up(round, cause).await,
        }
    }
}

impl Loop {
    async fn begin(job: Arc<Job>, arguments: AgentRunLoop) -> Result<Self> {
        let source = job.workspace(Access::Ask)?;
        let own_branch = source.worktree.as_ref().map(|record| record.branch.clone());
        let branch = (arguments.branch.clone().or(own_branch)).unwrap_or_else(|| {
            format!("longarm/{}-{:06x}", slug(&arguments.goal, 40), job.id.0.as_u128() & 0xff_ffff)
        });
        check_runtimes(&job, &arguments).await?;
        if arguments.push {
            git::open(&job.daemon, &source, Access::Ask).await?.remote_for(&branch)?;
        }

        job.set(fields! { "phase": "Making a worktree" });
        let workspace = worktrees::open(&job, &source, &branch).await?;
        if workspace.worktree.is_none() {
            refuse!(
                Conflict,
                "{branch} is checked out at {}, where the user works. Choose another branch.",
                workspace.path.display()
            );
        }
        worktrees::check_idle(&job, &workspace.root)?;
        let start =
            git::open(&job.daemon, &workspace, Access::Ask).await?.resolve("HEAD").await?.unwrap_or_default();
        let mut work = Self { job, arguments, workspace, branch, start, reviewer: None };

        work.open_peer(work.job.peer_id()?, work.arguments.agent.as_deref().unwrap_or_default(), false)
            .await?;
        if let Some(name) = &work.arguments.reviewer {
            let id = PeerId::generate();
            work.open_peer(id, name, true).await?;
            work.job.set(fields! { "reviewer_peer_id": id });
            work.reviewer = Some(id);
        }
        Ok(work)
    }

    async fn open_peer(&self, id: PeerId, name: &str, read_only: bool) -> Result<()> {
        let (agent, workspace) = (name.trim().to_owned(), self.workspace.path.clone());
        let workspace_id = Some(workspaces::id_of(&self.job.daemon, &workspace));
        let peer = Peer { agent: agent.clone(), workspace, model: None, read_only, conversation: None };
        agents::open(&self.job, id, peer).await?;
        self.job.fact(Fact::PeerOpened { id, agent, workspace_id });
        Ok(())
    }

    /// Opened afresh for each step, since the steps between may change its config.
    async fn repository(&self) -> Result<Repository> {
        git::open(&self.job.daemon, &self.workspace, Access::Ask).await
    }

    async fn ask(&self, peer: PeerId, message: &str) -> Result<String> {
        let mut heard = String::new();
        agents::turn(&self.job, peer, &Prompt { message, ..Prompt::default() }, Some(&mut heard)).await?;
        Ok(heard)
    }

    async fn round(&self, round: u64, message: &str) -> Result<Round> {
        let job = &self.job;
        // What an earlier round found says nothing of the files as this one leaves them.
        job.set(["check", "review"].map(|name| (name.to_owned(), ().into())).into_iter().collect());
        job.set(fields! { "rounds": round, "phase": format!("Round {round}: the agent works") });
        let said = self.ask(job.peer_id()?, message).await?;
        job.say(&format!("Round {round}. The agent said:\n{}\n", quoted(&said))).await;

        if let Some(command) = &self.arguments.check_command {
            job.set(fields! { "phase": format!("Round {round}: the check runs") });
            let check = Check::run(job, &self.workspace, command).await?;
            job.set(fields! { "check": check.fields() });
            job.say(&format!("The check {}.\n", check.outcome())).await;
            if !check.passed() {
                return Ok(Round::Failed {
                    feedback: prompts::failed_check(&check),
                    cause: "the check still fails",
                });
            }
        }

        // Made now, so that what is committed is what was checked.
        let (repository, message) = (self.repository().await?, prompts::commit_message(&self.arguments.goal));
        let commit = job.unless_stopped(repository.prepare_commit(&message, Some(&self.branch), &[])).await?;
        if let Some(reviewer) = self.reviewer {
            job.set(fields! { "phase": format!("Round {round}: the reviewer reads") });
            let wanted = ReviewQuery {
                base: Some(&self.start),
                weight: Some(review::DIFF_WEIGHT),
                ..Default::default()
            };
            let changes = job.unless_stopped(repository.review(wanted)).await?;
            let findings = self.ask(reviewer, &prompts::review(&self.arguments.goal, &changes)).await?;
            let verdict = Verdict::of(&findings);
            job.set(fields! { "review": verdict.fields(&findings, changes.cursor.is_some()) });
            job.say(&format!("The reviewer {}:\n{}\n", verdict.outcome(), quoted(&findings))).await;
            if verdict != Verdict::Approved {
                return Ok(Round::Failed {
                    feedback: prompts::findings(&findings),
                    cause: "the reviewer has not approved",
                });
            }
        }
        Ok(Round::Passed(Box::new(commit)))
    }

    async fn publish(&self, rounds: u64, commit: &Commit) -> Result<()> {
        let (job, repository) = (&self.job, self.repository().await?);
        job.check_stop()?;
        git::land(job, &repository, commit).await?;
        let size = self.measure(&repository).await?;
        let checked =
            if self.arguments.check_command.is_some() { "The check passed." } else { "No check was run." };
        let reviewed = if self.reviewer.is_some() { "The reviewer approved." } else { "Nobody reviewed it." };
        let result = match commit.id == self.start {
            true => "The agent changed nothing, so there is no new commit".to_owned(),
            false => format!("{size}, committed as {:.12} on {}", commit.id, self.branch),
        };
        job.set(fields! { "verdict": "passed", "committed": commit.id != self.start, "pushed": false });
        job.say(&format!("\nDone in round {rounds}. {checked} {reviewed} {result}.\n")).await;
        if self.arguments.push {
            job.set(fields! { "phase": "Pushing" });
            git::push(job, &self.workspace, &repository, commit).await.map_err(|error| {
                error
                    .code
                    .because(format!("The work is committed on {}, but not pushed. {error}", self.branch))
            })?;
            job.say("The branch is pushed.\n").await;
        }
        Ok(())
    }

    async fn give_up(&self, rounds: u64, cause: &str) -> Result<()> {
        let size = self.measure(&self.repository().await?).await?;
        self.job.set(fields! { "verdict": "failed", "committed": false, "pushed": false });
        self.job
            .say(&format!("\nGave up after round {rounds}: {cause}. {size}, left in the worktree.\n"))
            .await;
        refuse!(
            AgentFailed,
            "After round {rounds} {cause}, so Longarm committed nothing. The work is in this result's workspace_id: \
             look at it with git_review, guide the agent with agent_send_peer, or call agent_run_loop there."
        )
    }

    async fn measure(&self, repository: &Repository) -> Result<DiffSize> {
        let size =
            repository.review(ReviewQuery { base: Some(&self.start), ..Default::default() }).await?.size;
        self.job.set(fields_of(size));
        Ok(size)
    }
}

/// Comes before the worktree, so that a misspelt name leaves nothing behind.
async fn check_runtimes(job: &Job, arguments: &AgentRunLoop) -> Result<()> {
    let name = arguments.agent.as_deref().unwrap_or_default();
    if agents::find(&job.daemon, name).is_err() {
        refuse!(
            AgentUnavailable,
            "{name:?} is no coding agent, and a local model cannot change files. Choose agent from list_devices."
        );
    }
    match &arguments.reviewer {
        Some(reviewer) => agents::check_runtime(job, reviewer.trim()).await,
        None => Ok(()),
    }
}

/// The end of a turn, marked so that it cannot pass for Longarm's own report.
fn quoted(said: &str) -> String {
    let (said, end) = (said.trim(), budget::tail(said.trim(), QUOTED));
    format!("> {}{}", if end.len() < said.len() { "…" } else { "" }, end.replace('\n', "\n> "))
}
