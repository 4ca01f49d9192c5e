//! The daemon on a paired computer: link, journal, policy and the tools that run there.
//!
//! The modules are layers, from the bottom up. Each imports only from the groups before its own.

mod agent_slots;
mod artifacts;
mod blocking;
mod grants;
mod home;
mod lines;
mod options;

pub mod approvals;
pub mod config;
pub mod identity;
mod journal;
mod servers;
mod session;
pub mod status;
mod worktree_record;

mod exposure;

mod policy;

mod project;

mod project_search;
mod sandbox;

mod device;

mod job;

mod confined;
mod listening;
mod uploads;

mod checkpoints;
mod commands;
mod mcp;
mod models;

mod agents;
mod git;

mod inventory;
mod services;
mod worktrees;

mod tools;

mod dispatch;

mod queries;
mod runner;

mod link;

mod daemon;

pub use agents::try_agents;
pub use checkpoints::remove_denied as remove_denied_checkpoints;
pub use config::{McpServer, McpTransport};
pub use daemon::run;
pub use exposure::distrust_exposed_folders;
pub use grants::Grants;
pub use home::Home;
pub use inventory::inventory;
pub use longarm_agents::is_known as is_known_agent;
pub use options::Options;
