//! ACP version 1: JSON-RPC, a message a line, over a child's standard streams.

mod connection;
pub mod messages;
mod stderr;

pub use connection::{Connection, Message};
pub use stderr::Stderr;
