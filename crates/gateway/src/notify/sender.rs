//! Empties the outbox. Each channel is served by a task of its own, so a dead one delays no other.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use longarm_protocol::{Code, Result};
use tokio::time::{sleep, timeout};

use super::{
    Failure, Lasting,
    channels::{self, Channel, Kind},
    email, http,
    notice::Notice,
    outbox::{self, Delays},
};
use crate::state::Gateway;

const INTERVAL: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(10);

/// Long enough for another replica's waiter to wake, and for its audit record to be written.
const REPLICA_DELAY: TimeDelta = TimeDelta::seconds(3);

pub async fn run(gateway: Gateway) {
    while outbox::queue_unparted(&gateway.db).await.is_err() {
        sleep(INTERVAL).await;
    }
    while gateway.stopping.run_until_cancelled(sleep(INTERVAL)).await.is_some() {
        // A failure is already logged, and the next round tries again.
        for channel in outbox::lease(&gateway.db, delays(&gateway)).await.unwrap_or_default() {
            tokio::spawn(serve(gateway.clone(), channel));
        }
    }
}

fn delays(gateway: &Gateway) -> Delays {
    let offline = TimeDelta::seconds(gateway.settings.notifications.offline_notice_seconds.into());
    // Devices cannot be blamed for the time in which there was no gateway to connect to.
    let just_started = Utc::now() - gateway.started_at < offline;
    Delays {
        ended: if gateway.ledger.links.has_replicas() { REPLICA_DELAY } else { TimeDelta::zero() },
        offline: if just_started { TimeDelta::days(365) } else { offline },
    }
}

async fn serve(gateway: Gateway, mut channel: Channel) -> Result<()> {
    let db = &gateway.db;
    while let Some(queued) = outbox::next(db, &channel, delays(&gateway)).await? {
        if gateway.ledger.links.has_replicas() {
            let longest_wait = TimeDelta::seconds(i64::from(gateway.settings.limits.max_wait_seconds) + 5);
            if outbox::drop_seen(db, &channel, queued.created_at - longest_wait).await?.contains(&queued.id) {
                continue;
            }
        }
        let notice = Notice::of(&gateway, &channel, &queued).await?;
        let Some(renewed) = outbox::renew(db, &channel).await? else { return Ok(()) };
        channel = renewed;
        if let Some(notice) = notice
            && send(&gateway, &channel, &notice).await?.is_some_and(|failure| failure.lasting == Lasting::No)
        {
            return outbox::retry_later(db, &channel, &queued).await;
        }
        outbox::remove(db, &queued).await?;
    }
    outbox::release(db, &channel).await
}

/// Sends a test message now, past the outbox, so that the person learns at once whether the channel works.
pub async fn send_test(gateway: &Gateway, channel: &Channel) -> Result<()> {
    match send(gateway, channel, &Notice::test(gateway)).await? {
        Some(failure) => Err(Code::Unavailable.because(format!(
            "{}: the test did not arrive. {}",
            channel.name(),
            failure.reason
        ))),
        None => channels::end_pause(&gateway.db, channel).await,
    }
}

async fn send(gateway: &Gateway, channel: &Channel, notice: &Notice) -> Result<Option<Failure>> {
    let sending = async {
        match channel.kind {
            Kind::Ntfy => http::to_ntfy(gateway, channel, notice).await,
            Kind::Webhook => http::to_webhook(gateway, channel, notice).await,
            Kind::Subscription => http::to_subscription(gateway, channel, notice).await,
            Kind::Push => http::to_browser(gateway, channel, notice).await,
            Kind::Email => email::send(gateway, &channel.address, notice).await,
        }
    };
    let sent = timeout(PATIENCE, sending).await;
    let failure = sent
        .unwrap_or_else(|_| Err(Failure::passing("It did not answer in time. Check its address and port.")))
        .err();
    match &failure {
        Some(Failure { lasting: Lasting::Channel, .. }) => {
            channels::remove(&gateway.db, channel.account_id, channel.id).await?
        }
        failure => outbox::record_outcome(&gateway.db, channel, failure.as_ref()).await?,
    }
    Ok(failure)
}
