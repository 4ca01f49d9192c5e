//! This computer as a device.

use std::path::Path;

use longarm_device::{Home, Options, identity::Identity, status};
use longarm_machine::folder::real_path;
use longarm_protocol::Inventory;

use super::Report;
use crate::commands::device::NO_AGENTS;

pub async fn check(
    home: &Home,
    identity: anyhow::Result<Option<Identity>>,
    options: &Options,
    report: &mut Report,
) -> anyhow::Result<()> {
    match identity {
        Ok(Some(Identity { gateway, paired })) => {
            report.ok("Pairing", format!("as {:?}, for {} on {gateway}", paired.name, paired.account));
            match status::link(home)? {
                Some(state) if state == status::CONNECTED => report.ok("Link", "the daemon is connected"),
                Some(state) => report.fail(
                    "Link",
                    format!("{state}; check that the gateway runs, and that its proxy passes WebSockets"),
                ),
                None => report.fail(
                    "Link",
                    "no daemon runs; start `longarm up`, `longarm device run` or `longarm device install`",
                ),
            }
        }
        Ok(None) => report.fail(
            "Pairing",
            "none; run `longarm up FOLDER`, or `longarm device pair URL` for a gateway elsewhere",
        ),
        Err(error) => report.fail("Pairing", error),
    }

    let inventory = longarm_device::inventory(home, options).await;
    check_folders(&inventory, report);
    if inventory.sandbox.starts_with("none") {
        report.note("Sandbox", &inventory.sandbox);
    } else {
        report.ok("Sandbox", &inventory.sandbox);
    }
    inventory.model_servers.iter().for_each(|server| report.ok("Models", server));

    if inventory.agents.is_empty() {
        report.note("Agent", NO_AGENTS);
    }
    for (name, started) in longarm_device::try_agents(home, options).await {
        match started {
            Ok(()) => report.ok("Agent", format!("{name} starts and opens a conversation")),
            Err(error) => report.fail("Agent", format!("{name}: {}", error.message)),
        }
    }
    Ok(())
}

fn check_folders(inventory: &Inventory, report: &mut Report) {
    match &inventory.problem {
        Some(problem) => report.fail("Config", problem),
        None if inventory.folders.is_empty() => {
            report.note("Folder", "none is allowed; run `longarm device allow FOLDER`")
        }
        None => {}
    }
    for folder in &inventory.folders {
        let path = &folder.path;
        match std::fs::read_dir(path).and_then(|_| real_path(path.as_ref())) {
            Ok(real) if real == Path::new(path) => report.ok("Folder", format!("{path} ({})", folder.access)),
            Ok(real) => report.fail(
                "Folder",
                format!(
                    "{path} leads through a link, so its level does not hold; deny it, and allow {} if that is meant",
                    real.display()
                ),
            ),
            Err(error) => report.fail(
                "Folder",
                format!("{path}: {error}; bring it back, or drop it with `longarm device deny`"),
            ),
        }
    }
}
