//! What a person can allow for always. Devices store these values, so a variant's name and fields never change.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    /// One command line, outside the sandbox.
    Command {
        line: String,
        /// What else an agent asked to run it with, such as another folder.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        options: Option<String>,
    },
    /// Connections from the sandbox.
    Host {
        host: String,
    },
    /// Connections from the sandbox to each host of a [`crate::Registry`].
    Registry {
        name: String,
    },
    /// Connections from the sandbox to the computer's own loopback.
    LocalPort {
        port: u16,
    },
    /// Input to a command that runs outside the sandbox.
    Typing {
        text: String,
        line: String,
    },
    Push {
        branch: String,
        address: String,
    },
    /// A nightly loop has a new branch each night.
    PushLoops {
        address: String,
    },
    Fetch {
        address: String,
    },
    /// With any arguments.
    McpTool {
        server: String,
        tool: String,
    },
}

impl Permission {
    /// Otherwise it holds in one workspace.
    pub fn holds_for_project(&self) -> bool {
        matches!(
            self,
            Self::Host { .. } | Self::Registry { .. } | Self::LocalPort { .. } | Self::PushLoops { .. }
        )
    }
}

/// Ends the sentence "Always allow …".
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { line, options: None } => {
                write!(formatter, "the command `{line}`, without a sandbox")
            }
            Self::Command { line, options: Some(options) } => {
                write!(formatter, "the command `{line}`, without a sandbox, with {options}")
            }
            Self::Host { host } => write!(formatter, "the host {host}"),
            Self::Registry { name } => write!(formatter, "the package registry {name}"),
            Self::LocalPort { port } => write!(formatter, "port {port} of the computer's own loopback"),
            Self::Typing { text, line } => write!(formatter, "typing {text:?} into the command `{line}`"),
            Self::Push { branch, address } => write!(formatter, "pushing the branch {branch} to {address}"),
            Self::PushLoops { address } => write!(
                formatter,
                "pushing any new longarm/ branch of a loop to {address}, and opening its pull request"
            ),
            Self::Fetch { address } => write!(formatter, "fetching from {address}"),
            Self::McpTool { server, tool } => {
                write!(formatter, "the tool {tool:?} of the MCP server {server:?}, with any arguments")
            }
        }
    }
}
