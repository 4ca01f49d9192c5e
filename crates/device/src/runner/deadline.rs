//! Whether a task may still start. The time that it waits behind other tasks does not count against it.

use std::time::{Duration, Instant};

use longarm_protocol::{
    frames::{FromDevice, GATEWAY_PATIENCE_SECONDS, Millis, Order},
    wire::Lane,
};
use tokio::time::sleep;

use crate::{journal::Journal, session::Session};

/// An order older than this may have lain in a dead socket or a queue, so the gateway is asked before it starts.
const FRESH: Millis = 500;

/// How long the gateway's word on that holds. An older answer may have lain in the socket during sleep.
const CONFIRMED: Millis = 3_000;

/// The least and the most time between two postponements. A wait shorter than the least costs nothing.
const SHORTEST_STEP: Millis = 100;
const LONGEST_STEP: Millis = 60_000;

/// How far the postponements that were under way when a link ended can still move a deadline.
const UNDER_WAY: Millis = LONGEST_STEP + 1_000 * GATEWAY_PATIENCE_SECONDS as Millis;

pub struct Deadline<'a> {
    order: &'a Order,
    session: &'a Session,
    waited: Millis,
}

impl<'a> Deadline<'a> {
    pub fn of(order: &'a Order, session: &'a Session) -> Self {
        Self { order, session, waited: 0 }
    }

    pub fn expires_at(&self) -> Millis {
        self.order.expires_at.saturating_add(self.waited)
    }

    /// The latest deadline with which a gateway could deliver the task again. The journal keeps its id until then.
    pub fn keep_until(&self) -> Millis {
        self.expires_at().saturating_add(if self.order.backlog { UNDER_WAY } else { 0 })
    }

    /// Waits for `turn`, and makes sure that the task is still wanted. `None` if it must not start.
    pub async fn wait_for<T>(&mut self, turn: impl Future<Output = T>, journal: &Journal) -> Option<T> {
        // This clock stops while the computer sleeps, which is no waiting on a live link.
        let since = Instant::now();
        let turn = tokio::select! {
            biased;
            turn = turn => Some(turn),
            () = self.postpone_while_it_can_start(since, journal) => None,
        };
        self.count_from(since);
        let turn = turn?;
        self.confirm().await.then_some(turn)
    }

    fn count_from(&mut self, since: Instant) {
        self.waited = since.elapsed().as_millis() as Millis;
    }

    async fn postpone_while_it_can_start(&mut self, since: Instant, journal: &Journal) {
        let remaining = self.order.expires_at.saturating_sub(self.session.gateway_time());
        let pause = |millis: Millis| sleep(Duration::from_millis(millis as u64));
        pause(SHORTEST_STEP).await;
        // A second copy of an order must not wait until the journal has forgotten the first.
        if journal.has_claimed(self.order.id).await {
            return;
        }
        loop {
            self.count_from(since);
            if self.has_passed().await {
                return;
            }
            pause((remaining / 4).clamp(SHORTEST_STEP, LONGEST_STEP)).await;
            self.count_from(since);
            let postpone = FromDevice::Postpone { task_id: self.order.id, expires_at: self.expires_at() };
            self.session.outbox.push(Lane::Quick, &postpone);
        }
    }

    /// Our reading of the gateway's clock errs on the late side, so the gateway has the last word.
    async fn has_passed(&self) -> bool {
        self.session.gateway_time() > self.expires_at()
            && self.session.ping(None).await.is_ok_and(|now| now > self.expires_at())
    }

    async fn confirm(&self) -> bool {
        let mut trusted_until = self.order.sent_at + FRESH;
        while self.session.gateway_time() > trusted_until.min(self.expires_at()) {
            match self.session.ping(Some(self.order.id)).await {
                Ok(now) if now <= self.expires_at() => trusted_until = now + CONFIRMED,
                _ => return false,
            }
        }
        true
    }
}
