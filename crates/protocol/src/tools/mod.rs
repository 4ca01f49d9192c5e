//! Each tool's arguments.
//!
//! The doc comments here are what the calling model reads: a type's is the tool's description, a field's is the
//! argument's. The gateway adds the arguments that many tools share, such as `retry_token` and `device_name`.

mod agents;
mod commands;
mod devices;
mod files;
mod git;
mod model_admin;
mod models;
mod run_loop;
mod sessions;
mod tasks;
mod workspaces;

pub use agents::*;
pub use commands::*;
pub use devices::*;
pub use files::*;
pub use git::*;
pub use model_admin::*;
pub use models::*;
pub use run_loop::*;
pub use sessions::*;
pub use tasks::*;
pub use workspaces::*;

pub trait Tool:
    serde::Serialize + serde::de::DeserializeOwned + schemars::JsonSchema + Send + Sync + 'static
{
    const NAME: &'static str;
    const TITLE: &'static str;
}

/// Declares argument types, each after its tool's name and title.
macro_rules! tools {
    ($(
        #[tool($name:literal, $title:literal)]
        $(#[$attribute:meta])*
        pub struct $type:ident { $($fields:tt)* }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $type { $($fields)* }

        impl $crate::tools::Tool for $type {
            const NAME: &'static str = $name;
            const TITLE: &'static str = $title;
        }
    )+};
}
use tools;

/// A result field of this name holds `[{mime_type, data}]` in base64, which callers receive as image content.
pub const IMAGES_FIELD: &str = "image_content";
