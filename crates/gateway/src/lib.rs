//! The MCP gateway: accounts, devices, the task ledger and the console.

pub mod accounts;
mod audit;
mod cache;
mod client_address;
mod console;
pub mod db;
pub mod devices;
mod gateway;
pub mod grants;
mod http;
mod mcp;
mod names;
mod notify;
pub mod oauth;
pub mod observe;
pub mod outbound;
mod peers;
mod relay;
mod secret;
mod server;
mod sessions;
mod settings;
mod signals;
mod sweeper;
mod tasks;
mod tools;
mod web;
mod workspaces;
mod writer;

pub use client_address::ClientAddress;
pub use gateway::Gateway;
pub use settings::{Settings, stored_public_url};
pub use tools::{reference as tool_reference, waits as tool_waits};
