//! What a stream leads to on the device.

use serde::{Deserialize, Serialize};

use super::WINDOW;
use crate::ArtifactId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Artifact(ArtifactId),
    File(FilePart),
    /// The gateway writes the upload that the device asked for under this number.
    Upload(u64),
    /// A connection to a server that one of the workspace's tasks runs.
    Port {
        workspace: String,
        port: u16,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FilePart {
    pub workspace: String,
    pub path: String,
    /// The stream fails, before its last byte, unless the file keeps this.
    pub stamp: String,
    pub start: u64,
    pub length: u64,
}

impl Source {
    /// Whether a browser decides how long its stream stays open.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::File(_) | Self::Port { .. })
    }

    /// A page holds many connections open.
    pub fn window(&self) -> u64 {
        if matches!(self, Self::Port { .. }) { WINDOW / 4 } else { WINDOW }
    }
}
