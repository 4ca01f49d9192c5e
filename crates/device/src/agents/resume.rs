//! Conversations that were begun in a terminal, and can be carried on as peers.

use std::{path::Path, time::Duration};

use futures_util::future::join_all;
use longarm_agents::{Agent, Resumable, Runtime};
use longarm_machine::time_limit::within;
use longarm_protocol::{
    Code, Error, PeerId, Result, budget, refuse,
    tools::{ResumableConversation, Resumables},
};

use super::{Agents, PEERS, Peer, host::Host};
use crate::{device::Device, job::Job, policy::Workspace};

const LIST_PATIENCE: Duration = Duration::from_secs(15);
const LIST_WEIGHT: usize = 6_000;

impl Agents {
    pub async fn resumable(&self, workspace: &Workspace) -> Result<Resumables> {
        let device = &self.device;
        let agents = super::available(&device.policy.rules(), &device.options);
        let _looking = self.looking.lock().await;
        let lists = join_all(agents.iter().map(|agent| list(device, agent, workspace.clone()))).await;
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

    /// Opens a peer on a conversation that no other peer has.
    pub async fn resume(&self, job: &Job, id: PeerId, peer: Peer) -> Result<()> {
        let _looking = job.unless_stopped(async { Ok(self.looking.lock().await) }).await?;
        let peers = self.device.journal.list(PEERS).await?;
        if peer.conversation.as_deref().is_some_and(|conversation| is_taken(&peers, conversation)) {
            refuse!(
                Conflict,
                "An open peer has this conversation. Find it with agent_list_peers, and send to that one."
            );
        }
        self.open(job, id, peer).await.map_err(|error| match error.code {
            Code::PeerLost => unknown_conversation(),
            _ => error,
        })
    }
}

async fn list(device: &Device, agent: &Agent, workspace: Workspace) -> Result<Vec<Resumable>> {
    let (name, cwd, host) = (&agent.name, workspace.path.clone(), Host::of(device));
    if !agent.is_installed(&host.support_folder()) {
        refuse!(AgentUnavailable, "The agent {name} lists its conversations once it has had a first peer.");
    }
    let listing = async {
        let (mut runtime, restrictions) = host.start(agent, workspace, true, drop).await?;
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
pub async fn check_folder(runtime: &mut Runtime, cwd: &Path, conversation: &str) -> Result<()> {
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
