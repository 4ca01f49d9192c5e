//! The machine crate, through its public interface.
#![cfg(unix)]

mod commands;
mod edits;
mod files;
mod folder;
mod git;
mod names;
mod process;
#[cfg(target_os = "linux")]
mod replace;
mod sample;
mod search;
mod service;

longarm_machine::run_helpers_before_main!();
