//! The tools for conversations with coding agents.

use longarm_ledger::{
    peers::{self, Kind, Peer},
    tasks::history,
};
use longarm_protocol::{
    Code, Inventory, PeerId, Result, budget,
    frames::Operation,
    refuse,
    tools::{
        AgentClosePeer, AgentCreatePeer, AgentListPeers, AgentRunLoop, AgentSend, AgentSendPeer, ListedPeer,
        OnDevice, PeerListing, PeerTurn, Resumables, Tool,
    },
};
use serde::Deserialize;

use crate::{
    binding,
    call::Call,
    handlers::{Handle, Route},
    paging::{PAGE_ROWS, page},
    plan::{NewPeer, Plan},
    start_time, view,
};

/// The most of one message or answer that a transcript shows.
const TURN_WEIGHT: usize = 5_000;

const MOST_ROUNDS: u64 = 20;
const RIVALS: std::ops::RangeInclusive<usize> = 2..=4;

impl Route for AgentCreatePeer {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        let (name, workflow_id) = (self.name.clone(), self.workflow_id.clone());
        plan_new_peer(call, self, |arguments| &mut arguments.agent, name, workflow_id).await
    }
}

impl Route for AgentSend {
    async fn route(mut self, call: &Call<'_>) -> Result<Plan> {
        let (workflow_id, obstacle) =
            (self.workflow_id.clone(), call.take_in(self.workspace_id, &mut self.attachments).await?);
        let plan = plan_new_peer(call, self, |arguments| &mut arguments.agent, None, workflow_id).await?;
        Ok(plan.obstructed_by(obstacle))
    }
}

impl Route for AgentRunLoop {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        if self.max_rounds.is_some_and(|rounds| rounds > MOST_ROUNDS) {
            refuse!(
                InvalidArgument,
                "max_rounds can be at most {MOST_ROUNDS}. Lower it; a later call can go on in the same worktree."
            );
        }
        // The computer would find these only when nobody is there.
        if let Some(branch) = self.branch.as_deref().filter(|_| call.host.is_schedule) {
            if !self.agents.is_empty() {
                refuse!(InvalidArgument, "With agents, each run needs a new branch. Leave branch out.");
            }
            if gix_validate::reference::name_partial(branch.into()).is_err() {
                refuse!(
                    InvalidArgument,
                    "branch is not a name that git takes. Use one such as nightly-update."
                );
            }
        }
        if self.agents.is_empty() {
            return plan_new_peer(call, self, |arguments| &mut arguments.agent, None, None).await;
        }
        if self.agent.is_some() || !RIVALS.contains(&self.agents.len()) {
            refuse!(
                InvalidArgument,
                "agents takes two to four names, in place of agent. For one, pass agent alone."
            );
        }
        let plan = call.plan(&self).await?;
        let offered =
            |name: &String| choose_agent(&plan.device.name, &plan.device.inventory, Some(name.trim())).err();
        let obstacle = self.agents.iter().find_map(offered);
        let peer = NewPeer {
            kind: Kind::Agent,
            runtime: budget::brief(&self.agents.join(", "), 400),
            name: None,
            workflow_id: None,
        };
        Ok(plan.obstructed_by(obstacle).opening(peer))
    }
}

/// Plans a task that opens a peer, filling in its `agent` if the device has just one.
async fn plan_new_peer<T: Tool>(
    call: &Call<'_>,
    mut arguments: T,
    agent: fn(&mut T) -> &mut Option<String>,
    name: Option<String>,
    workflow_id: Option<String>,
) -> Result<Plan> {
    let mut plan = call.plan(&arguments).await?;
    let stated = agent(&mut arguments).take();
    plan.left_to_us = stated.is_none().then_some("agent");
    let (chosen, obstacle) = match choose_agent(&plan.device.name, &plan.device.inventory, stated.as_deref())
    {
        Ok(chosen) => (chosen.map(str::to_owned), None),
        Err(obstacle) => (stated, Some(obstacle)),
    };
    let runtime = chosen.clone().unwrap_or("The agent".into());
    *agent(&mut arguments) = chosen;
    plan.operation.arguments = Operation::new(&arguments).arguments;
    Ok(plan.obstructed_by(obstacle).opening(NewPeer { kind: Kind::Agent, runtime, name, workflow_id }))
}

/// `None` leaves the choice to the device, which knows the project.
fn choose_agent<'a>(
    device: &str,
    offered: &'a Inventory,
    stated: Option<&'a str>,
) -> Result<Option<&'a str>> {
    let fits =
        |known: &&String| stated.map_or(offered.agents.len() == 1, |name| known.eq_ignore_ascii_case(name));
    match (offered.agents.iter().find(fits), stated) {
        (Some(known), _) => Ok(Some(known)),
        // It may be a local model, which only the device can tell.
        (None, Some(name)) if !offered.model_servers.is_empty() => Ok(Some(name)),
        _ if offered.agents.is_empty() => refuse!(
            AgentUnavailable,
            "{device:?} has no coding agent. The user must install Codex, Claude Code, OpenCode or Gemini CLI there, or run `longarm device agent add`."
        ),
        (None, Some(name)) => {
            refuse!(
                AgentUnavailable,
                "{device:?} has no agent {name:?}. Choose from: {}.",
                offered.agents.join(", ")
            )
        }
        (None, None) => Ok(None),
    }
}

impl Route for AgentSendPeer {
    async fn route(mut self, call: &Call<'_>) -> Result<Plan> {
        let peer = call.get_peer(self.peer_id, Kind::Agent).await?;
        let obstacle = call.take_in(self.workspace_id, &mut self.attachments).await?;
        let plan = call.plan_on(peer.clone(), &self).await?.obstructed_by(obstacle);
        if call.task.ai_session_id.is_some() {
            // Another account's session is not_found, and no mismatch.
            call.session().await?;
        }
        let claim = binding::Claim {
            workspace_id: self.workspace_id,
            stated_session: call.task.ai_session_id,
            conversation: call.conversation(),
            workflow_id: self.workflow_id.as_deref(),
        };
        binding::check(&call.ledger.sessions, &peer, claim).await?;
        let opens_at = if peer.opened { None } else { call.ledger.tasks.opening_time(peer.id).await? };
        let too_early = opens_at.filter(|&time| call.start_at.is_none_or(|own| own < time)).map(|time| {
            Code::Conflict.because(format!(
                "That peer starts at {}. Pass that or a later start_at.",
                start_time::in_words(time)
            ))
        });
        Ok(plan.obstructed_by(too_early))
    }
}

impl Route for AgentClosePeer {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        Ok(call.plan_on(call.get_peer(self.peer_id, Kind::Agent).await?, &self).await?.closing())
    }
}

impl Handle for AgentListPeers {
    async fn handle(self, call: &Call<'_>) -> Result<PeerListing> {
        if let Some(peer) = self.peer_id {
            return transcript(call, peer, self.cursor.as_deref()).await;
        }
        let before = budget::parse_cursor(self.cursor.as_deref())?;
        let on_device = match self.workspace_id {
            Some(_) if before.is_none() => Some(resumables(call, call.plan(&self).await?).await),
            _ => None,
        };
        let filter = peers::Filter {
            kind: Some(Kind::Agent),
            device_id: call.stated_device().await?,
            workspace_id: self.workspace_id,
            before,
            ..Default::default()
        };
        let open = call.ledger.peers.list(call.account(), filter, PAGE_ROWS).await?;
        let room = budget::PAGE.saturating_sub(budget::weight_of_json(&on_device));
        let mut latest = call.views().latest_turns(&Vec::from_iter(open.iter().map(|peer| peer.id))).await?;
        let row = |peer: &Peer| (peer.id, ListedPeer { latest: latest.remove(&peer.id), ..view::peer(peer) });
        let (peers, paging) = page(open.iter().map(row), room);
        Ok(PeerListing::Open { on_device, peers, paging })
    }
}

/// Only the device knows the conversations begun in a terminal. The stored peers are listed without it too.
async fn resumables(call: &Call<'_>, plan: Plan) -> OnDevice<Resumables> {
    let device = plan.device.clone();
    call.ask::<AgentListPeers>(plan).await.unwrap_or_else(|error| OnDevice {
        reply: Resumables { resumable_unknown: Some(error.message), ..Resumables::default() },
        device_id: device.id,
        device_name: device.name.clone(),
    })
}

/// The latest turns, oldest first. The cursor leads to earlier ones.
async fn transcript(call: &Call<'_>, id: PeerId, cursor: Option<&str>) -> Result<PeerListing> {
    let peer = call.get_peer(id, Kind::Agent).await?;
    let mut tools = call.visible_tools();
    tools.retain(|&tool| tool != AgentClosePeer::NAME);
    let filter = history::Filter {
        tools: Some(tools),
        peer_id: Some(id),
        before: budget::parse_cursor(cursor)?,
        ..Default::default()
    };
    let (mut turns, mut earlier_turns, mut weight) = (Vec::new(), Vec::new(), 0);
    for task in call.ledger.tasks.list(call.account(), filter, PAGE_ROWS).await? {
        let result = task.details.as_deref().and_then(|details| PeerTurn::deserialize(details).ok());
        earlier_turns.extend(result.and_then(|result| result.earlier_turns).into_iter().flatten());
        if task.tool == AgentCreatePeer::NAME {
            continue;
        }
        let turn = call.views().turn(&task, TURN_WEIGHT).await?;
        weight += budget::weight_of_json(&turn);
        turns.push((task.id, turn));
        // The one that does not fit is what tells of more.
        if weight > budget::PAGE && turns.len() > 1 {
            break;
        }
    }
    earlier_turns.truncate(budget::count_within(&earlier_turns, budget::PAGE / 3));
    let (mut turns, paging) = page(turns, budget::PAGE - budget::weight_of_json(&earlier_turns));
    turns.reverse();
    // They go with the peer's first turn.
    earlier_turns.retain(|_| !paging.more);
    Ok(PeerListing::Transcript { peer: Box::new(view::peer(&peer)), earlier_turns, turns, paging })
}
