//! How a command was confined, for each tool that runs one.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Shortfall;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sandboxing {
    pub sandboxed: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts_not_approved: Vec<String>,
}

impl Sandboxing {
    pub(super) fn shortfall(&self) -> Option<Shortfall> {
        (!self.hosts_not_approved.is_empty()).then_some(Shortfall::HostsNotApproved)
    }
}
