//! A device's live link, as the rest of the gateway uses it.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use longarm_protocol::{
    AccountId, Artifact, Code, DeviceId, JournalId, Result, TaskId,
    frames::{FromGateway, Goodbye, Operation, Order, Reply},
    refuse,
    stream::{Source, Streams},
    wire::{Lane, Outbox},
};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// Under the minute at which hosts cut a call.
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(45);

const MAX_OPEN_QUERIES: usize = 512;

/// Each is held whole, and more at once would arrive no sooner.
const MAX_FETCHES: usize = 4;

/// With more than this waiting for the socket, tasks stay in the database and queries are refused.
pub const MAX_UNSENT: usize = 1 << 20;

pub struct Link {
    pub id: Uuid,
    pub device_id: DeviceId,
    pub account_id: AccountId,
    pub journal_id: JournalId,
    pub outbox: Arc<Outbox>,
    pub streams: Streams,
    pub sync_requested: Notify,
    pub closing: CancellationToken,
    pub goodbye: OnceLock<Goodbye>,
    delivery: Mutex<Delivery>,
    queries: Mutex<Queries>,
    fetches: Semaphore,
    pub uploads: Arc<Semaphore>,
}

/// Keeps tasks in their stored order, though they come both from admission and from the database.
#[derive(Default)]
struct Delivery {
    /// Counts the requests for a sync since the link last caught up.
    behind: u64,
    /// Newly admitted tasks that must wait for the sync.
    held: Vec<Order>,
    /// Unfinished tasks that this link has carried.
    written: HashSet<TaskId>,
}

#[derive(Default)]
struct Queries {
    last_number: u64,
    open: HashMap<u64, oneshot::Sender<Result<Reply>>>,
}

impl Link {
    pub fn new(id: Uuid, device_id: DeviceId, account_id: AccountId, journal_id: JournalId) -> Self {
        let outbox = Arc::<Outbox>::default();
        let link = Self {
            id,
            device_id,
            account_id,
            journal_id,
            streams: Streams::over(outbox.clone()),
            outbox,
            sync_requested: Notify::new(),
            closing: CancellationToken::new(),
            goodbye: OnceLock::new(),
            delivery: Mutex::default(),
            queries: Mutex::default(),
            fetches: Semaphore::new(MAX_FETCHES),
            uploads: Arc::new(Semaphore::new(MAX_FETCHES)),
        };
        link.request_sync();
        link
    }

    pub fn send(&self, frame: &FromGateway) {
        self.outbox.push(Lane::Quick, frame);
    }

    pub fn close(&self, goodbye: Goodbye) {
        let _ = self.goodbye.set(goodbye);
        self.closing.cancel();
    }

    /// Sends a task that was just stored as sent to this link's journal.
    pub fn deliver(&self, order: Order) {
        let mut delivery = self.delivery.lock();
        if self.outbox.waiting(Lane::Bulk) > MAX_UNSENT {
            drop(delivery);
            self.request_sync();
        } else if delivery.behind > 0 {
            delivery.held.push(order);
        } else {
            self.write(&mut delivery, order);
        }
    }

    /// Has the link compare itself with the database and send what the device lacks.
    pub fn request_sync(&self) {
        self.delivery.lock().behind += 1;
        self.sync_requested.notify_one();
    }

    /// A token for [`Self::finish_sync`]. The tasks held so far are committed, so the sync will find them.
    pub fn begin_sync(&self) -> u64 {
        let mut delivery = self.delivery.lock();
        delivery.held = Vec::new();
        delivery.behind
    }

    pub fn finish_sync(&self, begun: u64) {
        let mut delivery = self.delivery.lock();
        if delivery.behind == begun {
            delivery.behind = 0;
            for order in std::mem::take(&mut delivery.held) {
                self.write(&mut delivery, order);
            }
        }
    }

    pub fn has_written(&self, task: TaskId) -> bool {
        self.delivery.lock().written.contains(&task)
    }

    pub fn write_from_sync(&self, order: Order) {
        self.write(&mut self.delivery.lock(), order);
    }

    pub fn forget_finished(&self, task: TaskId) {
        self.delivery.lock().written.remove(&task);
    }

    fn write(&self, delivery: &mut Delivery, order: Order) {
        if delivery.written.insert(order.id) {
            self.outbox.push(Lane::Bulk, &FromGateway::Task(order));
        }
    }

    pub async fn ask(&self, operation: Operation) -> Result<Reply> {
        let (sender, reply) = oneshot::channel();
        let number = {
            let queries = &mut *self.queries.lock();
            if queries.open.len() >= MAX_OPEN_QUERIES {
                queries.open.retain(|_, waiter| !waiter.is_closed());
            }
            if queries.open.len() >= MAX_OPEN_QUERIES || self.outbox.waiting(Lane::Quick) > MAX_UNSENT {
                refuse!(
                    RateLimited,
                    "The computer has too many reads waiting ({MAX_OPEN_QUERIES} at most). Repeat the call in a moment."
                );
            }
            queries.last_number += 1;
            queries.open.insert(queries.last_number, sender);
            queries.last_number
        };
        self.send(&FromGateway::Query { number, operation });
        let lost = || {
            Code::DeviceOffline.because(
                "The computer's link closed just now, before it answered. Repeat the call in a moment.",
            )
        };
        match tokio::time::timeout(QUERY_TIMEOUT, self.closing.run_until_cancelled(reply)).await {
            Ok(answered) => answered.and_then(Result::ok).ok_or_else(lost)?,
            Err(_) => refuse!(
                Unavailable,
                "The computer did not answer within {} s. Ask for less, or try again.",
                QUERY_TIMEOUT.as_secs()
            ),
        }
    }

    /// False if no such query was asked.
    pub fn answer(&self, number: u64, result: Result<Reply>) -> bool {
        self.queries.lock().open.remove(&number).map(|waiter| waiter.send(result)).is_some()
    }

    pub async fn fetch(&self, artifact: &Artifact) -> Result<Vec<u8>> {
        let _turn = self.fetches.acquire().await;
        self.streams.open(&Source::Artifact(artifact.id))?.read_whole(artifact.size).await
    }
}
