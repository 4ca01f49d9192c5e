//! What gateway and device agree on: ids, frames, tool arguments, errors and limits.

mod artifact;
pub mod budget;
#[cfg(feature = "sqlx")]
mod database_error;
pub mod diff;
mod error;
mod features;
pub mod frames;
mod hosts;
mod ids;
mod inventory;
mod loopback;
pub mod pairing;
mod permission;
mod question;
mod registry;
mod report;
mod scope;
pub mod stream;
pub mod tools;
pub mod wire;

pub use artifact::{Artifact, ArtifactContent};
pub use error::{Code, Error, Result};
pub use features::{Features, LinkFeature};
pub use hosts::{covers_host, is_plain_host, usual_host};
pub use ids::*;
pub use inventory::{Access, AgentChoices, AllowedFolder, Inventory};
pub use loopback::is_loopback;
pub use permission::Permission;
pub use question::{Approval, Decision, Proposal, Question};
pub use registry::Registry;
pub use report::{Fact, Note, Report, Status};
pub use scope::{Scope, Scopes};

/// A JSON object whose shape is not known here, such as another program's.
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
