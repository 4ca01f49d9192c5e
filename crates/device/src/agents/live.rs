//! A peer with a process.

use std::{
    fs::File,
    sync::Arc,
    time::{Duration, SystemTime},
};

use longarm_agents::{Conversation, Knob, Opening, Trail};
use longarm_protocol::{Access, Code, Result, refuse};

use super::{
    Agents, Choices, Peer,
    host::{Host, Restrictions},
    hosts::HostAsker,
    resume,
};
use crate::{blocking::blocking, job::Job};

/// The longest that a command in the background keeps an idle agent awake.
const LONGEST_BACKGROUND: Duration = Duration::from_secs(12 * 3600);

pub struct Live {
    pub peer: Peer,
    pub conversation: Conversation,
    pub restrictions: Restrictions,
    /// It was started read-only, to make a plan.
    pub is_planning: bool,
    /// Whatever the owner's store has from after this, the process has not heard.
    pub heard_until: SystemTime,
    trail: Option<Trail>,
    is_forked: bool,
}

impl Live {
    /// The caller holds the peer's lease.
    pub async fn start(
        agents: &Agents,
        job: &Arc<Job>,
        mut peer: Peer,
        is_new: bool,
        is_planning: bool,
    ) -> Result<Box<Self>> {
        let (device, workspace) = (&job.device, job.workspace_at(&peer.workspace, Access::Ask)?);
        let agent = agents.find(&peer.agent)?;
        let show = |phase: String| job.show_phase(phase);
        show(format!("Starting {}", agent.name));
        agents.pool.make_room(device.limits().live_agents).await;

        let (asker, read_only) =
            (HostAsker::new(&agent, peer.start_hosts.clone()), peer.read_only || is_planning);
        let (_asking, heard_until) = (asker.ask_through(job, true), SystemTime::now());
        let (mut runtime, mut restrictions) =
            Host::of(device).start(&agent, workspace, read_only, asker.clone(), show).await?;
        let (cwd, reopen) = (peer.workspace.as_path(), peer.conversation.as_deref());
        if let Some(conversation) = reopen.filter(|_| is_new) {
            resume::check_folder(&agent, &mut runtime, cwd, conversation).await?;
        }
        let wants_history = is_new && reopen.is_some();
        let may_leave_sandbox = restrictions.is_sandboxed() && !read_only;
        let conversation =
            runtime.open(Opening { cwd, reopen, wants_history, is_planning, may_leave_sandbox }).await?;
        if is_planning && !conversation.can_be_reopened() {
            return no_planning(&peer);
        }
        restrictions.note_ready(&device.servers).await;
        let trail = agent.trail(cwd, conversation.id());
        peer.start_hosts = asker.start_answers().await;
        agents.choices.note(&agent.name, conversation.choices());
        job.show_phase(None);
        Ok(Box::new(Self {
            peer,
            conversation,
            restrictions,
            is_planning,
            heard_until,
            trail,
            is_forked: false,
        }))
    }

    pub async fn end(self: Box<Self>) {
        self.conversation.close().await;
        self.restrictions.end().await;
    }

    /// Sets what the caller has chosen, which holds from now on, and else what was chosen before. A refusal changes nothing.
    pub async fn tune(&mut self, chosen: &Choices) -> Result<()> {
        let before = chosen
            .model
            .as_ref()
            .and(chosen.effort.as_ref())
            .map(|_| (self.peer.model.clone(), self.conversation.chosen_model().map(str::to_owned)));
        let outcome = self.set_knobs(chosen).await;
        if let (Err(_), Some((kept, in_force))) = (&outcome, before) {
            if let Some(model) = kept.as_ref().or(in_force.as_ref()) {
                self.conversation.set(Knob::Model, model).await?;
            }
            self.peer.model = kept;
        }
        outcome
    }

    async fn set_knobs(&mut self, chosen: &Choices) -> Result<()> {
        let Self { peer, conversation, restrictions, .. } = self;
        conversation.take_back().await?;
        for (knob, stated, kept) in
            [(Knob::Model, &chosen.model, &mut peer.model), (Knob::Effort, &chosen.effort, &mut peer.effort)]
        {
            let unset = kept.as_ref().filter(|value| !conversation.was_set(knob, value));
            let Some(value) = stated.as_ref().or(unset).cloned() else { continue };
            *kept = match conversation.set(knob, &value).await {
                // The new model may lack the effort that was chosen for the old.
                Err(error)
                    if error.code == Code::InvalidArgument && knob == Knob::Effort && stated.is_none() =>
                {
                    None
                }
                outcome => outcome.map(|()| Some(value))?,
            };
        }
        match &restrictions.provider {
            Some(provider) if peer.model.is_none() => conversation.check_provider(provider),
            _ => Ok(()),
        }
    }

    /// Whether ending the process loses nothing.
    pub fn can_sleep(&self) -> bool {
        self.peer.conversation.is_none() || self.conversation.can_be_reopened()
    }

    /// For one that has had no task for `idle`. A server never ends, so it is work only while someone is connected.
    pub fn is_at_work(&self, idle: Duration) -> bool {
        let (conversation, commands) = (&self.conversation, self.conversation.background().len());
        self.restrictions.was_visited_within(Duration::ZERO)
            || idle < LONGEST_BACKGROUND
                && (conversation.is_going_on()
                    || conversation.will_wake()
                    || commands > 0 && commands > self.restrictions.count_servers())
    }

    /// Whether it keeps a terminal from its conversation for no reason. A sandboxed agent locks only its own copy.
    pub fn is_in_the_way(&self) -> bool {
        self.conversation.holds_lock()
            && !self.restrictions.is_sandboxed()
            && self.peer.conversation.is_some()
            && !self.conversation.is_going_on()
            && self.conversation.background().is_empty()
    }

    /// Whether it can take `job`'s turn as it is. A raised level is not worth a lost conversation.
    pub async fn is_fit_for(&mut self, job: &Job, is_planning: bool) -> Result<bool> {
        let access = job.workspace_at(&self.peer.workspace, Access::Ask)?.access;
        if is_planning && !self.conversation.can_be_reopened() {
            return no_planning(&self.peer);
        }
        Ok(self.restrictions.is_allowed(&job.device.policy.rules())
            && (access == self.restrictions.workspace.access || !self.can_sleep())
            && is_planning == self.is_planning
            && self.conversation.is_ready()
            && !self.is_forked
            && !self.has_missed_a_turn().await)
    }

    /// Keeps a terminal out during a turn. An agent outside the sandbox does that by itself.
    pub fn lock_conversation(&self) -> Result<Option<File>> {
        let is_shared = self.restrictions.is_sandboxed() && self.peer.conversation.is_some();
        self.trail.as_ref().filter(|_| is_shared).map_or(Ok(None), Trail::lock)
    }

    /// After a turn: whether the owner took one too meanwhile, which this process never heard.
    pub async fn find_fork(&mut self) -> bool {
        if let Some((store, mut trail)) = self.restrictions.store().zip(self.trail.take()) {
            (self.is_forked, self.trail) = blocking(move || (store.is_forked(&mut trail), Some(trail))).await;
        }
        self.is_forked
    }

    /// Such as one in the owner's terminal.
    async fn has_missed_a_turn(&mut self) -> bool {
        let is_stored = self.peer.conversation.is_some() && !self.conversation.is_going_on();
        let Some(mut trail) = self.trail.clone().filter(|_| is_stored) else { return false };
        let time = self.heard_until;
        let (has_missed, trail) = blocking(move || (trail.goes_on_after(time), trail)).await;
        self.trail = Some(trail);
        has_missed
    }
}

fn no_planning<T>(peer: &Peer) -> Result<T> {
    refuse!(
        InvalidArgument,
        "The agent {} cannot reopen a conversation, which plan_first needs. Ask a read_only peer for the plan.",
        peer.agent
    )
}
