//! The tools that start coding agents, talk to them and close them.

use longarm_agents::Prompt;
use longarm_machine::attachments::Attachments;
use longarm_protocol::{
    Fact, Result,
    tools::{AgentClosePeer, AgentCreatePeer, AgentListPeers, AgentSend, AgentSendPeer, Resumables, Tool},
};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::{
    agents::{Destination, Peer},
    blocking::blocking,
    confined::open_local_ports_for_agent,
};

impl RunTask for AgentCreatePeer {
    const IS_CHECKPOINTED: bool = false;

    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (Self { agent, model, read_only, resume, .. }, workspace) =
            (self, task.workspace()?.path.clone());
        create(
            &task,
            Peer { agent: agent.unwrap_or_default(), workspace, model, read_only, conversation: resume },
        )
        .await
    }
}

impl RunTask for AgentSend {
    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (Self { message, agent, model, read_only, local_ports, .. }, workspace) =
            (self, task.workspace()?.path.clone());
        open_local_ports_for_agent(task.job, task.workspace()?, &local_ports, &message).await?;
        create(
            &task,
            Peer { agent: agent.unwrap_or_default(), workspace, model, read_only, conversation: None },
        )
        .await?;
        let prompt = Prompt { message: &message, ..Prompt::default() };
        task.services
            .agents
            .turn(task.job, task.job.peer_id()?, &prompt, Destination::Result(&task.output))
            .await
    }
}

async fn create(task: &Task<'_, impl Tool>, peer: Peer) -> Result<()> {
    let (job, agents) = (task.job, &task.services.agents);
    let (id, agent) = (job.peer_id()?, peer.agent.clone());
    match peer.conversation {
        Some(_) => agents.resume(job, id, peer).await?,
        None => agents.open(job, id, peer).await?,
    }
    job.fact(Fact::PeerOpened { id, agent, workspace_id: None });
    Ok(())
}

impl RunTask for AgentSendPeer {
    const NEEDS_AGENT_SLOT: bool = true;

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self { message, files, images, local_ports, .. } = self;
        open_local_ports_for_agent(task.job, task.workspace()?, &local_ports, &message).await?;
        let attached = if files.is_empty() && images.is_empty() {
            Attachments::default()
        } else {
            let (workspace, rules) = (task.workspace()?.clone(), task.job.device.policy.rules());
            blocking(move || Attachments::read(Some(&workspace.open()?), &rules.folders(), &files, &images))
                .await?
        };
        let message = task.job.with_notices(message);
        let prompt = Prompt { message: &message, files: &attached.files, images: &attached.images };
        task.services
            .agents
            .turn(task.job, task.job.peer_id()?, &prompt, Destination::Result(&task.output))
            .await
    }
}

impl AnswerQuery for AgentListPeers {
    async fn answer(self, query: &mut Query<'_>) -> Result<Resumables> {
        query.services.agents.resumable(query.workspace()?).await
    }
}

impl RunTask for AgentClosePeer {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let id = task.job.peer_id()?;
        task.services.agents.close(task.job, id).await?;
        task.job.fact(Fact::PeerClosed { id });
        Ok(())
    }
}
