//! Remembers each folder that has been at the level `ask`. What was written there stays when the level changes.

use std::{collections::BTreeSet, fs, path::PathBuf};

use longarm_protocol::Access;

use crate::{config::Config, home::Home, worktree_record};

const FILE: &str = "exposed.json";

/// From now on this process takes no program from those folders. This blocks briefly.
pub fn distrust_exposed_folders(home: &Home) {
    follow(home, &Config::load(home).unwrap_or_default());
}

pub fn follow(home: &Home, config: &Config) {
    let stored = fs::read(home.device(FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let stored: BTreeSet<PathBuf> = stored.unwrap_or_default();
    let at_ask =
        config.folders.iter().filter(|(_, access)| **access == Access::Ask).map(|(folder, _)| folder);
    let all = BTreeSet::from_iter(stored.iter().chain(at_ask).cloned());
    if all != stored
        && let Err(error) =
            serde_json::to_vec(&all).map_err(Into::into).and_then(|json| home.replace(FILE, &json))
    {
        tracing::warn!("{error:#}");
    }
    longarm_machine::exposure::add(all.into_iter().chain([worktree_record::folder(home)]));
}
