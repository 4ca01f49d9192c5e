//! A file of the chat, as ChatGPT hands it to a tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::UploadId;

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileParameter {
    /// It is a secret, and differs in a retry, so no task stores it.
    #[serde(default, skip_serializing)]
    pub download_url: String,
    pub file_id: Option<String>,
    pub file_name: Option<String>,
    /// The gateway's copy.
    pub upload_id: Option<UploadId>,
}

impl FileParameter {
    pub fn name(&self) -> &str {
        self.file_name.as_deref().or(self.file_id.as_deref()).unwrap_or("attachment")
    }
}
