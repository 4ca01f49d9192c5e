//! Lines in which tasks wait for the one before them.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use longarm_protocol::PeerId;
use parking_lot::Mutex;
use tokio::sync::oneshot;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    /// A peer's turns run one at a time.
    Peer(PeerId),
    /// Other tasks that queued up while the device was away. Each gets a head start, so that short ones keep their order.
    Backlog,
}

/// For each lane, a receiver that wakes when its last task leaves.
type Tails = Mutex<HashMap<Lane, oneshot::Receiver<Infallible>>>;

#[derive(Default)]
pub struct Lanes(Arc<Tails>);

pub struct Place {
    tails: Arc<Tails>,
    lane: Option<Lane>,
    ahead: Option<oneshot::Receiver<Infallible>>,
    held: Option<oneshot::Sender<Infallible>>,
}

impl Lanes {
    /// The last place in `lane`. With no lane, a place that waits for nothing.
    pub fn join(&self, lane: Option<Lane>) -> Place {
        let (held, tail) = oneshot::channel();
        Place {
            ahead: lane.and_then(|lane| self.0.lock().insert(lane, tail)),
            held: Some(held),
            tails: self.0.clone(),
            lane,
        }
    }
}

impl Place {
    /// Waits until every task ahead has left. Safe to drop unfinished.
    pub async fn reached(&mut self) {
        if let Some(ahead) = &mut self.ahead {
            let _ = ahead.await;
            self.ahead = None;
        }
    }

    /// In the backlog, lets the next task start after `head_start`.
    pub async fn give_way_after(&mut self, head_start: Duration) -> Infallible {
        if self.lane == Some(Lane::Backlog) {
            tokio::time::sleep(head_start).await;
            self.held = None;
        }
        std::future::pending().await
    }

    /// A task that ends early still keeps those behind it from passing those ahead.
    pub async fn leave(mut self) {
        self.reached().await;
        self.held = None;
        let mut tails = self.tails.lock();
        if let Some(lane) = self.lane
            && tails
                .get_mut(&lane)
                .is_some_and(|tail| tail.try_recv() == Err(oneshot::error::TryRecvError::Closed))
        {
            tails.remove(&lane);
        }
    }
}
