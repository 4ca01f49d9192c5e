//! Best of several: each agent's attempt is a loop and a task of its own. The best one becomes the whole job's.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::future::join_all;
use longarm_checkpoints::Ending;
use longarm_machine::git::Commit;
use longarm_protocol::{
    Access, Result, Status, budget, refuse,
    tools::{Attempt, LoopRun, LoopVerdict},
};
use tokio::sync::Mutex;

use super::{Brief, Loop, prompts, ranking};
use crate::{
    checkpoints::{Checkpoint, Reach},
    git::Checkout,
    job::{Job, Output, Stop},
};

const LINE_WEIGHT: usize = 600;
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

struct Race<'a> {
    brief: Brief<'a>,
    job: &'a Arc<Job>,
    output: Output<LoopRun>,
    parts: &'a [Arc<Job>],
    /// The winner's. Until there is one, it is lent to one attempt at a time.
    branch: Mutex<&'a str>,
}

/// An attempt that got as far as a worktree.
pub(super) struct Entry<'a> {
    /// Its place in `attempts`.
    place: usize,
    pub work: Loop<'a>,
    /// The whole job's, so that the winner's changes are its own.
    checkpoint: Checkpoint<'a>,
    /// If it passed.
    pub commit: Option<Commit>,
}

pub(super) async fn run(
    brief: Brief<'_>,
    job: &Arc<Job>,
    output: Output<LoopRun>,
    agents: &[String],
    branch: String,
) -> Result<()> {
    let source = Checkout::open(job, brief.source, &[]).await?;
    source.repository().check_branch_name(&branch).await?;
    if source.repository().resolve_branch(&branch).await?.is_some() {
        refuse!(
            Conflict,
            "With agents, branch must be new. To start from {branch}, open it with workspace_open, and call this there without branch."
        );
    }
    // An earlier race's attempts keep their branches, and must not get into this one's.
    let mut own_branches = Vec::new();
    for name in (1..).map(|number| format!("{branch}-try{number}")) {
        if source.repository().resolve_branch(&name).await?.is_none() {
            own_branches.push(name);
        }
        if own_branches.len() == agents.len() {
            break;
        }
    }
    let parts = Vec::from_iter(agents.iter().map(|agent| job.attempt(agent)));
    let attempts = agents.iter().zip(&parts).map(|(agent, part)| Attempt::new(agent, part.id));
    output.edit(|run| run.attempts = attempts.collect());
    let race = Race { brief, job, output, parts: &parts, branch: Mutex::new(&branch) };

    job.show_phase(format!("{} agents work", agents.len()));
    let all = join_all(
        own_branches
            .into_iter()
            .enumerate()
            .map(|(place, own)| Box::pin(race.attempt(place, &agents[place], own))),
    );
    let all = async {
        tokio::select! {
            entries = all => entries,
            never = race.pass_on_steers() => match never {},
            never = race.watch_limits() => match never {},
        }
    };
    let entries = job.idle(all).await;
    job.show_wait(None);
    let mut entries = Vec::from_iter(entries?.into_iter().flatten());
    // The attempts have ended, so from here on their worktrees are this job's.
    for entry in &mut entries {
        entry.work.job = job;
        job.workspace_at(&entry.work.workspace.path, Access::Ask)?;
    }
    let winner = Box::pin(ranking::best(&entries)).await?.map(|best| entries.remove(best));
    job.show_phase("Putting the other attempts away".to_owned());
    for entry in entries {
        Box::pin(race.put_away(entry)).await;
    }
    job.check_stop()?;
    let Some(winner) = winner else {
        race.output
            .edit(|run| (run.verdict, run.commit.committed) = (Some(LoopVerdict::Failed), Some(false)));
        refuse!(
            AgentFailed,
            "No attempt passed; attempts says why. Each one's work is on its branch, which workspace_open brings back."
        );
    };
    Box::pin(race.crown(&agents[winner.place], winner, branch.clone())).await
}

impl<'a> Race<'a> {
    async fn attempt(&self, place: usize, agent: &str, branch: String) -> Option<Entry<'a>> {
        let (Brief { services, arguments, source }, part, mut entry) = (self.brief, &self.parts[place], None);
        let output = Output::<LoopRun>::of(part.clone());
        let work = async {
            part.workspace_at(&source.path, Access::Ask)?;
            let mut work = Loop::open(self.brief, part, output.clone(), branch, false).await?;
            let (workspace, opened) = (work.workspace.clone(), output.get().worktree);
            self.edit(place, |attempt| {
                (attempt.branch, attempt.workspace_id) = (opened.branch, opened.workspace_id)
            });
            let checkpoint = Box::pin(self.begin_checkpoint(&mut work)).await?;
            let Entry { work, commit, .. } = entry.insert(Entry { place, work, checkpoint, commit: None });
            work.open_peers(agent).await?;
            let rounds = work.pass(prompts::first(arguments));
            *commit = Some(services.checkpoints.around(part, &workspace, Reach::Anywhere, rounds).await?);
            Ok(())
        };
        let (status, error) = self.job.run_part(&services.running, part, work).await;

        let (own, said) =
            (output.get(), entry.as_ref().map(|entry| budget::tail(entry.work.said.trim(), LINE_WEIGHT)));
        let failed_check = own
            .check
            .filter(|check| !check.passed)
            .map(|check| format!("The check fails: {}", budget::tail(check.tail.trim(), LINE_WEIGHT)));
        let findings = own
            .review
            .map(|review| format!("The reviewer said: {}", budget::brief(&review.findings, LINE_WEIGHT)));
        let problem = error.map(|error| {
            let judged = failed_check.or(findings).filter(|_| own.verdict.is_some());
            judged.unwrap_or(budget::brief(&error.message, LINE_WEIGHT))
        });
        let outcome =
            if status == Status::Completed { "passed".into() } else { format!("did not pass ({status})") };
        self.job.say(&format!("Attempt {}, by {agent}, {outcome}.\n", place + 1)).await;
        self.edit(place, |attempt| {
            (attempt.status, attempt.verdict, attempt.rounds, attempt.size) =
                (status, own.verdict, own.rounds, own.size);
            (attempt.branch, attempt.workspace_id) = (own.worktree.branch, own.worktree.workspace_id);
            attempt.said = said.filter(|said| !said.is_empty()).map(Into::into);
            attempt.problem = problem.or(attempt.problem.take());
        });
        entry
    }

    /// It is taken on the winner's branch, so that an undo of the whole job takes the commit off that branch.
    async fn begin_checkpoint(&self, work: &mut Loop<'a>) -> Result<Checkpoint<'a>> {
        let (lent, own) = (self.branch.lock().await, work.branch.clone());
        work.rename_branch((*lent).into()).await?;
        let checkpoint = self.brief.services.checkpoints.begin_beside(self.job, &work.workspace).await;
        work.rename_branch(own).await?;
        checkpoint
    }

    fn edit(&self, place: usize, change: impl FnOnce(&mut Attempt)) {
        self.output.edit(|run| change(&mut run.attempts[place]));
    }

    async fn pass_on_steers(&self) -> Infallible {
        loop {
            let steer = self.job.next_steer().await;
            let heard =
                join_all(self.parts.iter().map(|part| part.steer(self.job, steer.text.clone()))).await;
            if let Some(delivery) = heard.into_iter().find_map(Result::ok) {
                let _ = steer.heard.send(delivery);
            }
        }
    }

    /// A usage limit can last for days, which is not worth waiting for once another agent has done the job.
    async fn watch_limits(&self) -> Infallible {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            let attempts = self.output.get().attempts;
            let open = attempts.iter().zip(self.parts).filter(|(it, _)| it.status == Status::Running);
            // `None` is the least, so the whole job waits only while all of them do.
            self.job.show_wait(open.map(|(_, part)| part.waits_until()).min().flatten());
            if attempts.iter().any(|it| {
                it.status == Status::Completed && it.size.is_some_and(|size| size.files_changed > 0)
            }) {
                for (place, part) in
                    self.parts.iter().enumerate().filter(|(_, part)| part.waits_until().is_some())
                {
                    self.edit(place, |attempt| attempt.problem = Some("It met its usage limit.".into()));
                    part.stop(Stop::Cancelled);
                }
            }
        }
    }

    /// One that cannot be shelved stays open, and keeps its `workspace_id`.
    async fn put_away(&self, Entry { place, work, .. }: Entry<'_>) {
        work.close_peers(self.parts[place].peer_id().ok()).await;
        let size = work.measure().await.ok();
        if let Ok(shelved) = work.shelve().await {
            self.edit(place, |attempt| {
                (attempt.size, attempt.workspace_id) = (size, None);
                attempt.branch.take_if(|_| !shelved.keeps_branch);
                attempt.kept_at = shelved.kept_at.map(|path| path.display().to_string());
            });
        }
    }

    /// A checkpoint sees a branch move only while that branch is checked out, and an undo takes back what it saw.
    async fn retrace_commit(&self, work: &Loop<'_>) -> Result<()> {
        let (checkout, Loop { branch, start, tip, .. }) = (work.checkout().await?, work);
        checkout.repository().move_branch(branch, Some(tip), start, "branch").await?;
        // If this fails, so does the checkpoint's end, which says so.
        let _ = self.brief.services.checkpoints.with(&work.workspace, |store| store.catch_up()).await;
        checkout.repository().move_branch(branch, Some(start), tip, "commit").await
    }

    /// The winner's worktree, result and peer become the job's, and it goes on as a loop of one agent does.
    async fn crown(&self, agent: &str, winner: Entry<'a>, branch: String) -> Result<()> {
        let (Entry { place, mut work, checkpoint, commit }, agents) = (winner, &self.brief.services.agents);
        let mut commit = commit.expect("it passed");
        let own = std::mem::replace(&mut work.output, self.output.clone()).get();
        self.output.edit(|run| *run = LoopRun { attempts: std::mem::take(&mut run.attempts), ..own });
        self.edit(place, |attempt| attempt.won = Some(true));
        self.job.ask_in(&work.workspace.path);
        let rest = async {
            agents.hand_over(self.job, self.parts[place].peer_id()?, self.job.peer_id()?).await?;
            agents.remember_choice(&work.workspace, agent).await;
            work.announce_peer(self.job.peer_id()?, agent);
            work.reviewer
                .zip(self.brief.arguments.reviewer.as_deref())
                .inspect(|(id, name)| work.announce_peer(*id, name));
            work.rename_branch(branch.clone()).await?;
            Box::pin(self.retrace_commit(&work)).await?;
            self.edit(place, |attempt| attempt.branch = Some(branch.clone()));
            let result = match work.has_committed() {
                true => format!("{}, committed as {:.12} on {branch}", work.measure().await?, commit.id),
                false => "It changed nothing, so there is no new commit".into(),
            };
            self.job.say(&format!("\nAttempt {}, by {agent}, is the best. {result}.\n", place + 1)).await;
            commit.branch = branch;
            work.deliver(commit).await
        };
        let outcome = rest.await;
        checkpoint.end(Reach::Anywhere, Ending::default()).await;
        outcome?;
        work.tidy_up_if_idle().await;
        Ok(())
    }
}
