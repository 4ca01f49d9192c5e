//! What gateway and device agree on: ids, frames, tool arguments, errors and limits.

pub mod budget;
mod error;
pub mod frames;
mod ids;
mod inventory;
mod loopback;
pub mod pairing;
mod report;
mod scope;
pub mod tools;
pub mod wire;

pub use error::{Code, Error, Result};
pub use ids::*;
pub use inventory::{Access, AllowedFolder, Inventory};
pub use loopback::is_loopback;
pub use report::{Approval, Decision, Fact, Note, Report, Status};
pub use scope::{Scope, Scopes};

/// The fields of a tool's arguments or result.
pub type Fields = serde_json::Map<String, serde_json::Value>;

/// The fields that `value` serialises to.
///
/// # Panics
/// If it is not a struct or map with text keys.
pub fn fields_of(value: impl serde::Serialize) -> Fields {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::Object(fields)) => fields,
        _ => panic!("a result must serialise to a JSON object"),
    }
}

/// Builds [`Fields`] from `"name": value` pairs, leaving out those that are `None`.
#[macro_export]
macro_rules! fields {
    ($($name:literal: $value:expr),* $(,)?) => {{
        let mut fields = $crate::Fields::new();
        $(match ::serde_json::json!($value) {
            ::serde_json::Value::Null => {}
            value => drop(fields.insert($name.into(), value)),
        })*
        fields
    }};
}
