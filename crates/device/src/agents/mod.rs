//! Peers whose runtime is a coding agent.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longarm_agents::{Agent, Conversation, Event, Opening, Prompt, Runtime, Stance};
use longarm_protocol::{
    Access, Code, Fact, PeerId, Result, fields,
    tools::{AgentClosePeer, AgentCreatePeer, AgentSend, AgentSendPeer},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    Options,
    journal::Change,
    policy::Rules,
    tasks::{Ask, Job},
};

const PEERS: &str = "agent peers";
const START_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Agents {
    idle: Mutex<HashMap<PeerId, Conversation>>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    agent: String,
    conversation: String,
}

pub fn available(rules: &Rules, options: &Options) -> Vec<Agent> {
    let added = &rules.config.agents;
    let found = if options.no_discovery { Vec::new() } else { Agent::discover() };
    let custom =
        added.iter().filter_map(|(name, command)| Some(Agent::custom(name, command.first()?, &command[1..])));
    custom.chain(found.into_iter().filter(|agent| !added.contains_key(&agent.name))).collect()
}

pub async fn create_peer(job: Arc<Job>, arguments: AgentCreatePeer) -> Result<()> {
    create(&job, arguments.agent.unwrap_or_default()).await
}

pub async fn send(job: Arc<Job>, arguments: AgentSend) -> Result<()> {
    create(&job, arguments.agent.unwrap_or_default()).await?;
    turn(&job, &arguments.message).await
}

pub async fn send_peer(job: Arc<Job>, arguments: AgentSendPeer) -> Result<()> {
    turn(&job, &arguments.message).await
}

pub async fn close_peer(job: Arc<Job>, _: AgentClosePeer) -> Result<()> {
    let id = job.peer_id()?;
    job.daemon.journal.write(vec![Change::delete(PEERS, id)]).await;
    let live = job.daemon.agents.idle.lock().remove(&id);
    if let Some(conversation) = live {
        conversation.close().await;
    }
    job.fact(Fact::PeerClosed { id });
    Ok(())
}

async fn create(job: &Job, agent: String) -> Result<()> {
    let (id, conversation) = (job.peer_id()?, job.unless_stopped(open(job, &agent, None)).await?);
    let record = Record { agent: agent.clone(), conversation: conversation.id().to_owned() };
    job.daemon.journal.write(vec![Change::put(PEERS, id, &record)]).await;
    job.daemon.agents.idle.lock().insert(id, conversation);
    job.fact(Fact::PeerOpened { id, agent, workspace_id: None });
    Ok(())
}

async fn open(job: &Job, name: &str, reopen: Option<&str>) -> Result<Conversation> {
    let (daemon, folder) = (&job.daemon, job.workspace(Access::Ask)?.open()?);
    let agent =
        available(&daemon.policy.rules(), &daemon.options).into_iter().find(|agent| agent.name == name);
    let agent = agent.ok_or_else(|| {
        Code::AgentUnavailable.because(format!("There is no agent {name:?}. Choose from list_devices."))
    })?;
    let (cwd, stance) = (folder.path(), Stance::Asking);
    let launch = agent
        .launch(cwd, stance, &daemon.home.device("agents"), |phase| job.set(fields! { "phase": phase }))
        .await?;
    Runtime::start(&agent, &launch, START_PATIENCE)
        .await?
        .open(Opening { cwd, stance, model: None, reopen })
        .await
}

async fn turn(job: &Job, message: &str) -> Result<()> {
    let (id, _) = (job.peer_id()?, job.workspace(Access::Ask)?);
    let mut live = job.daemon.agents.idle.lock().remove(&id);
    let mut conversation = match live.take_if(Conversation::is_ready) {
        Some(conversation) => conversation,
        None => {
            let lost = || {
                Code::PeerLost
                    .because("The computer has no record of this peer. Start another with agent_create_peer.")
            };
            let record: Record = job.daemon.journal.get(PEERS, id).await?.ok_or_else(lost)?;
            Box::pin(job.unless_stopped(open(job, &record.agent, Some(&record.conversation)))).await?
        }
    };
    let mut turn = conversation.send(&Prompt { message, ..Prompt::default() })?;
    let outcome = loop {
        match job.unless_stopped(turn.next()).await {
            Ok(Event::Text(text)) => job.say(&text).await,
            Ok(Event::Permission(permission)) => {
                let title = permission.call.title.clone();
                let allowed =
                    job.approve(Ask { summary: title.clone(), detail: title, always: None }).await.is_ok();
                turn.answer(permission, allowed);
            }
            Ok(Event::End(_)) => break Ok(()),
            Ok(_) => {}
            Err(error) => {
                turn.cancel().await;
                break Err(error);
            }
        }
    };
    job.daemon.agents.idle.lock().insert(id, conversation);
    outcome
}
