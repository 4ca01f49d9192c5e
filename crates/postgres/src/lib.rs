//! A private PostgreSQL server under a small supervisor.

#[cfg(unix)]
mod unix;
#[cfg(unix)]
pub use unix::{Embedded, Release};

#[cfg(not(unix))]
mod unsupported;
#[cfg(not(unix))]
pub use unsupported::Embedded;
