//! When a turn that nobody attends goes on, after its agent has met a usage limit.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_protocol::{Code, Error};

/// Longer than a weekly limit lasts.
const PATIENCE: TimeDelta = TimeDelta::days(8);

/// An agent that names no time may be out of credit, which no wait mends.
const PATIENCE_WITHOUT_A_TIME: TimeDelta = TimeDelta::days(1);

const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(30);

pub struct Limits {
    since: DateTime<Utc>,
    /// The least that is waited, in case the time that the agent names has passed.
    pause: TimeDelta,
}

impl Limits {
    pub fn new() -> Self {
        Self { since: Utc::now(), pause: TimeDelta::seconds(1) }
    }

    /// `None` if `error` is not worth waiting for.
    pub fn next_try(&mut self, error: &Error) -> Option<DateTime<Utc>> {
        let (time, patience) = match error.resets_at {
            Some(time) => (time.max(Utc::now() + self.pause), PATIENCE),
            None => (Utc::now() + LONGEST_PAUSE, PATIENCE_WITHOUT_A_TIME),
        };
        self.pause = (self.pause * 4).min(LONGEST_PAUSE);
        (error.code == Code::AgentLimit && time - self.since < patience).then_some(time)
    }
}

/// The agent may have stopped before it stored the message, so that is repeated.
pub fn go_on(message: &str) -> String {
    format!(
        "A usage limit stopped you, and is lifted now. Go on with this, and do not repeat what is done:\n\n{message}"
    )
}
