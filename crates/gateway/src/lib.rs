//! The gateway's fronts, which turn typed outcomes into MCP results, pages and notifications, and its start and stop.

mod client_address;
mod console;
mod http;
mod lifecycle;
mod mcp;
pub mod metrics;
mod notify;
mod oauth;
mod observe;
pub mod outbound;
mod pairing;
mod routes;
mod server;
mod settings;
mod state;
mod sweeper;
mod web;

pub use settings::Settings;
pub use state::Gateway;
