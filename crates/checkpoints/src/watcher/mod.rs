//! Tells which paths may have changed. Where nothing can tell, the whole workspace is scanned.

#[cfg_attr(not(target_os = "linux"), path = "missing.rs")]
mod linux;

pub use linux::Watcher;
