//! Long waits, during which a job keeps no other agent from working.

use std::time::Duration;

use chrono::{DateTime, Utc};
use longarm_protocol::Result;

use super::Job;
use crate::agent_slots::Slot;

/// A timer stops while the computer sleeps, so the clock is read this often.
const LOOK_AT_CLOCK: Duration = Duration::from_secs(20);

impl Job {
    pub fn hold(&self, slot: Option<Slot>) {
        *self.agent_slot.lock() = slot;
    }

    pub(super) async fn take_agent_slot(&self) -> Result<()> {
        self.hold(Some(self.unless_stopped(async { Ok(self.device.agent_slots.take().await) }).await?));
        Ok(())
    }

    /// Gives up its agent slot and its place in line for as long as `wait` takes.
    pub async fn idle<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        let had_slot = self.agent_slot.lock().take().is_some();
        self.release_line();
        let outcome = wait.await;
        if had_slot {
            self.take_agent_slot().await?;
        }
        self.check_stop().map(|()| outcome)
    }

    /// Waits for an agent's usage limit to be lifted.
    pub async fn wait_for_reset(&self, time: DateTime<Utc>) -> Result<()> {
        self.show_wait(Some(time));
        let wait = async {
            while let Ok(left) = (time - Utc::now()).to_std() {
                tokio::time::sleep(left.min(LOOK_AT_CLOCK)).await;
            }
            Ok(())
        };
        let waited = self.idle(self.unless_stopped(wait)).await;
        self.show_wait(None);
        waited?
    }

    pub fn show_wait(&self, until: Option<DateTime<Utc>>) {
        if self.waits_until() != until {
            self.edit_progress(|progress| progress.waits_until = until);
        }
    }

    pub fn waits_until(&self) -> Option<DateTime<Utc>> {
        self.draft.lock().progress().waits_until
    }
}
