//! A peer with a process.

use longarm_agents::{Conversation, Opening};
use longarm_protocol::{Access, Result};

use super::{
    Agents, Peer,
    host::{Host, Restrictions},
    resume,
};
use crate::job::Job;

pub struct Live {
    pub peer: Peer,
    pub conversation: Conversation,
    pub restrictions: Restrictions,
}

impl Live {
    /// The caller holds the peer's lease.
    pub async fn start(agents: &Agents, job: &Job, peer: Peer, is_new: bool) -> Result<Box<Self>> {
        let (device, workspace) = (&job.device, job.workspace_at(&peer.workspace, Access::Ask)?);
        let agent = agents.find(&peer.agent)?;
        let show = |phase: String| job.show_phase(phase);
        show(format!("Starting {}", agent.name));
        agents.pool.make_room(device.limits().live_agents).await;

        let (mut runtime, mut restrictions) =
            Host::of(device).start(&agent, workspace, peer.read_only, show).await?;
        let (cwd, reopen) = (peer.workspace.as_path(), peer.conversation.as_deref());
        if let Some(conversation) = reopen.filter(|_| is_new) {
            resume::check_folder(&mut runtime, cwd, conversation).await?;
        }
        let opening = Opening { cwd, stance: restrictions.stance, model: peer.model.as_deref(), reopen };
        let conversation = runtime.open(opening).await?;
        restrictions.note_ready().await;
        Ok(Box::new(Self { peer, conversation, restrictions }))
    }

    pub async fn end(self: Box<Self>) {
        self.conversation.close().await;
        self.restrictions.end().await;
    }

    /// Whether ending the process loses nothing.
    pub fn can_sleep(&self) -> bool {
        self.peer.conversation.is_none() || self.conversation.can_be_reopened()
    }

    /// Whether it can take `job`'s turn as it is. A raised level is not worth a lost conversation.
    pub fn is_fit_for(&mut self, job: &Job) -> Result<bool> {
        let access = job.workspace_at(&self.peer.workspace, Access::Ask)?.access;
        Ok(self.restrictions.is_allowed(&job.device.policy.rules())
            && (access == self.restrictions.workspace.access || !self.can_sleep())
            && self.conversation.is_ready())
    }
}
