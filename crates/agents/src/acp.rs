//! ACP version 1: JSON-RPC, a message a line, over a child's standard streams.

mod connection;
pub mod messages;
mod stderr;
pub mod tool_server;

pub use connection::{Connection, Message, Wish};
pub use stderr::Stderr;
