//! Everything that touches the operating system: process trees, confined files, the sandbox and git.

pub mod attachments;
pub mod browser;
pub mod environment;
pub mod exposure;
pub mod files;
pub mod folder;
pub mod git;
mod git_data;
mod helper;
pub mod json_text;
mod look_alike;
pub mod process;
pub mod protected;
pub mod proxy;
pub mod sandbox;
pub mod search;
pub mod service;
mod stamp;
#[cfg(unix)]
mod terminal;
pub mod time_limit;

pub use helper::{own_program, run_if_helper};
