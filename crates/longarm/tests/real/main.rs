//! Longarm against other people's programs. Run `.ci/install` first, then
//! `cargo test --workspace --test real` as root on Linux.

mod agent_peers;
mod agent_profiles;
mod agents;
mod behind_proxy;
mod compose;
mod console;
mod forges;
mod git;
mod hosts;
mod local_users;
mod mcp_servers;
mod models;
mod notifications;
mod pooler;
mod previews;
mod replicas;
mod rig;
mod run_loop;
mod sandbox;
mod typescript_client;
mod unattended;
mod undo;
mod upgrade;

longarm_machine::run_helpers_before_main!();
