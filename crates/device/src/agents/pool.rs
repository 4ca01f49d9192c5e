//! The agent processes that are alive: at most one for a peer, and no more in all than the operator allows.

use std::{
    collections::HashMap,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use longarm_protocol::PeerId;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::live::Live;
use crate::daemon::Daemon;

const ROUND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Agents {
    slots: Mutex<HashMap<PeerId, Slot>>,
    returned: Notify,
    /// Held while the agents' own stores are looked into, which starts processes outside the slots.
    pub(super) looking: tokio::sync::Mutex<()>,
}

enum Slot {
    Idle {
        live: Box<Live>,
        since: Instant,
    },
    Leased,
    /// Its room is already someone else's.
    FallingAsleep,
}

/// The sole use of a peer. Its process, if it has one, goes back to the pool on drop.
pub struct Lease<'a> {
    pub live: Option<Box<Live>>,
    pool: &'a Agents,
    id: PeerId,
}

impl Agents {
    /// Waits until nobody else is using the peer.
    pub(super) async fn lease(&self, id: PeerId) -> Lease<'_> {
        loop {
            let returned = self.returned.notified();
            if let Some(lease) = self.take(id, Slot::Leased) {
                return lease;
            }
            returned.await;
        }
    }

    fn take(&self, id: PeerId, marker: Slot) -> Option<Lease<'_>> {
        let mut slots = self.slots.lock();
        if let Some(Slot::Leased | Slot::FallingAsleep) = slots.get(&id) {
            return None;
        }
        let live = match slots.insert(id, marker) {
            Some(Slot::Idle { live, .. }) => Some(live),
            _ => None,
        };
        Some(Lease { live, pool: self, id })
    }

    /// Puts the longest idle to sleep until the leased peers fit. Those that could not wake again go last.
    pub(super) async fn make_room(&self, limit: usize) {
        while let Some(id) = self.first_to_go(limit) {
            self.put_to_sleep(id).await;
        }
    }

    fn first_to_go(&self, limit: usize) -> Option<PeerId> {
        let slots = self.slots.lock();
        let taken = slots.values().filter(|slot| !matches!(slot, Slot::FallingAsleep)).count();
        let idle = idle(&slots).filter(|_| taken > limit);
        idle.min_by_key(|(_, live, since)| (!live.can_sleep(), *since)).map(|(id, ..)| id)
    }

    async fn put_to_sleep(&self, id: PeerId) {
        if let Some(mut lease) = self.take(id, Slot::FallingAsleep) {
            lease.sleep().await;
        }
    }

    /// For a folder that is about to go: an agent in it would keep a working folder that no longer exists.
    pub async fn sleep_within(&self, folder: &Path) {
        let inside: Vec<_> = idle(&self.slots.lock())
            .filter(|(_, live, _)| live.peer.workspace.starts_with(folder))
            .map(|(id, ..)| id)
            .collect();
        join_all(inside.into_iter().map(|id| self.put_to_sleep(id))).await;
    }

    /// Kills the idle agents, so that their sandboxes are cleaned up before the daemon exits.
    pub fn shut_down(&self) {
        self.slots.lock().retain(|_, slot| !matches!(slot, Slot::Idle { .. }));
    }
}

fn idle(slots: &HashMap<PeerId, Slot>) -> impl Iterator<Item = (PeerId, &Live, Instant)> {
    slots.iter().filter_map(|(id, slot)| match slot {
        Slot::Idle { live, since } => Some((*id, &**live, *since)),
        _ => None,
    })
}

impl Lease<'_> {
    pub async fn sleep(&mut self) {
        if let Some(live) = self.live.take() {
            live.conversation.close().await;
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        match self.live.take() {
            Some(live) => self.pool.slots.lock().insert(self.id, Slot::Idle { live, since: Instant::now() }),
            None => self.pool.slots.lock().remove(&self.id),
        };
        self.pool.returned.notify_waiters();
    }
}

/// Ends the agents that have been idle too long, and those that the rules no longer allow: an idle agent can
/// still have commands running.
pub async fn tend(daemon: &Arc<Daemon>) {
    loop {
        tokio::time::sleep(ROUND).await;
        let (rules, patience) =
            (daemon.policy.rules(), Duration::from_secs(daemon.limits().agent_idle_seconds));
        let due: Vec<_> = idle(&daemon.agents.slots.lock())
            .filter(|(_, live, since)| {
                !live.hold.is_allowed(&rules) || live.can_sleep() && since.elapsed() >= patience
            })
            .map(|(id, ..)| id)
            .collect();
        for id in due {
            let daemon = daemon.clone();
            tokio::spawn(async move { daemon.agents.put_to_sleep(id).await });
        }
    }
}
