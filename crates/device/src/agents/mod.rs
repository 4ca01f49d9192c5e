//! Peers whose runtime is a coding agent.

mod activity;
mod host;
mod live;
mod model_peer;
mod permission;
mod pool;
mod resume;
mod tools;
mod trial;
mod turn;

use std::path::PathBuf;

use longarm_agents::Agent;
use longarm_protocol::{Code, PeerId, Result, refuse};
use serde::{Deserialize, Serialize};

use self::{live::Live, pool::Lease};
pub use self::{
    pool::{Agents, tend},
    resume::list_resumable,
    tools::{close_peer, create_peer, send, send_peer},
    trial::try_agents,
    turn::turn,
};
use crate::{Options, daemon::Daemon, journal::Change, policy::Rules, tasks::Job};

pub const PEERS: &str = "agent peers";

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

impl Peer {
    async fn load(job: &Job, id: PeerId) -> Result<Self> {
        job.daemon.journal.get(PEERS, id).await?.ok_or_else(|| {
            Code::PeerLost
                .because("The computer has no record of this peer. Start another with agent_create_peer.")
        })
    }

    async fn save(&self, job: &Job, id: PeerId) {
        job.daemon.journal.write(vec![Change::put(PEERS, id, self)]).await;
    }
}

pub fn available(rules: &Rules, options: &Options) -> Vec<Agent> {
    let added = &rules.config.agents;
    let found = if options.no_discovery { Vec::new() } else { Agent::discover() };
    let custom =
        added.iter().filter_map(|(name, command)| Some(Agent::custom(name, command.first()?, &command[1..])));
    custom.chain(found.into_iter().filter(|agent| !added.contains_key(&agent.name))).collect()
}

pub fn find(daemon: &Daemon, name: &str) -> Result<Agent> {
    let mut agents = available(&daemon.policy.rules(), &daemon.options);
    let Some(index) = agents.iter().position(|agent| agent.name.eq_ignore_ascii_case(name)) else {
        let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
        refuse!(AgentUnavailable, "The computer has no agent {name:?}. Choose from: {}.", names.join(", "));
    };
    Ok(agents.swap_remove(index))
}

/// Refuses a name that is neither an agent nor a local model.
pub async fn check_runtime(job: &Job, name: &str) -> Result<()> {
    match find(&job.daemon, name) {
        Ok(_) => Ok(()),
        Err(no_agent) => model_peer::check(job, name, no_agent).await,
    }
}

/// Starts a new peer and records it. The caller tells the gateway.
pub async fn open(job: &Job, id: PeerId, peer: Peer) -> Result<()> {
    if let Err(no_agent) = find(&job.daemon, &peer.agent) {
        return model_peer::open(job, id, &peer, no_agent).await;
    }
    let mut lease = lease(job, id).await?;
    let live = job.unless_stopped(Live::start(job, peer, true)).await?;
    live.peer.save(job, id).await;
    lease.live = Some(live);
    Ok(())
}

async fn lease(job: &Job, id: PeerId) -> Result<Lease<'_>> {
    job.unless_stopped(async { Ok(job.daemon.agents.lease(id).await) }).await
}

/// The peer's process. One that is gone or out of date is replaced, in the same conversation.
async fn wake<'a>(job: &Job, id: PeerId, lease: &'a mut Lease<'_>) -> Result<&'a mut Live> {
    let is_fit = match &mut lease.live {
        Some(live) => live.is_fit_for(job)?,
        None => false,
    };
    let live = match lease.live.take_if(|_| is_fit) {
        Some(live) => live,
        None => {
            let restart = async {
                lease.sleep().await;
                Live::start(job, Peer::load(job, id).await?, false).await
            };
            Box::pin(job.unless_stopped(restart)).await?
        }
    };
    Ok(lease.live.insert(live))
}
