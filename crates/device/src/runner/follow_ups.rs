//! Makes a task of whatever a peer does between turns.

use std::sync::Arc;

use longarm_protocol::{
    PeerId, Status, TaskId,
    frames::{Operation, Order},
    tools::AgentFollowUp,
};

use super::{Accepted, Runner};
use crate::{
    dispatch,
    lines::{Line, Precedence},
};

impl Runner {
    pub async fn follow_agents(self: &Arc<Self>) {
        loop {
            let (peer, workspace) = self.services.agents.next_follow_up().await;
            let (runner, task) = (self.clone(), self.follow_up(peer, workspace.display().to_string()));
            tokio::spawn(async move {
                let agents = &runner.services.agents;
                // A turn that was ahead of it may have taken the work in.
                task.place.reached().await;
                let has_failed = agents.still_needs_follow_up(peer)
                    && runner.run(task, None, 0, || false).await != Some(Status::Completed);
                agents.end_follow_up(peer, has_failed).await;
            });
        }
    }

    /// No gateway delivers it, so it has no times. It takes no agent slot, since its agent is at work already.
    fn follow_up(&self, peer: PeerId, workspace: String) -> Accepted {
        let (id, device_id) = (TaskId::generate(), self.services.device.id);
        let operation = Operation {
            workspace: Some(workspace),
            peer_id: Some(peer),
            ..Operation::new(&AgentFollowUp {})
        };
        Accepted {
            work: dispatch::task(&operation),
            place: self.lines.join(Line::Input(id), Precedence::Usual, false, Some(peer)),
            order: Order { id, device_id, operation, sent_at: 0, expires_at: 0, backlog: false },
        }
    }
}
