//! The daemon's shared state, and its start and stop.

use std::{sync::Arc, time::Duration};

use longarm_protocol::{DeviceId, Inventory, frames::DeviceLimits};
use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Home,
    agents::{self, Agents},
    identity::Identity,
    inventory,
    journal::Journal,
    link,
    models::Models,
    policy::Policy,
    status,
    tasks::Runner,
};

/// How often the config is looked at while no call does so.
const CONFIG_POLL: Duration = Duration::from_millis(250);

/// How often agents and model servers are looked for again.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Behave as on a system that has no sandbox.
    pub no_sandbox: bool,
    /// Use only the agents and model servers that were added by hand.
    pub no_discovery: bool,
}

pub struct Daemon {
    pub id: DeviceId,
    pub home: Home,
    pub options: Options,
    pub policy: Policy,
    pub journal: Journal,
    pub runner: Runner,
    pub sandbox: Option<longarm_machine::sandbox::Sandbox>,
    pub mcp_servers: crate::mcp::Servers,
    pub terminals: crate::commands::Terminals,
    pub inventory: watch::Sender<Inventory>,
    pub agents: Agents,
    pub models: Models,
    limits: Mutex<DeviceLimits>,
}

impl Daemon {
    /// The operator's limits, as the gateway last gave them.
    pub fn limits(&self) -> DeviceLimits {
        *self.limits.lock()
    }

    pub fn set_limits(&self, limits: DeviceLimits) {
        *self.limits.lock() = limits;
        self.runner.set_agent_slots(limits.live_agents);
    }

    async fn keep_inventory(&self) {
        let mut changes = self.policy.changes();
        loop {
            let _ = timeout(DISCOVERY_INTERVAL, changes.changed()).await;
            let new = inventory::take(&self.home, &self.policy.rules(), &self.options).await;
            self.inventory.send_if_modified(|known| std::mem::replace(known, new.clone()) != new);
        }
    }

    async fn enforce_policy(&self) {
        let mut changes = self.policy.changes();
        loop {
            let changed = timeout(CONFIG_POLL, changes.changed()).await.is_ok();
            let rules = self.policy.rules();
            if changed {
                self.runner.stop_disallowed(&rules);
            }
        }
    }
}

/// Runs until `stop`, or until the gateway says that this computer is no longer paired.
pub async fn run(
    home: Home,
    identity: Identity,
    options: Options,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let _only_daemon = status::hold(&home).await?;
    let policy = Policy::new(&home);
    let daemon = Arc::new(Daemon {
        id: identity.paired.device_id,
        journal: Journal::open(&home.device("journal.db"), identity.paired.device_id)?,
        inventory: watch::Sender::new(inventory::take(&home, &policy.rules(), &options).await),
        runner: Runner::default(),
        sandbox: crate::sandbox::find(&home, &options).await.ok(),
        mcp_servers: Default::default(),
        terminals: Default::default(),
        agents: Agents::default(),
        models: Models::default(),
        limits: Mutex::default(),
        home,
        options,
        policy,
    });
    crate::sandbox::tidy(&daemon);
    crate::git::tidy(&daemon);
    let stopping = async {
        stop.cancelled().await;
        daemon.runner.shut_down().await;
        // The link is still up, so callers hear now that their tasks were interrupted.
        let _ = timeout(Duration::from_secs(1), daemon.journal.all_acknowledged()).await;
    };
    let outcome = tokio::select! {
        refused = link::keep(&daemon, &identity) => Err(refused),
        () = stopping => Ok(()),
        _ = async { tokio::join!(daemon.keep_inventory(), daemon.enforce_policy(), agents::tend(&daemon)) } => Ok(()),
    };
    daemon.runner.shut_down().await;
    daemon.agents.shut_down();
    outcome
}
