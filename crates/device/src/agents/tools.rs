//! The tasks behind the agent tools.

use std::sync::Arc;

use longarm_agents::Prompt;
use longarm_machine::attachments::Attachments;
use longarm_protocol::{
    Access, Fact, Result,
    tools::{AgentClosePeer, AgentCreatePeer, AgentSend, AgentSendPeer},
};

use super::{PEERS, Peer, model_peer, resume, turn};
use crate::{blocking::blocking, journal::Change, tasks::Job};

pub async fn create_peer(job: Arc<Job>, arguments: AgentCreatePeer) -> Result<()> {
    let AgentCreatePeer { agent, model, read_only, resume, .. } = arguments;
    let (id, agent, workspace) =
        (job.peer_id()?, agent.unwrap_or_default(), job.workspace(Access::Ask)?.path);
    let peer = Peer { agent: agent.clone(), workspace, model, read_only, conversation: resume };
    if peer.conversation.is_some() {
        resume::open(&job, id, peer).await?;
    } else {
        super::open(&job, id, peer).await?;
    }
    job.fact(Fact::PeerOpened { id, agent, workspace_id: None });
    Ok(())
}

pub async fn send(job: Arc<Job>, arguments: AgentSend) -> Result<()> {
    let AgentSend { workspace_id, message, agent, model, read_only, workflow_id } = arguments;
    let creation =
        AgentCreatePeer { workspace_id, agent, name: None, model, read_only, resume: None, workflow_id };
    create_peer(job.clone(), creation).await?;
    turn(&job, job.peer_id()?, &Prompt { message: &message, ..Prompt::default() }, None).await
}

pub async fn send_peer(job: Arc<Job>, arguments: AgentSendPeer) -> Result<()> {
    let AgentSendPeer { message, files, images, .. } = arguments;
    let attached = if files.is_empty() && images.is_empty() {
        Attachments::default()
    } else {
        read_attachments(&job, files, images).await?
    };
    turn(
        &job,
        job.peer_id()?,
        &Prompt { message: &message, files: &attached.files, images: &attached.images },
        None,
    )
    .await
}

async fn read_attachments(job: &Job, files: Vec<String>, images: Vec<String>) -> Result<Attachments> {
    let (workspace, rules) = (job.workspace(Access::Ask)?, job.daemon.policy.rules());
    let read = move || Attachments::read(Some(&workspace.open()?), &rules.folders(), &files, &images);
    blocking(read).await
}

pub async fn close_peer(job: Arc<Job>, _: AgentClosePeer) -> Result<()> {
    let id = job.peer_id()?;
    let mut lease = super::lease(&job, id).await?;
    model_peer::close(&job, id).await?;
    job.daemon.journal.write(vec![Change::delete(PEERS, id)]).await;
    lease.sleep().await;
    job.fact(Fact::PeerClosed { id });
    Ok(())
}
