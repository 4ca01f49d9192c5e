//! `agent_run_loop`: work, check and review in rounds, then commit. Each step is one that a tool exposes.

mod prompts;
mod review;

use std::sync::Arc;

use longarm_agents::Prompt;
use longarm_machine::git::{Commit, DiffSize, Repository, ReviewQuery, Selection};
use longarm_protocol::{
    Code, Fact, PeerId, Result, budget, refuse,
    tools::{AgentRunLoop, LoopRun, LoopVerdict, ReviewVerdict},
};

use super::{RunTask, Task};
use crate::{
    agents::{Agents, Destination, Message, NewPeer, Peer},
    checkpoints::Reach,
    commands::{CommandLine, Ends, Mode},
    confined::open_local_ports_for_agent,
    git::{Checkout, PUBLISH_HOOKS},
    job::{Job, Output},
    policy::Workspace,
    worktree_record::branch_for,
    worktrees,
};

const DEFAULT_ROUNDS: u64 = 3;

/// What a shell exits with when it cannot find or run a program.
const CANNOT_START: [i32; 2] = [126, 127];

/// How much of each turn the output repeats.
const QUOTED: usize = 1_200;

struct Loop<'a> {
    job: &'a Arc<Job>,
    agents: &'a Agents,
    output: Output<LoopRun>,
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

impl RunTask for AgentRunLoop {
    /// Its checkpoint is of its worktree.
    const IS_CHECKPOINTED: bool = false;

    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let checkpoints = &task.services.checkpoints;
        let work = Box::pin(Loop::begin(task, self)).await?;
        checkpoints.around(work.job, &work.workspace, Reach::Anywhere, work.rounds()).await
    }
}

impl<'a> Loop<'a> {
    async fn rounds(&self) -> Result<()> {
        let most = self.arguments.max_rounds.unwrap_or(DEFAULT_ROUNDS);
        let (mut message, mut round) = (prompts::first(&self.arguments), 0);
        loop {
            round += 1;
            match Box::pin(self.round(round, &message)).await? {
                Round::Passed(commit) => return Box::pin(self.publish(round, &commit)).await,
                Round::Failed { feedback, .. } if round < most => message = feedback,
                Round::Failed { cause, .. } => return self.give_up(round, cause).await,
            }
        }
    }

    async fn begin(task: Task<'a, AgentRunLoop>, mut arguments: AgentRunLoop) -> Result<Self> {
        let (job, agents, source) = (task.job, &*task.services.agents, task.workspace()?);
        let branch = (arguments.branch.clone().or(source.lasting_branch()))
            .unwrap_or_else(|| branch_for(&arguments.goal, job.id));
        let agent = agents.choose(source, arguments.agent.take()).await?;
        check_runtimes(job, agents, &agent, &arguments).await?;
        if arguments.push {
            Checkout::open(job, source, &[]).await?.repository().push_remote(&branch).await?;
        }

        open_local_ports_for_agent(job, source, &arguments.local_ports, &arguments.goal).await?;

        job.show_phase("Making a worktree".to_owned());
        let wanted = worktrees::Wanted {
            branch: &branch,
            may_be_on_remote: arguments.branch.is_some(),
            setup_command: arguments.setup_command.as_deref(),
        };
        let workspace =
            Box::pin(worktrees::open(job, &task.output.part(|run| &mut run.worktree), source, wanted))
                .await?;
        if workspace.worktree.is_none() {
            refuse!(
                Conflict,
                "{branch} is checked out at {}, where the user works. Choose another branch.",
                workspace.path.display()
            );
        }
        worktrees::check_idle(job, &task.services.running, &workspace.root)?;
        job.ask_in(&workspace.path);
        let start = Checkout::open(job, &workspace, &[])
            .await?
            .repository()
            .resolve("HEAD")
            .await?
            .unwrap_or_default();
        let mut work =
            Self { job, agents, output: task.output, arguments, workspace, branch, start, reviewer: None };

        work.open_peer(work.job.peer_id()?, &agent, false).await?;
        agents.remember_choice(&work.workspace, &agent).await;
        if let Some(name) = &work.arguments.reviewer {
            let id = PeerId::generate();
            work.open_peer(id, name, true).await?;
            work.output.edit(|run| run.reviewer_peer_id = Some(id));
            work.reviewer = Some(id);
        }
        Ok(work)
    }

    async fn open_peer(&self, id: PeerId, name: &str, read_only: bool) -> Result<()> {
        let (agent, workspace) = (name.trim().to_owned(), self.workspace.path.clone());
        let workspace_id = Some(self.workspace.id(self.job.device.id));
        let peer = Peer { agent: agent.clone(), workspace, read_only, ..Peer::default() };
        self.agents.open(self.job, id, NewPeer { peer, ..NewPeer::default() }).await?;
        self.job.fact(Fact::PeerOpened { id, agent, workspace_id });
        Ok(())
    }

    /// Opened afresh for each step, since the steps between may change its config.
    async fn checkout(&self) -> Result<Checkout<'a>> {
        Checkout::open(self.job, &self.workspace, PUBLISH_HOOKS).await
    }

    async fn ask(&self, peer: PeerId, message: &str) -> Result<String> {
        let mut heard = String::new();
        let message = Message { prompt: Prompt { message, ..Prompt::default() }, ..Message::default() };
        self.agents.turn(self.job, peer, &message, Destination::Text(&mut heard)).await?;
        Ok(heard)
    }

    async fn check(&self, line: &str) -> Result<Ends> {
        let (mode, sandboxing) =
            (Mode::for_caller(self.job, &self.workspace, false), self.output.part(|run| &mut run.sandboxing));
        Ends::of(CommandLine { sandboxing, ..CommandLine::new(self.job, &self.workspace, line, mode) }).await
    }

    async fn round(&self, round: u64, message: &str) -> Result<Round> {
        let job = self.job;
        // What an earlier round found says nothing of the files as this one leaves them.
        self.output.edit(|run| (run.rounds, run.check, run.review) = (Some(round), None, None));
        job.edit_progress(|progress| progress.advice.clear());
        job.show_phase(format!("Round {round}: the agent works"));
        let said = self.ask(job.peer_id()?, message).await?;
        job.say(&format!("Round {round}. The agent said:\n{}\n", quoted(&said))).await;

        if let Some(command) = &self.arguments.check_command {
            job.show_phase(format!("Round {round}: the check runs"));
            let check = self.check(command).await?;
            self.output.edit(|run| run.check = Some(check.as_check()));
            job.say(&format!("The check {}.\n", check.outcome())).await;
            if check.exit_code.is_some_and(|code| CANNOT_START.contains(&code)) {
                self.conclude(LoopVerdict::Failed, false);
                refuse!(
                    InvalidArgument,
                    "The check could not start, so Longarm committed nothing. A worktree has no ignored files such as .venv or \
                     node_modules: call agent_run_loop in this result's workspace_id with a setup_command.\n{}",
                    check.tail()
                );
            }
            if !check.passed() {
                return Ok(Round::Failed {
                    feedback: prompts::failed_check(&check),
                    cause: "the check still fails",
                });
            }
        }

        // Made now, so that what is committed is what was checked.
        let (checkout, message) = (self.checkout().await?, prompts::commit_message(&self.arguments.goal));
        let commit = match Box::pin(checkout.commit(&message, Some(&self.branch), Selection::default())).await
        {
            Err(refusal) if refusal.code == Code::Conflict => {
                return Ok(Round::Failed {
                    feedback: prompts::refused_commit(&refusal.message),
                    cause: "git still refuses the commit",
                });
            }
            commit => commit?,
        };
        if let Some(reviewer) = self.reviewer {
            job.show_phase(format!("Round {round}: the reviewer reads"));
            let wanted = ReviewQuery {
                base: Some(&self.start),
                weight: Some(review::DIFF_WEIGHT),
                ..Default::default()
            };
            let changes = job.unless_stopped(checkout.repository().review(wanted)).await?;
            let findings = self.ask(reviewer, &prompts::review(&self.arguments.goal, &changes)).await?;
            let verdict = review::verdict(&findings);
            self.output
                .edit(|run| run.review = Some(review::shown(verdict, &findings, changes.cursor.is_some())));
            job.say(&format!("The reviewer {}:\n{}\n", review::outcome(verdict), quoted(&findings))).await;
            if verdict != ReviewVerdict::Approved {
                return Ok(Round::Failed {
                    feedback: prompts::findings(&findings),
                    cause: "the reviewer has not approved",
                });
            }
        }
        Ok(Round::Passed(Box::new(commit)))
    }

    async fn publish(&self, rounds: u64, commit: &Commit) -> Result<()> {
        let (job, checkout) = (self.job, self.checkout().await?);
        job.check_stop()?;
        let committed = checkout.land(commit).await?;
        self.output.edit(|run| run.commit = committed);
        let size = self.measure(checkout.repository()).await?;
        let checked =
            if self.arguments.check_command.is_some() { "The check passed." } else { "No check was run." };
        let reviewed = if self.reviewer.is_some() { "The reviewer approved." } else { "Nobody reviewed it." };
        let result = match commit.id == self.start {
            true => "The agent changed nothing, so there is no new commit".to_owned(),
            false => format!("{size}, committed as {:.12} on {}", commit.id, self.branch),
        };
        self.conclude(LoopVerdict::Passed, commit.id != self.start);
        job.say(&format!("\nDone in round {rounds}. {checked} {reviewed} {result}.\n")).await;
        if self.arguments.push {
            job.show_phase("Pushing".to_owned());
            let pushed = checkout.push(commit, None).await.map_err(|error| {
                error
                    .code
                    .because(format!("The work is committed on {}, but not pushed. {error}", self.branch))
            })?;
            self.output.edit(|run| run.push = pushed);
            job.say("The branch is pushed.\n").await;
        }
        Ok(())
    }

    async fn give_up(&self, rounds: u64, cause: &str) -> Result<()> {
        let size = self.measure(self.checkout().await?.repository()).await?;
        self.conclude(LoopVerdict::Failed, false);
        self.job
            .say(&format!("\nGave up after round {rounds}: {cause}. {size}, left in the worktree.\n"))
            .await;
        refuse!(
            AgentFailed,
            "After round {rounds} {cause}, so Longarm committed nothing. The work is in this result's workspace_id: \
             look at it with git_review, guide the agent with agent_send_peer, or call agent_run_loop there."
        )
    }

    fn conclude(&self, verdict: LoopVerdict, committed: bool) {
        self.output.edit(|run| {
            (run.verdict, run.commit.committed, run.push.pushed) =
                (Some(verdict), Some(committed), Some(false))
        });
    }

    async fn measure(&self, repository: &Repository) -> Result<DiffSize> {
        let size =
            repository.review(ReviewQuery { base: Some(&self.start), ..Default::default() }).await?.size;
        self.output.edit(|run| run.size = Some(size));
        Ok(size)
    }
}

/// Comes before the worktree, so that a misspelt name leaves nothing behind.
async fn check_runtimes(job: &Job, agents: &Agents, name: &str, arguments: &AgentRunLoop) -> Result<()> {
    if agents.find(name).is_err() {
        refuse!(
            AgentUnavailable,
            "{name:?} is no coding agent, and a local model cannot change files. Choose agent from list_devices."
        );
    }
    match &arguments.reviewer {
        Some(reviewer) => agents.check_runtime(job, reviewer.trim()).await,
        None => Ok(()),
    }
}

/// The end of a turn, marked so that it cannot pass for Longarm's own report.
fn quoted(said: &str) -> String {
    let (said, end) = (said.trim(), budget::tail(said.trim(), QUOTED));
    format!("> {}{}", if end.len() < said.len() { "…" } else { "" }, end.replace('\n', "\n> "))
}
