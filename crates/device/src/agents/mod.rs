//! Peers whose runtime is a coding agent.

mod activity;
mod host;
mod live;
mod model_peer;
mod permission;
mod pool;
mod resume;
mod sandboxed;
mod trial;
mod turn;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use longarm_agents::Agent;
use longarm_protocol::{Code, PeerId, Result, refuse};
use serde::{Deserialize, Serialize};

use self::{
    live::Live,
    pool::{Lease, Pool},
};
pub use self::{trial::try_agents, turn::Destination};
use crate::{device::Device, job::Job, journal::Change, models::Models, options::Options, policy::Rules};

pub const PEERS: &str = "agent peers";

const TENDING_INTERVAL: Duration = Duration::from_secs(1);

/// All that it takes to bring a peer back when its process is gone.
#[derive(Clone, Serialize, Deserialize)]
pub struct Peer {
    pub agent: String,
    pub workspace: PathBuf,
    pub model: Option<String>,
    pub read_only: bool,
    /// The agent's own id for it, once there is something to remember.
    pub conversation: Option<String>,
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
    /// Held while the agents' own stores are looked into, which starts processes outside the pool.
    looking: tokio::sync::Mutex<()>,
}

impl Agents {
    pub fn new(device: Arc<Device>, models: Arc<Models>) -> Self {
        Self { device, models, pool: Pool::default(), looking: Default::default() }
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
    pub async fn open(&self, job: &Job, id: PeerId, peer: Peer) -> Result<()> {
        if let Err(no_agent) = self.find(&peer.agent) {
            return model_peer::open(&self.models, job, id, &peer, no_agent).await;
        }
        let mut lease = self.lease(job, id).await?;
        let live = job.unless_stopped(Live::start(self, job, peer, true)).await?;
        self.save(id, &live.peer).await;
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
                !live.restrictions.is_allowed(&rules) || live.can_sleep() && idle >= patience
            };
            for id in self.pool.idle_where(is_due) {
                let agents = self.clone();
                tokio::spawn(async move { agents.pool.put_to_sleep(id).await });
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
    async fn wake<'a>(&self, job: &Job, id: PeerId, lease: &'a mut Lease<'_>) -> Result<&'a mut Live> {
        let is_fit = match &mut lease.live {
            Some(live) => live.is_fit_for(job)?,
            None => false,
        };
        let live = match lease.live.take_if(|_| is_fit) {
            Some(live) => live,
            None => {
                let restart = async {
                    lease.sleep().await;
                    Live::start(self, job, self.load(id).await?, false).await
                };
                Box::pin(job.unless_stopped(restart)).await?
            }
        };
        Ok(lease.live.insert(live))
    }
}
