//! Notices a peer that goes on between turns, as when a command that it left running has ended.

use std::{collections::hash_map::Entry, path::PathBuf};

use longarm_protocol::PeerId;

use super::Agents;

impl Agents {
    /// Gives such a peer and its workspace, and not again before [`Self::end_follow_up`].
    pub async fn next_follow_up(&self) -> (PeerId, PathBuf) {
        loop {
            let id = self.pool.next_to_speak().await;
            if let Some(workspace) = self.pool.workspace_if_gone_on(id)
                && let Entry::Vacant(entry) = self.follow_ups.lock().entry(id)
            {
                entry.insert(Default::default());
                return (id, workspace);
            }
        }
    }

    pub fn still_needs_follow_up(&self, id: PeerId) -> bool {
        let is_superseded =
            self.follow_ups.lock().get(&id).is_none_or(|superseded| superseded.is_cancelled());
        !is_superseded && self.pool.workspace_if_gone_on(id).is_some()
    }

    /// A task for the peer has arrived. It takes over whatever the agent is doing by itself, and does not wait for that.
    pub fn make_way(&self, id: PeerId) {
        self.follow_ups.lock().get(&id).inspect(|superseded| superseded.cancel());
    }

    /// Work that could not be followed must not go on.
    pub async fn end_follow_up(&self, id: PeerId, has_failed: bool) {
        if has_failed && self.pool.workspace_if_gone_on(id).is_some() {
            self.pool.put_to_sleep(id).await;
        }
        self.follow_ups.lock().remove(&id);
        self.pool.look_at(id);
    }
}
