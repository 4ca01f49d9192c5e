//! Work on a timer. Every step is safe to run on many replicas at once.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use longarm_protocol::Result;
use tokio::time::{MissedTickBehavior, interval};

use crate::{Gateway, accounts, audit, tasks};

/// A step that takes longer is stuck on a silent connection.
const STEP_LIMIT: Duration = Duration::from_secs(30);

pub async fn run(gateway: Gateway) {
    tokio::join!(
        every(Duration::from_secs(2), || mend(&gateway)),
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

/// Makes up for any signal or frame that was lost.
async fn mend(gateway: &Gateway) -> Result<()> {
    tasks::expire_unsent(gateway).await?;
    tasks::stop_revoked(gateway).await?;
    for device in tasks::devices_with_news(&gateway.db).await? {
        if let Some(link) = gateway.links.get(device) {
            link.request_sync();
        }
    }
    Ok(())
}

async fn tidy(gateway: &Gateway) -> Result<()> {
    let (limits, ago) = (&gateway.settings.limits, |days: u16| Utc::now() - TimeDelta::days(days.into()));
    tasks::delete_finished_before(&gateway.db, ago(limits.keep_tasks_days)).await?;
    audit::delete_before(&gateway.db, ago(limits.keep_audit_days)).await?;
    crate::notify::delete_stale(&gateway.db).await?;
    gateway.onlookers.forget_closed();
    accounts::codes::delete_expired(&gateway.db).await?;
    crate::web::delete_expired(&gateway.db).await?;
    crate::oauth::delete_expired(&gateway.db).await?;
    crate::devices::pairing::offers::delete_expired(&gateway.db).await?;
    if let Some(rate) = &gateway.call_rate {
        rate.retain_recent();
    }
    Ok(())
}
