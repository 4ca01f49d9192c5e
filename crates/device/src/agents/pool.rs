//! The agent processes that are alive: at most one for a peer, and no more in all than the operator allows.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use longarm_protocol::PeerId;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::live::Live;

#[derive(Default)]
pub struct Pool {
    slots: Mutex<HashMap<PeerId, Slot>>,
    returned: Notify,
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
    pool: &'a Pool,
    id: PeerId,
}

impl Pool {
    /// Waits until nobody else is using the peer.
    pub async fn lease(&self, id: PeerId) -> Lease<'_> {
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
    pub async fn make_room(&self, limit: usize) {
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

    pub async fn put_to_sleep(&self, id: PeerId) {
        if let Some(mut lease) = self.take(id, Slot::FallingAsleep) {
            lease.sleep().await;
        }
    }

    /// The idle peers that pass `test`, which is also told how long each has been idle.
    pub fn idle_where(&self, test: impl Fn(&Live, Duration) -> bool) -> Vec<PeerId> {
        idle(&self.slots.lock())
            .filter(|(_, live, since)| test(live, since.elapsed()))
            .map(|(id, ..)| id)
            .collect()
    }

    pub fn kill_idle(&self) {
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
            live.end().await;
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
