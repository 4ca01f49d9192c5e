//! Words for a job's agent that arrive while it works.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use longarm_protocol::{Code, Result, tools::Delivery};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::Job;

pub(super) struct Steers {
    /// `None` once the job has ended.
    waiting: Mutex<Option<VecDeque<Steer>>>,
    arrived: Notify,
}

pub struct Steer {
    pub text: String,
    pub heard: oneshot::Sender<Delivery>,
    sender: Weak<Job>,
}

impl Default for Steers {
    fn default() -> Self {
        Self { waiting: Mutex::new(Some(VecDeque::new())), arrived: Notify::new() }
    }
}

impl Steers {
    pub fn close(&self) {
        *self.waiting.lock() = None;
    }
}

impl Job {
    /// Waits until its agent has the words. If `sender` is stopped before they are on their way, they never are.
    pub async fn steer(&self, sender: &Arc<Job>, text: String) -> Result<Delivery> {
        let (heard, mut delivery) = oneshot::channel();
        let steer = Steer { text, heard, sender: Arc::downgrade(sender) };
        match self.steers.waiting.lock().as_mut() {
            Some(waiting) => waiting.push_back(steer),
            None => drop(steer),
        }
        self.steers.arrived.notify_one();
        let recalled = async {
            let error = sender.stopped().await;
            let mut waiting = self.steers.waiting.lock();
            let place =
                waiting.as_ref()?.iter().position(|steer| steer.sender.as_ptr() == Arc::as_ptr(sender))?;
            waiting.as_mut()?.remove(place).map(|steer| (error, steer))
        };
        tokio::select! {
            biased;
            Some((error, _)) = recalled => Err(error),
            delivery = &mut delivery => delivery.map_err(|_| {
                Code::Conflict.because("The turn ended before the agent heard this. Send it with agent_send_peer.")
            }),
        }
    }

    /// Cancel safe.
    pub async fn next_steer(&self) -> Steer {
        loop {
            if let Some(steer) = self.steers.waiting.lock().as_mut().and_then(VecDeque::pop_front) {
                return steer;
            }
            self.steers.arrived.notified().await;
        }
    }
}
