//! Everything that touches the operating system: process trees, confined files, the sandbox and git.

pub mod environment;
mod helper;
pub mod process;

pub use helper::run_if_helper;
