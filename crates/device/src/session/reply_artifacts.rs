//! The artifacts of queries' replies, in memory until the gateway fetches them.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use longarm_protocol::{Artifact, ArtifactId};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::artifacts::Artifacts;

/// A replica that has stalled leaves its share unfetched, and others must still find room.
const MAX_BYTES: usize = 4 * Artifact::MAX_BYTES as usize;

pub struct ReplyArtifacts {
    kept: Arc<Mutex<HashMap<ArtifactId, Bytes>>>,
    room: Arc<Semaphore>,
}

/// Takes up room for as long as any part of it is in use, also by a transfer.
struct Counted {
    bytes: Bytes,
    _room: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Default for ReplyArtifacts {
    fn default() -> Self {
        Self { kept: Arc::default(), room: Arc::new(Semaphore::new(MAX_BYTES)) }
    }
}

impl ReplyArtifacts {
    /// Waits until there is room for them all.
    pub async fn keep(&self, artifacts: Artifacts) {
        let room = self.room.clone().acquire_many_owned(artifacts.size() as u32);
        let mut room = room.await.expect("the semaphore is never closed");
        for (id, bytes) in artifacts.contents() {
            let counted = Counted { bytes: bytes.clone(), _room: room.split(bytes.len()) };
            self.kept.lock().insert(id, Bytes::from_owner(counted));
            let kept = Arc::downgrade(&self.kept);
            tokio::spawn(async move {
                tokio::time::sleep(Artifact::REPLY_LIFETIME).await;
                kept.upgrade().inspect(|kept| drop(kept.lock().remove(&id)));
            });
        }
    }

    pub fn take(&self, id: ArtifactId) -> Option<Bytes> {
        self.kept.lock().remove(&id)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_reply_waits_for_room_until_a_transfer_has_ended() {
        let replies = ReplyArtifacts::default();
        let [first, others @ .., last] = [(); 5].map(|()| {
            let mut artifacts = Artifacts::default();
            artifacts.add("image/png", vec![0; MAX_BYTES / 4]).unwrap();
            artifacts
        });
        let id = first.named()[0].id;
        replies.keep(first).await;
        for other in others {
            replies.keep(other).await;
        }
        let mut waiting = pin!(replies.keep(last));

        let transfer = replies.take(id).unwrap();
        assert!(replies.take(id).is_none() && waiting.as_mut().now_or_never().is_none());
        drop(transfer);
        assert!(waiting.now_or_never().is_some());
    }
}
