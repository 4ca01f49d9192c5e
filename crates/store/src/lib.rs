//! The gateway's lowest layer: the database, group commits, signals, caches and workers.
//!
//! The modules are layers, from the bottom up. Each imports only from the groups before its own.

mod cache;
mod columns;
pub mod db;
pub mod settings;
pub mod signals;
mod workers;

pub mod writer;

pub use cache::Cache;
pub use columns::{Json, column, first_id_at};
pub use sqlx::PgPool;
pub use workers::Workers;
