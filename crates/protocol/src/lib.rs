//! What gateway and device agree on: ids, frames, tool arguments, errors and limits.

pub mod budget;
mod error;

pub use error::{Code, Error, Result};
