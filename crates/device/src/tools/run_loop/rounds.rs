//! Rounds of work, check and review, until one passes and is committed.

use longarm_machine::git::{Commit, ReviewQuery, Selection};
use longarm_protocol::{
    Code, Error, Result, budget, refuse,
    tools::{LoopVerdict, ReviewVerdict},
};

use super::{Loop, prompts, review};
use crate::commands::{CommandLine, Ends, Mode};

const DEFAULT_ROUNDS: u64 = 3;

/// What a shell exits with when it cannot find or run a program.
const CANNOT_START: [i32; 2] = [126, 127];

/// How much of each turn the output repeats.
const QUOTED: usize = 1_200;

enum Round {
    Passed(Box<Commit>),
    /// What to tell the agent, and what to tell the caller.
    Failed {
        feedback: String,
        cause: &'static str,
    },
}

impl Loop<'_> {
    /// Gives the commit, which is on the branch.
    pub(super) async fn pass(&mut self, mut message: String) -> Result<Commit> {
        loop {
            match Box::pin(self.round(&message)).await? {
                Round::Passed(commit) => return Box::pin(self.land(&commit)).await.map(|()| *commit),
                Round::Failed { feedback, .. } if self.has_rounds_left() => message = feedback,
                Round::Failed { cause, .. } => return Err(self.give_up(cause).await?),
            }
        }
    }

    pub(super) fn has_rounds_left(&self) -> bool {
        self.round < self.brief.arguments.max_rounds.unwrap_or(DEFAULT_ROUNDS)
    }

    async fn check(&self, line: &str) -> Result<Ends> {
        let (mode, sandboxing) =
            (Mode::for_caller(self.job, &self.workspace, false), self.output.part(|run| &mut run.sandboxing));
        Ends::of(CommandLine { sandboxing, ..CommandLine::new(self.job, &self.workspace, line, mode) }).await
    }

    async fn round(&mut self, message: &str) -> Result<Round> {
        self.round += 1;
        let (job, round, arguments) = (self.job, self.round, self.brief.arguments);
        // What an earlier round found says nothing of the files as this one leaves them.
        self.output.edit(|run| (run.rounds, run.check, run.review) = (Some(round), None, None));
        job.edit_progress(|progress| progress.advice.clear());
        job.show_phase(format!("Round {round}: the agent works"));
        self.said = self.ask(job.peer_id()?, message).await?;
        job.say(&format!("Round {round}. The agent said:\n{}\n", quoted(&self.said))).await;

        if let Some(command) = &arguments.check_command {
            job.show_phase(format!("Round {round}: the check runs"));
            let check = self.check(command).await?;
            self.output.edit(|run| run.check = Some(check.as_check()));
            job.say(&format!("The check {}.\n", check.outcome())).await;
            if check.exit_code.is_some_and(|code| CANNOT_START.contains(&code)) {
                self.conclude(LoopVerdict::Failed);
                let place = if job.is_attempt() { "again" } else { "in this result's workspace_id" };
                refuse!(
                    InvalidArgument,
                    "The check could not start, so Longarm committed nothing. A worktree has no ignored files such as .venv or \
                     node_modules: call agent_run_loop {place} with a setup_command.\n{}",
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
        let (checkout, message) = (self.checkout().await?, prompts::commit_message(&arguments.goal));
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
            let findings = self.ask(reviewer, &prompts::review(&arguments.goal, &changes)).await?;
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

    async fn land(&mut self, commit: &Commit) -> Result<()> {
        let (job, checkout, arguments) = (self.job, self.checkout().await?, self.brief.arguments);
        job.check_stop()?;
        let committed = checkout.land(commit).await?;
        let is_new = std::mem::replace(&mut self.tip, commit.id.clone()) != commit.id;
        if is_new || !self.has_committed() {
            self.output.edit(|run| run.commit = committed);
        }
        let size = self.measure().await?;
        let checked =
            if arguments.check_command.is_some() { "The check passed." } else { "No check was run." };
        let reviewed = if self.reviewer.is_some() { "The reviewer approved." } else { "Nobody reviewed it." };
        let result = match is_new {
            false => "The agent changed nothing, so there is no new commit".to_owned(),
            true => format!("{size}, committed as {:.12} on {}", commit.id, self.branch),
        };
        self.conclude(LoopVerdict::Passed);
        job.say(&format!("\nDone in round {}. {checked} {reviewed} {result}.\n", self.round)).await;
        Ok(())
    }

    /// Gives the error that the loop ends with.
    pub(super) async fn give_up(&self, cause: &str) -> Result<Error> {
        let (size, round) = (self.measure().await?, self.round);
        self.conclude(LoopVerdict::Failed);
        let place =
            if self.has_committed() || self.job.is_attempt() { " in all" } else { ", left in the worktree" };
        self.job.say(&format!("\nGave up after round {round}: {cause}. {size}{place}.\n")).await;
        if self.job.is_attempt() {
            return Ok(Code::AgentFailed
                .because(format!("After round {round} {cause}. Its work is kept on its branch.")));
        }
        let more = if self.has_committed() { " more" } else { "" };
        Ok(Code::AgentFailed.because(format!(
            "After round {round} {cause}, so Longarm committed nothing{more}. The work is in this result's workspace_id: \
             look at it with git_review, guide the agent with agent_send_peer, or call agent_run_loop there."
        )))
    }

    fn conclude(&self, verdict: LoopVerdict) {
        self.output.edit(|run| {
            (run.verdict, run.commit.committed) = (Some(verdict), Some(self.has_committed()));
            run.push.pushed.get_or_insert(false);
        });
    }
}

/// The end of a turn, marked so that it cannot pass for Longarm's own report.
pub(super) fn quoted(said: &str) -> String {
    let (said, end) = (said.trim(), budget::tail(said.trim(), QUOTED));
    format!("> {}{}", if end.len() < said.len() { "…" } else { "" }, end.replace('\n', "\n> "))
}
