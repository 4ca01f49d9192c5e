//! The artifacts of one result, with their bytes.

use bytes::Bytes;
use longarm_protocol::{Artifact, ArtifactId, Result, refuse};

const MAX_TYPE_BYTES: usize = 255;

#[derive(Default)]
pub struct Artifacts(Vec<(Artifact, Bytes)>);

impl Artifacts {
    /// Refuses one that the result cannot carry.
    pub fn add(&mut self, mime_type: &str, bytes: Vec<u8>) -> Result<()> {
        let size = bytes.len() as u64;
        if mime_type.len() > MAX_TYPE_BYTES || mime_type.contains(char::is_control) {
            refuse!(InvalidArgument, "its media type is not valid");
        }
        if self.0.len() == Artifact::MAX_COUNT || self.size() + size > Artifact::MAX_BYTES {
            refuse!(
                TooLarge,
                "one result can carry {} images, of {} MB in all",
                Artifact::MAX_COUNT,
                Artifact::MAX_BYTES >> 20
            );
        }
        self.0
            .push((Artifact { id: ArtifactId::generate(), mime_type: mime_type.into(), size }, bytes.into()));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Of all together, in bytes.
    pub fn size(&self) -> u64 {
        self.0.iter().map(|(artifact, _)| artifact.size).sum()
    }

    /// What a frame says of them.
    pub fn named(&self) -> Vec<Artifact> {
        self.0.iter().map(|(artifact, _)| artifact.clone()).collect()
    }

    pub fn contents(&self) -> impl Iterator<Item = (ArtifactId, &Bytes)> {
        self.0.iter().map(|(artifact, bytes)| (artifact.id, bytes))
    }
}

/// What a result says in the place of its artifacts, on a link that has no streams.
pub const GATEWAY_TOO_OLD: &str =
    "The gateway is too old to fetch images from this computer. The user must upgrade it.";
