//! The daemon on a paired computer: link, journal, policy and the tools that run there.

mod agents;
mod blocking;
mod commands;
pub mod config;
mod daemon;
mod dispatch;
mod files;
mod git;
mod home;
pub mod identity;
mod inventory;
mod journal;
mod link;
mod mcp;
mod models;
mod policy;
mod query;
mod run_loop;
mod sandbox;
pub mod standing;
pub mod status;
mod tasks;
mod workspaces;

pub use agents::try_agents;
pub use daemon::{Options, run};
pub use home::Home;
pub use inventory::inventory;
pub use mcp::{McpServer, McpTransport};
