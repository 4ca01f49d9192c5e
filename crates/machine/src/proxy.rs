//! The sandbox's only way to the network: an HTTP proxy that asks before each new host.

#[cfg(target_os = "linux")]
mod addresses;
#[cfg(target_os = "linux")]
mod gate;
#[cfg(target_os = "linux")]
mod request;
#[cfg(target_os = "linux")]
mod server;

use std::{pin::Pin, sync::Arc};

#[cfg(target_os = "linux")]
pub(crate) use {
    gate::Gate,
    server::{connect_to_own_port, proxy, relay, serve},
};

/// Decides whether a host may be reached. It gets `host`, or `host:port` for a port other than 80 and 443.
/// Its future is dropped if the sandbox ends first.
pub type Ask = Arc<dyn Fn(String) -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;
