//! Tasks and what they are bound to, and the links that carry them to devices.

mod artifacts;
pub mod connection;
pub mod devices;
pub mod drops;
mod ledger;
pub mod links;
pub mod peers;
pub mod sessions;
pub mod tasks;
pub mod workspaces;

pub use ledger::{Answer, Ledger};
