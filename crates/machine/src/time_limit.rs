//! Time limits that leave out the time in which this process was stopped.
//!
//! After a stop, a plain timer fires before the answers that came meanwhile have been read. And a child with much
//! to say has only been waiting for us to empty its pipe.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// The most that one stop takes from a limit.
const STEP: Duration = Duration::from_secs(1);

/// A step that ends this much too late may have ended in a stop.
const LATE: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub struct TimedOut;

/// Drops `work` if it takes longer than `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, TimedOut> {
    tokio::select! {
        biased;
        outcome = work => Ok(outcome),
        () = use_up(limit) => Err(TimedOut),
    }
}

async fn use_up(limit: Duration) {
    // The fraction comes first, so that whatever follows a stop is a whole step.
    let mut ended_late = step(Duration::new(0, limit.subsec_nanos())).await;
    for _ in 0..limit.as_secs() {
        ended_late = step(STEP).await;
    }
    if ended_late {
        sleep(STEP).await;
    }
}

/// Returns whether it ended late.
async fn step(length: Duration) -> bool {
    let start = Instant::now();
    if !length.is_zero() {
        sleep(length).await;
    }
    start.elapsed() > length + LATE
}
