//! Tasks and what they are bound to, and the links that carry them to devices.
//!
//! The modules are layers, from the bottom up. Each imports only from the groups before its own.

mod artifacts;
pub mod devices;
pub mod drops;
pub mod previews;
pub mod schedules;
pub mod sessions;
pub mod uploads;
pub mod workspaces;

pub mod links;
pub mod peers;

pub mod tasks;

mod ledger;

pub mod connection;

pub use ledger::Ledger;
