//! Longarm against other people's programs. Run `.ci/install` first, then
//! `cargo test --workspace --test real` as root on Linux.

mod agent_profiles;
mod models;
mod rig;
mod sandbox;

longarm_machine::run_helpers_before_main!();
