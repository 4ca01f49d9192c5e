//! The agent processes that are alive: at most one for a peer, and no more in all than the operator allows.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::Arc,
    task::Wake,
    time::{Duration, Instant},
};

use longarm_protocol::PeerId;
use parking_lot::Mutex;
use tokio::sync::{
    Notify,
    mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
};

use super::live::Live;

pub struct Pool {
    slots: Mutex<HashMap<PeerId, Slot>>,
    returned: Notify,
    /// The idle peers that may have said something.
    speakers: (UnboundedSender<PeerId>, tokio::sync::Mutex<UnboundedReceiver<PeerId>>),
}

/// Woken by a peer's pipe.
struct Speaker(PeerId, UnboundedSender<PeerId>);

impl Wake for Speaker {
    fn wake(self: Arc<Self>) {
        let _ = self.1.send(self.0);
    }
}

impl Default for Pool {
    fn default() -> Self {
        let (sender, receiver) = unbounded_channel();
        Self { slots: Mutex::default(), returned: Notify::new(), speakers: (sender, receiver.into()) }
    }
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

    /// Puts the longest idle to sleep until the leased peers fit. Those that could not wake again go last, and
    /// those at work stay.
    pub async fn make_room(&self, limit: usize) {
        while let Some(id) = self.first_to_go(limit) {
            self.put_to_sleep(id).await;
        }
    }

    fn first_to_go(&self, limit: usize) -> Option<PeerId> {
        let slots = self.slots.lock();
        let taken = slots.values().filter(|slot| !matches!(slot, Slot::FallingAsleep)).count();
        let idle = idle(&slots).filter(|(_, live, since)| taken > limit && !live.is_at_work(since.elapsed()));
        idle.min_by_key(|(_, live, since)| (!live.can_sleep(), *since)).map(|(id, ..)| id)
    }

    pub async fn put_to_sleep(&self, id: PeerId) {
        if let Some(mut lease) = self.take(id, Slot::FallingAsleep) {
            lease.sleep().await;
        }
    }

    /// Lets a terminal open the peer's conversation.
    pub async fn release(&self, id: PeerId) {
        if let Some(mut lease) = self.take(id, Slot::Leased)
            && let Some(live) = &mut lease.live
            && live.conversation.is_ready()
            && live.is_in_the_way()
            && live.conversation.release().await.is_err()
        {
            lease.sleep().await;
        }
    }

    pub async fn next_to_speak(&self) -> PeerId {
        self.speakers.1.lock().await.recv().await.expect("the pool holds a sender")
    }

    pub fn look_at(&self, id: PeerId) {
        let _ = self.speakers.0.send(id);
    }

    /// Reads what an idle peer has said. If that is no work, [`Self::next_to_speak`] tells when it says more.
    pub fn workspace_if_gone_on(&self, id: PeerId) -> Option<PathBuf> {
        let mut slots = self.slots.lock();
        let Slot::Idle { live, .. } = slots.get_mut(&id)? else { return None };
        let waker = Arc::new(Speaker(id, self.speakers.0.clone())).into();
        live.conversation.has_gone_on(&waker).then(|| live.peer.workspace.clone())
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
        self.pool.look_at(self.id);
    }
}
