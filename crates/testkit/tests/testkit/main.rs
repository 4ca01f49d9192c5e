//! The ACP client against the scripted agent. Being here also makes `cargo test` build that agent.

mod acp;

longarm_machine::run_helpers_before_main!();
