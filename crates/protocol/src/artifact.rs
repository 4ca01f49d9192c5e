//! Bytes that belong to a result, such as an image. A frame only names them; they travel as a byte stream.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ArtifactId;

/// A task's artifact lives as long as the task, and a query's until it is fetched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub id: ArtifactId,
    pub mime_type: String,
    /// In bytes.
    pub size: u64,
}

/// An artifact's bytes, once they are fetched.
#[derive(Clone, Debug)]
pub struct ArtifactContent {
    pub mime_type: String,
    pub bytes: Vec<u8>,
}

impl Artifact {
    /// The most that one result may have, and their size together.
    pub const MAX_COUNT: usize = 256;
    pub const MAX_BYTES: u64 = 32 << 20;

    /// How long a device keeps a reply's artifact that nobody fetches.
    pub const REPLY_LIFETIME: Duration = Duration::from_secs(60);
}
