//! The sockets that have yet to say hello, of which one credential may hold only a few.

use std::collections::BTreeMap;

use longarm_protocol::DeviceId;
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

const MAX_FOR_A_DEVICE: usize = 4;

/// By device, and by link id, which sorts by age.
#[derive(Default)]
pub struct Lobby(Mutex<BTreeMap<(DeviceId, Uuid), DropGuard>>);

impl Lobby {
    /// Waits for `hello`, unless newer sockets crowd this one out. The oldest gives way: only the newest could
    /// become the link, and a device's own dead sockets must not keep it out.
    pub async fn wait<T>(&self, device: DeviceId, id: Uuid, hello: impl Future<Output = T>) -> Option<T> {
        let crowded_out = self.enter(device, id);
        let hello = crowded_out.run_until_cancelled(hello).await;
        self.0.lock().remove(&(device, id));
        hello
    }

    fn enter(&self, device: DeviceId, id: Uuid) -> CancellationToken {
        let (mut sockets, crowded_out) = (self.0.lock(), CancellationToken::new());
        sockets.insert((device, id), crowded_out.clone().drop_guard());
        let own = sockets.range((device, Uuid::nil())..=(device, Uuid::max()));
        if let Some((&oldest, _)) = own.rev().nth(MAX_FOR_A_DEVICE) {
            sockets.remove(&oldest);
        }
        crowded_out
    }
}
