//! What changed in a workspace during each task, and how to take it back.
//!
//! A store holds the workspace as it was last seen. While any task runs, each difference that is found goes into a
//! log, so a task is a stretch of that log. Every call here blocks.
//!
//! The modules are layers, from the bottom up. Each imports only from the groups before its own.

mod entry;
mod git_paths;
mod places;
mod watcher;

mod repository;
mod store;

mod scan;
mod units;

mod diff;
mod tracker;

mod restore;

mod checkpoints;

pub use checkpoints::{Checkpoints, Recorded, Recording, Standing};
pub use places::Location;
pub use restore::Restored;
pub use store::Ending;
pub use units::{Summary, Unit};
