//! The gateway's fronts, which turn typed outcomes into MCP results, pages and notifications, and its start and stop.
//!
//! The modules are layers, from the bottom up. Each imports only from the groups before its own.

mod http;
pub mod outbound;
mod settings;
mod words;

mod observe;
mod preview_origins;

mod state;

mod client_address;
pub mod metrics;
mod notify;

mod sweeper;
mod web;

mod previews;

mod console;
mod oauth;
mod pairing;
mod server;

mod mcp;

mod routes;

mod lifecycle;

pub use settings::Settings;
pub use state::Gateway;
