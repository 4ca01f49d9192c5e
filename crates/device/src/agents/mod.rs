//! Peers whose runtime is a coding agent.

mod activity;
mod choices;
mod default;
mod follow;
mod follow_ups;
mod host;
mod hosts;
mod limits;
mod live;
mod losses;
mod model_peer;
mod outside;
mod permission;
mod pictures;
mod planning;
mod pool;
mod resume;
mod sandboxed;
mod trial;
mod turn;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use longarm_agents::Agent;
use longarm_protocol::{Code, PeerId, Result, refuse, tools::PeerTurn};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use self::{activity::Destination, choices::KnownChoices, trial::try_agents, turn::Message};
use self::{
    hosts::StartHosts,
    live::Live,
    pool::{Lease, Pool},
};
use crate::{
    device::Device,
    job::{Job, Output},
    journal::Change,
    models::Models,
    options::Options,
    policy::Rules,
};

pub const PEERS: &str = "agent peers";

const TENDING_INTERVAL: Duration = Duration::from_millis(250);

/// Codex goes on with a goal just after a turn, so its conversation is not let go at once.
const RELEASE_AFTER: Duration = Duration::from_millis(300);

/// All that it takes to bring a peer back when its process is gone.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub agent: String,
    pub workspace: PathBuf,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub read_only: bool,
    /// The agent's own id for it, once there is something to remember.
    pub conversation: Option<String>,
    #[serde(default)]
    pub start_hosts: StartHosts,
    #[serde(default)]
    pub losses: losses::Losses,
}

/// What a call says of the agent's model.
#[derive(Clone, Default, PartialEq)]
pub struct Choices {
    pub model: Option<String>,
    pub effort: Option<String>,
}

#[derive(Default)]
pub struct NewPeer<'a> {
    pub peer: Peer,
    pub choices: Choices,
    /// Its first message asks for a plan.
    pub is_planning: bool,
    /// Told what it started with.
    pub output: Option<&'a Output<PeerTurn>>,
}

pub fn available(rules: &Rules, options: &Options) -> Vec<Agent> {
    let added = &rules.config.agents;
    let found = if options.no_discovery { Vec::new() } else { Agent::discover() };
    let custom =
        added.iter().filter_map(|(name, command)| Some(Agent::custom(name, command.first()?, &command[1..])));
    custom.chain(found.into_iter().filter(|agent| !added.contains_key(&agent.name))).collect()
}

pub struct Agents {
    device: Arc<Device>,
    /// A local model can stand in for an agent.
    models: Arc<Models>,
    pool: Pool,
    pub choices: KnownChoices,
    /// For each peer that has one, what tells its follow-up to make way.
    follow_ups: Mutex<HashMap<PeerId, CancellationToken>>,
    listing: tokio::sync::Mutex<()>,
    resuming: tokio::sync::Mutex<()>,
}

impl Agents {
    pub fn new(device: Arc<Device>, models: Arc<Models>) -> Self {
        let (choices, (pool, follow_ups, listing, resuming)) =
            (KnownChoices::load(&device.home), Default::default());
        Self { device, models, pool, choices, follow_ups, listing, resuming }
    }

    pub fn find(&self, name: &str) -> Result<Agent> {
        let mut agents = available(&self.device.policy.rules(), &self.device.options);
        let Some(index) = agents.iter().position(|agent| agent.name.eq_ignore_ascii_case(name)) else {
            let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
            refuse!(
                AgentUnavailable,
                "The computer has no agent {name:?}. Choose from: {}.",
                names.join(", ")
            );
        };
        Ok(agents.swap_remove(index))
    }

    /// Refuses a name that is neither an agent nor a local model.
    pub async fn check_runtime(&self, job: &Job, name: &str) -> Result<()> {
        match self.find(name) {
            Ok(_) => Ok(()),
            Err(no_agent) => model_peer::check(&self.models, job, name, no_agent).await,
        }
    }

    /// Starts a new peer and records it. The caller tells the gateway.
    pub async fn open(&self, job: &Arc<Job>, id: PeerId, new: NewPeer<'_>) -> Result<()> {
        if let Err(no_agent) = self.find(&new.peer.agent) {
            return model_peer::open(&self.models, job, id, &new, no_agent).await;
        }
        let mut lease = self.lease(job, id).await?;
        let start = async {
            let mut live = Live::start(self, job, new.peer, true, new.is_planning).await?;
            live.tune(&new.choices).await.map(|()| live)
        };
        let mut live = Box::pin(job.unless_stopped(start)).await?;
        self.save(id, &live.peer).await;
        if let Some(output) = new.output {
            let earlier_turns =
                Some(live.conversation.take_earlier_turns()).filter(|turns| !turns.is_empty());
            output.edit(|turn| turn.earlier_turns = earlier_turns);
            activity::describe_peer(&live, output);
        }
        lease.live = Some(live);
        Ok(())
    }

    /// Forgets a peer and ends its process. The caller tells the gateway.
    pub async fn close(&self, job: &Job, id: PeerId) -> Result<()> {
        let mut lease = self.lease(job, id).await?;
        model_peer::close(&self.models, job, id).await?;
        self.device.journal.write(vec![Change::delete(PEERS, id)]).await;
        lease.sleep().await;
        Ok(())
    }

    /// False for a local model too.
    pub async fn may_write(&self, id: PeerId) -> bool {
        self.load(id).await.is_ok_and(|peer| !peer.read_only)
    }

    /// The peer `from` becomes the peer `to`, with its process and its conversation.
    pub async fn hand_over(&self, job: &Job, from: PeerId, to: PeerId) -> Result<()> {
        let (mut old, mut new, peer) =
            (self.lease(job, from).await?, self.lease(job, to).await?, self.load(from).await?);
        self.device.journal.write(vec![Change::put(PEERS, to, &peer), Change::delete(PEERS, from)]).await;
        new.live = old.live.take();
        Ok(())
    }

    /// For a folder that is about to go: an agent in it would keep a working folder that no longer exists.
    pub async fn sleep_within(&self, folder: &Path) {
        let inside = self.pool.idle_where(|live, _| live.peer.workspace.starts_with(folder));
        join_all(inside.into_iter().map(|id| self.pool.put_to_sleep(id))).await;
    }

    /// Ends the agents that have been idle too long, and those that the rules no longer allow: an idle agent can
    /// still have commands running.
    pub async fn tend(self: &Arc<Self>) {
        loop {
            tokio::time::sleep(TENDING_INTERVAL).await;
            let rules = self.device.policy.rules();
            let patience = Duration::from_secs(self.device.limits().agent_idle_seconds);
            let is_due = |live: &Live, idle| {
                !live.restrictions.is_allowed(&rules)
                    || live.can_sleep()
                        && idle >= patience
                        && !live.restrictions.was_visited_within(patience)
                        && !live.is_at_work(idle)
            };
            for id in self.pool.idle_where(is_due) {
                let agents = self.clone();
                tokio::spawn(async move { agents.pool.put_to_sleep(id).await });
            }
            for id in self.pool.idle_where(|live, idle| idle >= RELEASE_AFTER && live.is_in_the_way()) {
                let agents = self.clone();
                tokio::spawn(async move { agents.pool.release(id).await });
            }
        }
    }

    /// Kills the idle agents, so that their sandboxes are cleaned up before the daemon exits.
    pub fn shut_down(&self) {
        self.pool.kill_idle();
    }

    async fn load(&self, id: PeerId) -> Result<Peer> {
        self.device.journal.get(PEERS, id).await?.ok_or_else(|| {
            Code::PeerLost
                .because("The computer has no record of this peer. Start another with agent_create_peer.")
        })
    }

    async fn save(&self, id: PeerId, peer: &Peer) {
        self.device.journal.write(vec![Change::put(PEERS, id, peer)]).await;
    }

    async fn lease(&self, job: &Job, id: PeerId) -> Result<Lease<'_>> {
        job.unless_stopped(async { Ok(self.pool.lease(id).await) }).await
    }

    /// The peer's process. One that is gone or out of date is replaced, in the same conversation.
    async fn wake<'a>(
        &self,
        job: &Arc<Job>,
        id: PeerId,
        lease: &'a mut Lease<'_>,
        is_planning: bool,
    ) -> Result<&'a mut Live> {
        let is_fit = match &mut lease.live {
            Some(live) => live.is_fit_for(job, is_planning).await?,
            None => false,
        };
        let live = match lease.live.take_if(|_| is_fit) {
            Some(live) => live,
            None => {
                let restart = async {
                    lease.sleep().await;
                    let stored = self.load(id).await?;
                    let mut live = Live::start(self, job, stored.clone(), false, is_planning).await?;
                    job.tell_peer(std::mem::take(&mut live.peer.losses).settle(job));
                    if live.peer != stored {
                        self.save(id, &live.peer).await;
                    }
                    Ok(live)
                };
                Box::pin(job.unless_stopped(restart)).await?
            }
        };
        Ok(lease.live.insert(live))
    }
}
