//! The WebSocket to the gateway: dialled out, watched, and made again for as long as this computer is paired.

mod connection;
mod dial;
mod transfers;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use longarm_protocol::{Inventory, frames::Goodbye};
use tokio::sync::watch;

use crate::{
    identity::{self, Identity, Unpaired},
    runner::Runner,
    services::Services,
    status,
};

/// For this long after a link is lost the gateway is probably restarting, and is tried often.
const EAGER_PERIOD: Duration = Duration::from_secs(120);
const EAGER_DELAY: Duration = Duration::from_millis(1200);
const PATIENT_DELAY: Duration = Duration::from_secs(15);

/// Why a link ended.
enum End {
    Lost(String),
    Told(Goodbye),
}

pub struct Link<'a> {
    pub services: &'a Arc<Services>,
    pub runner: &'a Arc<Runner>,
    pub inventory: &'a watch::Sender<Inventory>,
}

impl Link<'_> {
    /// Returns only when there is no point in trying again.
    pub async fn keep(&self, identity: &Identity) -> anyhow::Error {
        let client = match identity::client(&identity.gateway) {
            Ok(client) => client,
            Err(error) => return error,
        };
        let (mut lost_at, mut failures, mut last_reason) = (Instant::now(), 0_u32, String::new());
        loop {
            let dialled_at = Instant::now();
            let end = match dial::dial(&client, identity).await {
                Ok(socket) => {
                    let end = self.converse(socket).await;
                    if dialled_at.elapsed() > Duration::from_secs(2) {
                        (lost_at, failures, last_reason) = (Instant::now(), 0, String::new());
                    }
                    end
                }
                Err(end) => end,
            };
            failures += 1;
            let ceiling = if lost_at.elapsed() < EAGER_PERIOD { EAGER_DELAY } else { PATIENT_DELAY };
            let backoff = ceiling.min(Duration::from_millis(100 << failures.min(10)));
            let (reason, delay) = match end {
                End::Told(Goodbye::Removed) => return Unpaired::OnGateway(identity.gateway.clone()).into(),
                End::Told(Goodbye::Replaced) => (
                    "another daemon uses this computer's credential; pair each one separately".into(),
                    PATIENT_DELAY,
                ),
                End::Told(Goodbye::Incompatible) => (
                    "the gateway speaks another version of the link; upgrade the older side".into(),
                    PATIENT_DELAY,
                ),
                End::Told(Goodbye::Restarting) => ("the gateway is restarting".into(), backoff),
                End::Lost(reason) => (reason, backoff),
            };
            status::set_link(&self.services.device.home, &format!("reconnecting: {reason}"));
            if reason != last_reason {
                tracing::warn!("no link to the gateway: {reason}");
                last_reason = reason;
            }
            // The jitter keeps many devices from returning at one instant.
            tokio::time::sleep(delay.mul_f64(rand::random_range(0.3..1.0))).await;
        }
    }
}
