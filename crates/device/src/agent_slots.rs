//! Keeps tasks queued until fewer agents are busy than may be alive.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub type Slot = OwnedSemaphorePermit;

/// How many there are, and those that are free.
pub struct AgentSlots(Mutex<(usize, Arc<Semaphore>)>);

impl Default for AgentSlots {
    fn default() -> Self {
        Self(Mutex::new((0, Arc::new(Semaphore::new(0)))))
    }
}

impl AgentSlots {
    pub fn resize(&self, count: usize) {
        let mut slots = self.0.lock();
        if slots.0 != count {
            // Turns under way keep their old slots, so a changed limit holds fully once they end.
            let old = std::mem::replace(&mut *slots, (count, Arc::new(Semaphore::new(count))));
            old.1.close();
        }
    }

    pub async fn take(&self) -> Slot {
        loop {
            let slots = self.0.lock().1.clone();
            if let Ok(slot) = slots.acquire_owned().await {
                return slot;
            }
        }
    }
}
