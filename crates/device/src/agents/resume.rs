//! Conversations that were begun in a terminal, and can be carried on as peers.

use std::{path::Path, sync::Arc, time::Duration};

use futures_util::future::join_all;
use longarm_agents::{Agent, Resumable, Runtime};
use longarm_machine::time_limit::within;
use longarm_protocol::{
    Code, Error, PeerId, Result, budget, refuse,
    tools::{ResumableConversation, Resumables},
};

use super::{Agents, NewPeer, PEERS, Peer, host::Host, hosts::HostAsker};
use crate::{blocking::blocking, device::Device, job::Job, policy::Workspace};

const LIST_PATIENCE: Duration = Duration::from_secs(15);
const LIST_WEIGHT: usize = 6_000;

impl Agents {
    pub async fn resumable(&self, workspace: &Workspace) -> Result<Resumables> {
        let device = &self.device;
        let agents = super::available(&device.policy.rules(), &device.options);
        let lists =
            join_all(agents.iter().map(|agent| list(device, &self.listing, agent, workspace.clone()))).await;
        let peers: Vec<Peer> = device.journal.list(PEERS).await?;

        let (mut found, mut unknown) = (Vec::new(), Vec::new());
        for (agent, list) in agents.iter().zip(lists) {
            let row = |Resumable { id, title, updated_at }| ResumableConversation {
                agent: agent.name.clone(),
                resume: id,
                title,
                updated_at,
            };
            match list {
                Ok(list) => found.extend(list.into_iter().map(row)),
                Err(error) => unknown.push(budget::brief(&error.message, 400)),
            }
        }
        found.retain(|conversation| !is_taken(&peers, &conversation.resume));
        found.sort_by(|a, b| b.updated_at.cmp(&a.updated_at));
        let (all, mut weight) = (found.len(), 0);
        found.retain(|conversation| {
            weight += budget::weight_of_json(conversation);
            weight <= LIST_WEIGHT
        });
        Ok(Resumables {
            older_resumable: Some(all - found.len()).filter(|&older| older > 0),
            resumable: Some(found),
            resumable_unknown: (!unknown.is_empty()).then(|| budget::brief(&unknown.join(" "), 1_600)),
        })
    }

    /// The agent in whose store the owner has that conversation.
    pub async fn holder_of(&self, workspace: &Workspace, conversation: &str) -> Option<String> {
        let agents = super::available(&self.device.policy.rules(), &self.device.options);
        let trails = Vec::from_iter(
            agents.iter().filter_map(|it| Some((it.name.clone(), it.trail(&workspace.path, conversation)?))),
        );
        blocking(move || trails.into_iter().find_map(|(name, mut trail)| trail.is_there().then_some(name)))
            .await
    }

    /// Opens a peer on a conversation that no other peer has.
    pub async fn resume(&self, job: &Arc<Job>, id: PeerId, new: NewPeer<'_>) -> Result<()> {
        let _alone = job.unless_stopped(async { Ok(self.resuming.lock().await) }).await?;
        let peers = self.device.journal.list(PEERS).await?;
        if new.peer.conversation.as_deref().is_some_and(|conversation| is_taken(&peers, conversation)) {
            refuse!(
                Conflict,
                "An open peer has this conversation. Find it with agent_list_peers, and send to that one."
            );
        }
        self.open(job, id, new).await.map_err(|error| match error.code {
            Code::PeerLost => unknown_conversation(),
            _ => error,
        })
    }
}

/// An agent whose store we cannot read is started and asked, one at a time, since that process is outside the pool.
async fn list(
    device: &Device,
    turn: &tokio::sync::Mutex<()>,
    agent: &Agent,
    workspace: Workspace,
) -> Result<Vec<Resumable>> {
    let (known, cwd) = (agent.clone(), workspace.path.clone());
    if let Some(stored) = blocking(move || known.conversations_in(&cwd)).await {
        return Ok(stored);
    }
    let (name, cwd, host) = (&agent.name, workspace.path.clone(), Host::of(device));
    let listing = async {
        let (_turn, asker) = (turn.lock().await, HostAsker::new(agent, Default::default()));
        let (mut runtime, restrictions) = host.start(agent, workspace, true, asker, drop).await?;
        let list = runtime.resumable(&cwd).await;
        drop(runtime);
        restrictions.end().await;
        list?.ok_or_else(|| {
            Code::AgentUnavailable.because(format!("The agent {name} cannot list its conversations."))
        })
    };
    within(LIST_PATIENCE, listing).await.unwrap_or_else(|_| {
        refuse!(AgentFailed, "The agent {name} did not list its conversations in time. Try again.")
    })
}

fn is_taken(peers: &[Peer], conversation: &str) -> bool {
    peers.iter().any(|peer| peer.conversation.as_deref() == Some(conversation))
}

/// Some agents reopen a conversation from any folder, which would bring out what was said in one that is not allowed.
pub async fn check_folder(
    agent: &Agent,
    runtime: &mut Runtime,
    cwd: &Path,
    conversation: &str,
) -> Result<()> {
    let trail = agent.trail(cwd, conversation);
    if blocking(move || trail.is_some_and(|mut trail| trail.is_there())).await {
        return Ok(());
    }
    match runtime.resumable(cwd).await? {
        Some(held) if !held.iter().any(|it| it.id == conversation) => Err(unknown_conversation()),
        _ => Ok(()),
    }
}

fn unknown_conversation() -> Error {
    Code::NotFound.because(
        "The agent cannot resume such a conversation in this workspace. Take resume and agent from agent_list_peers with this workspace_id.",
    )
}
