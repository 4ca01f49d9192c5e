//! The machine crate, through its public interface.
#![cfg(unix)]

mod commands;
mod files;
mod folder;
mod git;
mod process;
mod sample;
mod search;
mod service;

longarm_machine::run_helpers_before_main!();
