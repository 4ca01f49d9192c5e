//! Puts the daemon together, starts it and stops it.

use std::{sync::Arc, time::Duration};

use longarm_machine::git::Git;
use longarm_protocol::Inventory;
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    agents, approvals, blocking::blocking, device::Device, home::Home, identity::Identity, inventory,
    job::Running, journal::Journal, link::Link, options::Options, policy::Policy, runner::Runner,
    services::Services, status, worktrees,
};

/// How often the config is looked at while no call does so.
const CONFIG_POLL: Duration = Duration::from_millis(250);

/// How often agents and model servers are looked for again.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(30);

/// Runs until `stop`, or until the gateway says that this computer is no longer paired.
pub async fn run(
    home: Home,
    identity: Identity,
    options: Options,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let _only_daemon = status::lock(&home).await?;
    let id = identity.paired.device_id;
    // After a new pairing nobody can close the old peers, and they would keep their conversations from being resumed.
    let journal = Journal::open(&home.device("journal.db"), id, &[agents::PEERS])?;
    let device = Arc::new(Device::new(id, home, options, journal).await);
    tidy(&device).await;

    let inventory = watch::Sender::new(take_inventory(&device).await);
    let services = Arc::new(Services::new(device.clone()));
    let runner = Arc::new(Runner::new(services.clone()));
    let link = Link { services: &services, runner: &runner, inventory: &inventory };
    let stopping = async {
        stop.cancelled().await;
        runner.shut_down().await;
        // The link is still up, so callers hear now that their tasks were interrupted.
        let _ = timeout(Duration::from_secs(1), device.journal.all_acknowledged()).await;
    };
    let upkeep = async {
        tokio::join!(
            keep_inventory(&services, &inventory),
            enforce_policy(&device.policy, &services.running),
            services.agents.tend(),
            runner.follow_agents(),
            services.checkpoints.tend(),
        )
    };
    let outcome = tokio::select! {
        refused = link.keep(&identity) => Err(refused),
        () = stopping => Ok(()),
        _ = upkeep => Ok(()),
    };
    runner.shut_down().await;
    services.agents.shut_down();
    outcome
}

/// Deals with what a killed daemon, or an earlier version, left behind.
async fn tidy(device: &Device) {
    if let Some(sandbox) = device.sandbox.clone() {
        blocking(move || sandbox.recover()).await;
    }
    Git::tidy(device.home.path());
    worktrees::tidy(&device.home);
    let home = device.home.clone();
    if let Err(error) = blocking(move || approvals::migrate(&home)).await {
        tracing::warn!("{error}");
    }
}

async fn take_inventory(device: &Device) -> Inventory {
    inventory::take(&device.home, &device.policy.rules(), &device.options).await
}

async fn keep_inventory(services: &Services, inventory: &watch::Sender<Inventory>) {
    let (device, choices) = (&services.device, &services.agents.choices);
    let mut changes = device.policy.changes();
    loop {
        tokio::select! {
            _ = timeout(DISCOVERY_INTERVAL, changes.changed()) => {}
            () = choices.changed() => choices.save(&device.home).await,
        }
        let new = take_inventory(device).await;
        inventory.send_if_modified(|known| std::mem::replace(known, new.clone()) != new);
    }
}

async fn enforce_policy(policy: &Policy, running: &Running) {
    let mut changes = policy.changes();
    loop {
        let changed = timeout(CONFIG_POLL, changes.changed()).await.is_ok();
        let rules = policy.rules();
        if changed {
            running.stop_disallowed(&rules);
        }
    }
}
