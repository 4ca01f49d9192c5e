//! What a person has allowed for always. It is a file of its own, so the owner can change it at any time.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
};

use anyhow::Context;

use crate::Home;

const FILE: &str = "approvals.json";

/// What is allowed in each workspace, by its path. The empty path is for tools that have no workspace.
pub type Standing = BTreeMap<String, BTreeSet<String>>;

pub fn load(home: &Home) -> anyhow::Result<Standing> {
    let path = home.device(FILE);
    let read = || match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => anyhow::Ok(Standing::new()),
        json => Ok(serde_json::from_slice(&json?)?),
    };
    read().with_context(|| format!("cannot read {}; mend or delete it", path.display()))
}

pub fn edit<T>(home: &Home, change: impl FnOnce(&mut Standing) -> T) -> anyhow::Result<T> {
    let lock = home.lock_file("approvals.lock")?;
    lock.lock()?;
    let mut standing = load(home)?;
    let outcome = change(&mut standing);
    standing.retain(|_, allowed| !allowed.is_empty());
    home.replace(FILE, &serde_json::to_vec_pretty(&standing)?)?;
    Ok(outcome)
}
