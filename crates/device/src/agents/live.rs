//! A peer with a process.

use longarm_agents::{Conversation, Opening};
use longarm_protocol::{Access, Result, fields};

use super::{
    Peer,
    host::{Hold, Host},
    resume,
};
use crate::tasks::Job;

pub struct Live {
    pub peer: Peer,
    pub conversation: Conversation,
    pub hold: Hold,
}

impl Live {
    /// The caller holds the peer's lease.
    pub async fn start(job: &Job, peer: Peer, is_new: bool) -> Result<Box<Self>> {
        let (daemon, workspace) = (&job.daemon, job.workspace_at(&peer.workspace, Access::Ask)?);
        let agent = super::find(daemon, &peer.agent)?;
        let show = |phase: String| job.set(fields! { "phase": phase });
        show(format!("Starting {}", agent.name));
        daemon.agents.make_room(daemon.limits().live_agents).await;

        let (mut runtime, hold) = Host::of(daemon).start(&agent, workspace, peer.read_only, show).await?;
        let (cwd, reopen) = (peer.workspace.as_path(), peer.conversation.as_deref());
        if let Some(conversation) = reopen.filter(|_| is_new) {
            resume::check_folder(&mut runtime, cwd, conversation).await?;
        }
        let opening = Opening { cwd, stance: hold.stance, model: peer.model.as_deref(), reopen };
        let conversation = runtime.open(opening).await?;

        Ok(Box::new(Self { peer, conversation, hold }))
    }

    /// Whether ending the process loses nothing.
    pub fn can_sleep(&self) -> bool {
        self.peer.conversation.is_none() || self.conversation.can_be_reopened()
    }

    /// Whether it can take `job`'s turn as it is. A raised level is not worth a lost conversation.
    pub fn is_fit_for(&mut self, job: &Job) -> Result<bool> {
        let access = job.workspace_at(&self.peer.workspace, Access::Ask)?.access;
        Ok(self.hold.is_allowed(&job.daemon.policy.rules())
            && (access == self.hold.workspace.access || !self.can_sleep())
            && self.conversation.is_ready())
    }
}
