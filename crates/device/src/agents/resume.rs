//! Conversations that were begun in a terminal, and can be carried on as peers.

use std::{path::Path, time::Duration};

use futures_util::future::join_all;
use longarm_agents::{Agent, Resumable, Runtime};
use longarm_machine::time_limit::within;
use longarm_protocol::{
    Access, Code, Error, PeerId, Result, budget, fields, frames::Reply, refuse, tools::AgentListPeers,
};
use serde_json::json;

use super::{PEERS, Peer, host::Host};
use crate::{daemon::Daemon, policy::Workspace, query::Query, tasks::Job};

const LIST_PATIENCE: Duration = Duration::from_secs(15);
const LIST_WEIGHT: usize = 6_000;

pub async fn list_resumable(query: Query, _: AgentListPeers) -> Result<Reply> {
    let (daemon, workspace) = (&query.daemon, query.workspace(Access::Ask)?);
    let agents = super::available(&daemon.policy.rules(), &daemon.options);
    let _looking = daemon.agents.looking.lock().await;
    let lists = join_all(agents.iter().map(|agent| list(daemon, agent, workspace.clone()))).await;
    let peers: Vec<Peer> = daemon.journal.list(PEERS).await?;

    let (mut found, mut unknown) = (Vec::new(), Vec::new());
    for (agent, list) in agents.into_iter().map(|agent| agent.name).zip(lists) {
        match list {
            Ok(list) => found.extend(list.into_iter().map(|conversation| (agent.clone(), conversation))),
            Err(error) => unknown.push(budget::brief(&error.message, 400)),
        }
    }
    found.retain(|(_, conversation)| !is_taken(&peers, &conversation.id));
    found.sort_by(|(_, a), (_, b)| b.updated_at.cmp(&a.updated_at));
    let mut weight = 0;
    let shown: Vec<_> = (found.iter())
        .map(|(agent, it)| json!({ "agent": agent, "resume": it.id, "title": it.title, "updated_at": it.updated_at }))
        .take_while(|entry| {
            weight += budget::weight_of_json(entry);
            weight <= LIST_WEIGHT
        })
        .collect();

    let mut fields = fields! { "resumable": shown };
    if found.len() > shown.len() {
        fields.extend(fields! { "older_resumable": found.len() - shown.len() });
    }
    if !unknown.is_empty() {
        fields.extend(fields! { "resumable_unknown": budget::brief(&unknown.join(" "), 1_600) });
    }
    Ok(Reply { fields, facts: Vec::new() })
}

async fn list(daemon: &Daemon, agent: &Agent, workspace: Workspace) -> Result<Vec<Resumable>> {
    let (name, cwd, host) = (&agent.name, workspace.path.clone(), Host::of(daemon));
    if !agent.is_installed(&host.support_folder()) {
        refuse!(AgentUnavailable, "The agent {name} lists its conversations once it has had a first peer.");
    }
    let listing = async {
        let (mut runtime, _hold) = host.start(agent, workspace, true, drop).await?;
        let list = runtime.resumable(&cwd).await?;
        list.ok_or_else(|| {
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

/// Opens a peer on a conversation that no other peer has.
pub async fn open(job: &Job, id: PeerId, peer: Peer) -> Result<()> {
    let _looking = job.unless_stopped(async { Ok(job.daemon.agents.looking.lock().await) }).await?;
    let peers = job.daemon.journal.list(PEERS).await?;
    if peer.conversation.as_deref().is_some_and(|conversation| is_taken(&peers, conversation)) {
        refuse!(
            Conflict,
            "An open peer has this conversation. Find it with agent_list_peers, and send to that one."
        );
    }
    super::open(job, id, peer).await.map_err(|error| match error.code {
        Code::PeerLost => unknown_conversation(),
        _ => error,
    })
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
