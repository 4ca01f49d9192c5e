//! The tools for conversations with coding agents.

use longarm_protocol::{
    Code, Fields, PeerId, Result, budget, fields,
    frames::Operation,
    refuse,
    tools::{AgentClosePeer, AgentCreatePeer, AgentListPeers, AgentSend, AgentSendPeer, Tool},
};

use super::{
    Call,
    call::{PAGE_ROWS, page},
    plan::{NewPeer, Plan},
};
use crate::{
    peers::{self, Kind, binding},
    tasks::history,
};

/// The most of one message or answer that a transcript shows.
const TURN_WEIGHT: usize = 5_000;

pub async fn create_peer(call: Call, arguments: AgentCreatePeer) -> Result<Fields> {
    let (name, workflow_id) = (arguments.name.clone(), arguments.workflow_id.clone());
    call.run(plan_new_peer(&call, arguments, |arguments| &mut arguments.agent, name, workflow_id).await?)
        .await
}

pub async fn send(call: Call, arguments: AgentSend) -> Result<Fields> {
    check_message(&arguments.message)?;
    let workflow_id = arguments.workflow_id.clone();
    call.run(plan_new_peer(&call, arguments, |arguments| &mut arguments.agent, None, workflow_id).await?)
        .await
}

/// Plans a task that opens a peer, filling in its `agent` if the device has just one.
pub async fn plan_new_peer<T: Tool>(
    call: &Call,
    mut arguments: T,
    agent: fn(&mut T) -> &mut Option<String>,
    name: Option<String>,
    workflow_id: Option<String>,
) -> Result<Plan> {
    let mut plan = call.plan(&arguments).await?;
    let (offered, device) = (&plan.device.inventory, &plan.device.name);
    let stated = agent(&mut arguments).as_deref().map(str::trim);
    let known = offered
        .agents
        .iter()
        .find(|known| stated.map_or(offered.agents.len() == 1, |name| known.eq_ignore_ascii_case(name)));
    let choices = || offered.agents.join(", ");
    let obstacle = match (stated, known) {
        (_, Some(_)) => None,
        // It may be a local model, which only the device can tell.
        (Some(_), None) if !offered.model_servers.is_empty() => None,
        _ if offered.agents.is_empty() => Some(Code::AgentUnavailable.because(format!(
            "{device:?} has no coding agent. The user must install Codex, Claude Code, OpenCode or Gemini CLI there, or run `longarm device agent add`."
        ))),
        (Some(name), None) => Some(Code::AgentUnavailable.because(format!("{device:?} has no agent {name:?}. Choose from: {}.", choices()))),
        (None, None) => Some(Code::InvalidArgument.because(format!("{device:?} has several agents. Pass agent as one of: {}.", choices()))),
    };
    let runtime = known.map(String::as_str).or(stated).unwrap_or_default().to_owned();
    *agent(&mut arguments) = Some(runtime.clone());
    plan.operation.arguments = Operation::new(&arguments).arguments;
    plan.obstacle = plan.obstacle.or(obstacle);
    Ok(plan.opening(NewPeer { kind: Kind::Agent, runtime, name, workflow_id }))
}

pub async fn send_peer(call: Call, arguments: AgentSendPeer) -> Result<Fields> {
    check_message(&arguments.message)?;
    let peer = peers::get(&call.gateway, call.account(), arguments.peer_id, Kind::Agent).await?;
    let plan = call.plan_on(peer.clone(), &arguments).await?;
    if call.task.ai_session_id.is_some() {
        // Another account's session is not_found, and no mismatch.
        call.session().await?;
    }
    let claim = binding::Claim {
        workspace_id: arguments.workspace_id,
        stated_session: call.task.ai_session_id,
        conversation: call.conversation(),
        workflow_id: arguments.workflow_id.as_deref(),
    };
    binding::check(&call.gateway, &peer, claim).await?;
    call.run(plan).await
}

fn check_message(message: &str) -> Result<()> {
    if message.trim().is_empty() {
        refuse!(InvalidArgument, "message is empty. Say what the agent should do.");
    }
    Ok(())
}

pub async fn close_peer(call: Call, arguments: AgentClosePeer) -> Result<Fields> {
    let peer = peers::get(&call.gateway, call.account(), arguments.peer_id, Kind::Agent).await?;
    call.run(call.plan_on(peer, &arguments).await?.closing()).await
}

pub async fn list_peers(call: Call, arguments: AgentListPeers) -> Result<Fields> {
    if let Some(peer) = arguments.peer_id {
        return transcript(&call, peer, arguments.cursor.as_deref()).await;
    }
    let before = budget::parse_cursor(arguments.cursor.as_deref())?;
    let mut answer = Fields::new();
    if arguments.workspace_id.is_some() && before.is_none() {
        // Only the device knows the conversations begun in a terminal. The stored peers are listed without it too.
        answer = call
            .ask(call.plan(&arguments).await?)
            .await
            .unwrap_or_else(|error| fields! { "resumable_unknown": error.message });
    }
    let filter = peers::Filter {
        kind: Some(Kind::Agent),
        workspace_id: arguments.workspace_id,
        before,
        ..Default::default()
    };
    let open = peers::list(&call.gateway.db, call.account(), filter, PAGE_ROWS).await?;
    let room = budget::PAGE.saturating_sub(budget::weight_of_json(&answer));
    answer.extend(page("peers", open.iter().map(|peer| (peer.id, peer.summary())).collect(), room));
    Ok(answer)
}

/// The latest turns, oldest first. The cursor leads to earlier ones.
async fn transcript(call: &Call, id: PeerId, cursor: Option<&str>) -> Result<Fields> {
    let peer = peers::get(&call.gateway, call.account(), id, Kind::Agent).await?;
    let mut tools = call.visible_tools();
    tools.retain(|tool| ![AgentCreatePeer::NAME, AgentClosePeer::NAME].contains(tool));
    let filter = history::Filter {
        tools,
        peer_id: Some(id),
        before: budget::parse_cursor(cursor)?,
        ..Default::default()
    };
    let (mut turns, mut weight) = (Vec::new(), 0);
    for task in history::list(&call.gateway.db, call.account(), filter, PAGE_ROWS).await? {
        if weight <= budget::PAGE {
            let turn = history::turn(&call.gateway, &task, TURN_WEIGHT).await?;
            weight += budget::weight_of_json(&turn);
            turns.push((task.id, turn));
        } else {
            turns.push((task.id, Fields::new()));
        }
    }
    let mut answer = peer.summary();
    answer.extend(page("turns", turns, budget::PAGE));
    answer["turns"].as_array_mut().into_iter().for_each(|turns| turns.reverse());
    Ok(answer)
}
