//! What the owner lets the sandboxes of a folder have without asking.

use std::{collections::BTreeSet, path::PathBuf};

use longarm_protocol::Registry;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub hosts: BTreeSet<String>,
    /// Of the computer's own loopback.
    pub ports: BTreeSet<u16>,
    pub readable: BTreeSet<PathBuf>,
    /// Names of the daemon's environment variables.
    pub variables: BTreeSet<String>,
}

impl Grants {
    pub fn add(&mut self, more: Self) {
        self.hosts.extend(more.hosts);
        self.ports.extend(more.ports);
        self.readable.extend(more.readable);
        self.variables.extend(more.variables);
    }

    /// A registry's host stands for all of them.
    pub(crate) fn all_hosts(&self) -> impl Iterator<Item = String> {
        let registries = self.hosts.iter().filter_map(|host| Registry::of(host));
        self.hosts
            .iter()
            .cloned()
            .chain(registries.flat_map(|registry| registry.hosts).map(|&host| host.into()))
    }

    pub(crate) fn destinations(&self) -> Vec<String> {
        self.all_hosts()
            .chain(
                self.ports.iter().flat_map(|port| [format!("localhost:{port}"), format!("127.0.0.1:{port}")]),
            )
            .collect()
    }
}
