//! Time as the link needs it. The two computers' clocks never have to agree.

use std::time::{Duration, Instant, SystemTime};

use longarm_protocol::frames::Millis;

#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    /// Errs on the long side: the steady clock may stop during sleep, and the wall clock may be set back.
    pub fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

/// The gateway's clock, as read in answer to a request of ours.
#[derive(Clone, Copy)]
pub struct Reading {
    pub asked: Moment,
    pub answer: Millis,
}

impl Reading {
    /// The latest that it can be on the gateway now.
    pub fn now(self) -> Millis {
        self.answer.saturating_add(self.asked.elapsed().as_millis() as Millis)
    }
}
