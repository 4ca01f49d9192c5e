//! Work on a timer. Every step is safe to run on many replicas at once.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use longarm_calls::view;
use longarm_protocol::Result;
use tokio::time::{MissedTickBehavior, interval};

use crate::{notify, state::Gateway};

/// A step that takes longer is stuck on a silent connection.
const STEP_LIMIT: Duration = Duration::from_secs(30);

pub async fn run(gateway: Gateway) {
    tokio::join!(
        every(Duration::from_millis(250), || gateway.calls.start_due()),
        every(Duration::from_secs(2), || gateway.ledger.mend()),
        every(Duration::from_secs(5), || gateway.calls.audit().settle()),
        gateway.ledger.tasks.keep_words_indexed(view::summary_of),
        every(Duration::from_secs(600), || tidy(&gateway))
    );
}

async fn every<F: Future<Output = Result<()>>>(period: Duration, step: impl Fn() -> F) {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        // The failure is already logged, and the next tick tries again.
        let _ = tokio::time::timeout(period.max(STEP_LIMIT), step()).await;
    }
}

async fn tidy(gateway: &Gateway) -> Result<()> {
    let (limits, ago) = (&gateway.settings.limits, |days: u16| Utc::now() - TimeDelta::days(days.into()));
    gateway.calls.forget_idle();
    gateway.ledger.delete_before(ago(limits.keep_tasks_days)).await?;
    gateway.calls.audit().delete_before(ago(limits.keep_audit_days)).await?;
    notify::delete_stale(&gateway.db).await?;
    longarm_identity::delete_expired(&gateway.db).await
}
