//! One task's turn with a peer, from waking it to its last word.

use std::{sync::Arc, time::SystemTime};

use longarm_agents::{Prompt, Slash, Stop};
use longarm_protocol::{
    Code, Error, Note, PeerId, Result,
    tools::{Delivery, PeerTurn},
};

use super::{
    Agents, Choices, Destination,
    activity::Activity,
    follow::{Ending, Follower},
    host::Restrictions,
    limits::{self, Limits},
    live::Live,
    model_peer, permission,
    planning::{self, Verdict},
    pool::Lease,
};
use crate::job::{Job, Output};

#[derive(Default)]
pub struct Message<'a> {
    pub prompt: Prompt<'a>,
    pub choices: Choices,
    pub plan_first: bool,
    /// It goes on after a usage limit, even if its job is attended.
    pub outlasts_limits: bool,
}

/// A task that has the sole use of a peer. With a plan, it takes several prompts and two processes.
struct Sitting<'a> {
    agents: &'a Agents,
    job: &'a Arc<Job>,
    id: PeerId,
    lease: Lease<'a>,
    activity: Activity<'a>,
    outlasts_limits: bool,
}

impl Agents {
    pub async fn turn<'a>(
        &'a self,
        job: &'a Arc<Job>,
        id: PeerId,
        message: &Message<'_>,
        destination: Destination<'a>,
    ) -> Result<()> {
        let lease = self.lease(job, id).await?;
        if lease.live.is_none()
            && let Some(peer) = model_peer::find(job, id).await?
        {
            return Box::pin(model_peer::turn(&self.models, job, id, &peer, message, destination)).await;
        }
        let (activity, outlasts_limits) =
            (Activity::new(job, destination), message.outlasts_limits || job.is_unattended);
        let mut sitting = Sitting { agents: self, job, id, lease, activity, outlasts_limits };
        let outcome = match message.plan_first {
            true => Box::pin(sitting.plan_first(message)).await,
            false => sitting.send(message.prompt, &message.choices, false).await,
        };
        sitting.activity.conclude(outcome).await
    }

    /// Follows what the peer does by itself.
    pub async fn follow_up(&self, job: &Arc<Job>, id: PeerId, output: &Output<PeerTurn>) -> Result<()> {
        let (lease, activity) = (self.lease(job, id).await?, Activity::new(job, Destination::Result(output)));
        let mut sitting = Sitting { agents: self, job, id, lease, activity, outlasts_limits: false };
        let outcome = sitting.work(None).await;
        sitting.activity.conclude(outcome).await
    }
}

impl Sitting<'_> {
    async fn plan_first(&mut self, message: &Message<'_>) -> Result<Ending> {
        let (first, unchanged) =
            (format!("{}\n\n{}", message.prompt.message, planning::ASK_FOR_PLAN), Choices::default());
        let mut ending =
            self.send(Prompt { message: &first, ..message.prompt }, &message.choices, true).await?;
        loop {
            let mut told = String::new();
            let verdict = match ending {
                Ending::PlanAccepted => Verdict::Accepted,
                Ending::Stopped(Stop::Finished) => self.ask_about_plan(&mut told).await,
                unfinished => return Ok(unfinished),
            };
            self.job.check_stop()?;
            let (next, is_planning) = match verdict {
                Verdict::Accepted => (planning::CARRY_OUT.to_owned(), false),
                Verdict::Revise(wish) => (planning::revision(&wish), true),
                Verdict::Rejected => return Ok(Ending::PlanRejected),
            };
            self.activity.new_paragraph().await;
            ending = self
                .send(Prompt { message: &(next + &told), ..Prompt::default() }, &unchanged, is_planning)
                .await?;
            if !is_planning {
                return Ok(ending);
            }
        }
    }

    /// The plan is what the agent has said. What a person tells it meanwhile goes into `told`.
    async fn ask_about_plan(&mut self, told: &mut String) -> Verdict {
        let plan = self.activity.take_plan();
        let mut verdict = std::pin::pin!(planning::ask(self.job, &plan));
        loop {
            tokio::select! {
                verdict = &mut verdict => return verdict,
                steer = self.job.next_steer() => {
                    *told += &format!("\n\n{}", steer.text);
                    let _ = steer.heard.send(Delivery::Steered);
                }
            }
        }
    }

    async fn send(&mut self, prompt: Prompt<'_>, choices: &Choices, is_planning: bool) -> Result<Ending> {
        let (mut limits, mut outcome) = (Limits::new(), self.send_once(prompt, choices, is_planning).await);
        while self.outlasts_limits
            && let Some(time) = outcome.as_ref().err().and_then(|error| limits.next_try(error))
        {
            self.job.note(Note::new("The agent met its usage limit, and waits for that to be lifted"));
            if self.lease.live.as_ref().is_some_and(|live| live.can_sleep()) {
                Box::pin(self.lease.sleep()).await;
            }
            self.job.wait_for_reset(time).await?;
            self.activity.new_paragraph().await;
            let again = Prompt { message: &limits::go_on(prompt.message), ..prompt };
            outcome = Box::pin(self.send_once(again, choices, is_planning)).await;
        }
        outcome
    }

    async fn send_once(
        &mut self,
        prompt: Prompt<'_>,
        choices: &Choices,
        is_planning: bool,
    ) -> Result<Ending> {
        let (agents, job, id) = (self.agents, self.job, self.id);
        let live = agents.wake(job, id, &mut self.lease, is_planning).await?;
        let before = (live.peer.model.clone(), live.peer.effort.clone());
        let tuned = job.unless_stopped(live.tune(choices)).await;
        if (&live.peer.model, &live.peer.effort) != (&before.0, &before.1) {
            agents.save(id, &live.peer).await;
            agents.choices.note(&live.peer.agent, live.conversation.choices());
        }
        if let Err(error) = tuned {
            if error.code != Code::InvalidArgument {
                Box::pin(self.lease.sleep()).await;
            }
            return Err(error);
        }
        let (message, is_command) = match live.conversation.slash(prompt.message).await {
            Some(Slash::Command { message, may_run_programs }) => {
                if may_run_programs {
                    permission::approve_command(job, &live.restrictions, &message).await?;
                }
                (message, true)
            }
            other => {
                other.into_iter().for_each(|slash| job.advise(not_run(&slash).into()));
                (job.with_notices(prompt.message.into()), false)
            }
        };
        self.work(Some(Prompt { message: &message, is_command, ..prompt })).await
    }

    /// With no prompt, it follows what the agent has begun.
    async fn work(&mut self, prompt: Option<Prompt<'_>>) -> Result<Ending> {
        let Self { agents, job, id, lease, activity, .. } = self;
        let Some(live) = lease.live.as_deref_mut() else { return Ok(Ending::Stopped(Stop::Finished)) };
        // What it does by itself is under way, whoever has the lock.
        let _lock = live.lock_conversation().or_else(|held| prompt.map_or(Ok(None), |_| Err(held)))?;
        let is_first = live.peer.conversation.is_none();
        activity.begin(live);
        let Live { peer, conversation, restrictions, is_planning, .. } = &mut *live;
        let follower = Follower {
            job,
            restrictions,
            is_planning: *is_planning && prompt.is_some(),
            is_steered: job.peer_id().ok() == Some(*id),
            superseded: if prompt.is_some() { None } else { agents.follow_ups.lock().get(id).cloned() },
        };
        let work = async {
            let conversation_id = is_first.then(|| conversation.id().to_owned());
            let mut turn = match &prompt {
                Some(prompt) => conversation.send(prompt)?,
                None => conversation.follow(),
            };
            // Recorded before the agent hears a word, so that no crash can lead to a blank agent in this one's place.
            if is_first && prompt.is_some() {
                peer.conversation = conversation_id;
                agents.save(*id, peer).await;
            }
            let outcome = tokio::select! {
                biased;
                error = job.stopped() => Err(error),
                outcome = follower.follow(&mut turn, activity) => outcome,
                error = no_longer_allowed(job, restrictions) => Err(error),
            };
            if matches!(outcome, Err(_) | Ok(Ending::PlanAccepted)) {
                Box::pin(turn.cancel()).await;
            }
            outcome
        };
        let outcome = restrictions.during_turn(job, work).await;
        live.heard_until = SystemTime::now();

        let signed_out = outcome.as_ref().is_err_and(|error| error.code == Code::AgentAuthRequired);
        if signed_out && is_first {
            live.peer.conversation = None;
            agents.save(*id, &live.peer).await;
        }
        // Agents read their login only when they start.
        let is_spent = outcome.is_err()
            && (signed_out
                || !live.conversation.is_ready()
                || !live.restrictions.is_allowed(&job.device.policy.rules()));
        activity.end(live, is_spent);
        let before = live.peer.losses.clone();
        live.peer.losses.note_background(&live.conversation.background());
        if !is_first && live.find_fork().await {
            live.peer.losses.note_fork(job, prompt.map(|prompt| prompt.message));
        }
        if live.peer.losses != before {
            agents.save(*id, &live.peer).await;
        }
        if is_spent {
            live.peer.losses.advise_of_background(job);
            Box::pin(lease.sleep()).await;
        }
        outcome
    }
}

fn not_run(slash: &Slash) -> &'static str {
    match slash {
        Slash::Refused => {
            "That slash command can sign out, install or change settings, so the agent got it as plain text. The user \
             can run it at the computer."
        }
        _ => "The agent lists no such slash command, so it got the message as plain text.",
    }
}

async fn no_longer_allowed(job: &Job, restrictions: &Restrictions) -> Error {
    let mut changes = job.device.policy.changes();
    while restrictions.is_allowed(&changes.borrow_and_update()) {
        let _ = changes.changed().await;
    }
    Code::NotAllowed.because("The turn was stopped because the user narrowed or changed what this agent may do. Check list_devices.")
}
