//! Confines commands and agents to a workspace. Only Linux has a sandbox, built on bubblewrap.

#[cfg(target_os = "linux")]
pub(crate) mod linux;
#[cfg(not(target_os = "linux"))]
mod missing;

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use linux::{Guard, Sandbox, finish_cleaning_up, is_stand_in};
#[cfg(not(target_os = "linux"))]
pub use missing::{Guard, Sandbox, finish_cleaning_up, is_stand_in};

use crate::proxy::Ask;

/// What a sandbox shows beside system folders and toolchains. Where paths nest, the deeper one decides.
#[derive(Clone)]
pub struct Confinement {
    /// A real path: no part of it may be a link.
    pub workspace: PathBuf,
    pub read_only: bool,
    /// Shown read-only. One that lies in a writable folder cannot be created either.
    pub readable: Vec<PathBuf>,
    /// Kept from change where the sandbox could write them, and never a reason to show anything.
    /// Whatever a sandbox could have made belongs here, since it may be a link to anywhere.
    pub protected: Vec<PathBuf>,
    /// One that is missing is created as a folder, unless its name has an extension.
    pub writable: Vec<PathBuf>,
    /// Reached without asking: `example.com`, `*.example.com` or `example.com:8443`.
    /// A `127.0.0.1:PORT` or `localhost:PORT` is also forwarded from that same port inside.
    pub hosts: Vec<String>,
    /// Decides on every other host.
    pub ask: Ask,
}

impl Confinement {
    pub fn new(workspace: impl Into<PathBuf>, ask: Ask) -> Self {
        let workspace = workspace.into();
        Self {
            workspace,
            read_only: false,
            readable: Vec::new(),
            protected: Vec::new(),
            writable: Vec::new(),
            hosts: Vec::new(),
            ask,
        }
    }
}
