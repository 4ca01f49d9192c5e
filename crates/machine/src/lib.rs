//! Everything that touches the operating system: process trees, confined files, the sandbox and git.

pub mod attachments;
pub mod environment;
pub mod files;
pub mod folder;
pub mod git;
mod helper;
pub mod process;
pub mod protected;
pub mod proxy;
pub mod sandbox;
pub mod search;
pub mod service;
#[cfg(unix)]
mod terminal;

pub use helper::run_if_helper;
