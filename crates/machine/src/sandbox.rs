//! Confines commands and agents to a workspace. Only Linux has a sandbox, built on bubblewrap.

#[cfg(target_os = "linux")]
pub(crate) mod linux;
#[cfg(not(target_os = "linux"))]
mod missing;

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub use linux::{
    Forwarding, Loopback, Sandbox, Session, SetAside, finish_cleaning_up, has_made, is_watchable,
};
#[cfg(not(target_os = "linux"))]
pub use missing::{Forwarding, Loopback, Sandbox, Session, SetAside, finish_cleaning_up, has_made};

use crate::proxy::Ask;

/// What one program may reach.
#[derive(Clone)]
pub struct Confinement {
    pub terms: Terms,
    /// Beside the workspace. One that is missing is created as a folder, unless its name has an extension.
    pub writable: Vec<PathBuf>,
    /// Reached without asking: `example.com`, `*.example.com` or `example.com:8443`.
    /// A `127.0.0.1:PORT` or `localhost:PORT` is also forwarded from that same port inside.
    pub hosts: Vec<String>,
    /// Decides on every other host.
    pub ask: Ask,
}

/// What a sandbox shows beside the system and the owner's set-up. Programs with equal terms share a warm one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Terms {
    /// A real path, as the next three are. Its tasks share a loopback.
    pub workspace: PathBuf,
    /// What may be written: the workspace, or the top of the repository around it.
    pub root: PathBuf,
    /// The allowed folder that holds the root or, for a worktree, its repository.
    pub allowed: PathBuf,
    /// Its workspaces share a home folder and caches.
    pub project: PathBuf,
    pub role: Role,
    pub read_only: bool,
    /// Shown read-only, where nothing else shows them.
    pub readable: Vec<PathBuf>,
    /// Folders in the root that stay read-only.
    pub lowered: Vec<PathBuf>,
    /// Kept out of sight like the credential stores, if the root holds them.
    pub hidden: Vec<PathBuf>,
    /// Those of the daemon's variables that the owner lets in.
    pub variables: Vec<String>,
    /// Its repositories have the owner's hooks and settings, whatever other work has changed inside.
    pub has_owners_git: bool,
}

/// Each has a home folder of its own, so that none can plant a setting for another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Command,
    Agent {
        name: String,
        /// What it keeps in its home folder, even where the owner's is the workspace.
        state: Vec<String>,
        /// A project's folders in which it must be able to make files, even if it is read-only.
        adds_to: Vec<String>,
    },
    /// Longarm's own git, which writes a repository and no file of its working tree.
    Git,
    /// Looks at the workspace's servers, so it shares their loopback although it is read-only.
    Browser,
}

impl Terms {
    pub fn new(workspace: impl Into<PathBuf>) -> Self {
        let workspace = workspace.into();
        Self {
            root: workspace.clone(),
            allowed: workspace.clone(),
            project: workspace.clone(),
            workspace,
            role: Role::Command,
            read_only: false,
            readable: Vec::new(),
            lowered: Vec::new(),
            hidden: Vec::new(),
            variables: Vec::new(),
            has_owners_git: false,
        }
    }
}

impl Confinement {
    /// With no network.
    pub fn offline(terms: Terms) -> Self {
        Self { terms, writable: Vec::new(), hosts: Vec::new(), ask: Self::no_asking() }
    }

    /// Refuses every host.
    pub fn no_asking() -> Ask {
        std::sync::Arc::new(|_| Box::pin(async { false }))
    }
}

/// How the owner's files came to differ from what work in a sandbox left.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// Hooks and settings of the owner's repositories, which have changed in the sandbox alone.
    pub kept_inside: Vec<PathBuf>,
    /// Whole sentences, each with its mend.
    pub notices: Vec<String>,
}
