//! Lines in which tasks wait for those before them.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use longarm_protocol::{PeerId, frames::Order};
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

/// How long one task of a backlog runs before the next starts beside it. Short ones thus keep their order.
const HEAD_START: Duration = Duration::from_millis(250);

/// For each line, a token that is cancelled when its last task leaves.
#[derive(Default)]
struct Tails {
    /// A peer's turns run one at a time.
    peers: HashMap<PeerId, CancellationToken>,
    /// The tasks that queued up while the device was away start one by one, and before any newer task.
    backlog: Option<CancellationToken>,
}

#[derive(Default)]
pub struct Lanes(Arc<Mutex<Tails>>);

#[derive(Default)]
struct Spot {
    ahead: Option<CancellationToken>,
    held: Option<DropGuard>,
}

impl Spot {
    /// Takes the last place, given a way to swap the line's tail.
    fn last(swap_tail: impl FnOnce(CancellationToken) -> Option<CancellationToken>) -> Self {
        let own = CancellationToken::new();
        Self { ahead: swap_tail(own.clone()), held: Some(own.drop_guard()) }
    }

    async fn reached(&self) {
        if let Some(ahead) = &self.ahead {
            ahead.cancelled().await;
        }
    }

    /// A task that ends early still keeps those behind it from passing those ahead.
    async fn leave(&mut self) {
        self.reached().await;
        self.held = None;
    }
}

pub struct Place {
    tails: Arc<Mutex<Tails>>,
    peer: Option<PeerId>,
    in_backlog: Spot,
    among_turns: Spot,
}

impl Lanes {
    pub fn join(&self, order: &Order) -> Place {
        let (tails, peer) = (&mut *self.0.lock(), order.operation.peer_id);
        tails.backlog.take_if(|tail| tail.is_cancelled());
        let in_backlog = match order.backlog {
            true => Spot::last(|own| tails.backlog.replace(own)),
            false => Spot { ahead: tails.backlog.clone(), held: None },
        };
        let among_turns =
            peer.map_or_else(Spot::default, |peer| Spot::last(|own| tails.peers.insert(peer, own)));
        Place { tails: self.0.clone(), peer, in_backlog, among_turns }
    }
}

impl Place {
    /// Waits until the task may start. Safe to drop unfinished.
    pub async fn reached(&mut self) {
        self.in_backlog.reached().await;
        if self.peer.is_some() {
            // A turn may wait long for its peer, and holds up no other work meanwhile.
            self.in_backlog.leave().await;
            self.among_turns.reached().await;
        }
    }

    /// While the task runs, lets the backlog move on after its head start.
    pub async fn give_way(&mut self) -> Infallible {
        if self.in_backlog.held.is_some() {
            tokio::time::sleep(HEAD_START).await;
            self.in_backlog.leave().await;
        }
        std::future::pending().await
    }

    pub async fn leave(mut self) {
        self.in_backlog.leave().await;
        self.among_turns.leave().await;
        let peers = &mut self.tails.lock().peers;
        if let Some(peer) =
            self.peer.filter(|peer| peers.get(peer).is_some_and(CancellationToken::is_cancelled))
        {
            peers.remove(&peer);
        }
    }
}
