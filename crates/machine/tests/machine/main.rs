//! The machine crate, through its public interface.
#![cfg(unix)]

mod commands;
mod process;
mod service;

longarm_machine::run_helpers_before_main!();
