//! What belongs to one connection to the gateway, and ends with it.

mod clock;
mod reply_artifacts;

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, OnceLock},
};

use longarm_protocol::{
    LinkFeature, TaskId, UploadId,
    frames::{FromDevice, Millis},
    stream::{ByteStream, Streams},
    wire::{Lane, Outbox},
};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub use self::clock::Moment;
use self::{clock::Reading, reply_artifacts::ReplyArtifacts};

pub struct Session {
    pub outbox: Arc<Outbox>,
    pub streams: Streams,
    pub reply_artifacts: ReplyArtifacts,
    /// Tasks that have not started by then are dropped. The next link brings them again, if they are still wanted.
    pub closed: CancellationToken,
    gateway_features: OnceLock<Vec<LinkFeature>>,
    clock: Mutex<Reading>,
    pings: Mutex<Pings>,
    /// By the number under which each was asked for.
    wanted_uploads: Mutex<HashMap<u64, oneshot::Sender<ByteStream>>>,
    /// The tasks that it delivered and that have yet to start.
    waiting: Mutex<HashMap<TaskId, CancellationToken>>,
}

#[derive(Default)]
struct Pings {
    last_number: u64,
    unanswered: HashMap<u64, (Moment, oneshot::Sender<Millis>)>,
}

/// A delivered task, for as long as it waits to start.
pub struct Waiting {
    session: Arc<Session>,
    id: TaskId,
    withdrawn: CancellationToken,
}

impl Session {
    /// To be made just before the hello is sent.
    pub fn begin() -> Arc<Self> {
        let outbox = Arc::<Outbox>::default();
        Arc::new(Self {
            streams: Streams::over(outbox.clone()),
            outbox,
            reply_artifacts: ReplyArtifacts::default(),
            closed: CancellationToken::new(),
            gateway_features: OnceLock::new(),
            clock: Mutex::new(Reading { asked: Moment::now(), answer: 0 }),
            pings: Mutex::default(),
            wanted_uploads: Mutex::default(),
            waiting: Mutex::default(),
        })
    }

    pub fn welcomed(&self, now: Millis, features: Vec<LinkFeature>) {
        self.clock.lock().answer = now;
        let _ = self.gateway_features.set(features);
    }

    pub fn close(&self) {
        self.closed.cancel();
        self.streams.close();
    }

    pub fn gateway_has(&self, feature: LinkFeature) -> bool {
        self.gateway_features.get().is_some_and(|features| features.contains(&feature))
    }

    /// The latest that it can be on the gateway.
    pub fn gateway_time(&self) -> Millis {
        self.clock.lock().now()
    }

    /// Asks the gateway's time, and about `task_id`. If that task was cancelled, we know before this answers.
    pub fn ping(&self, task_id: Option<TaskId>) -> oneshot::Receiver<Millis> {
        let (sender, answer) = oneshot::channel();
        let pings = &mut *self.pings.lock();
        pings.last_number += 1;
        pings.unanswered.insert(pings.last_number, (Moment::now(), sender));
        self.outbox.push(Lane::Quick, &FromDevice::Ping { number: pings.last_number, task_id });
        answer
    }

    pub fn pong(&self, number: u64, now: Millis) {
        if let Some((asked, waiter)) = self.pings.lock().unanswered.remove(&number) {
            *self.clock.lock() = Reading { asked, answer: now };
            let _ = waiter.send(now);
        }
    }

    pub fn want_upload(&self, id: UploadId, start: u64) -> oneshot::Receiver<ByteStream> {
        let ((sender, stream), number) = (oneshot::channel(), rand::random());
        let mut wanted = self.wanted_uploads.lock();
        wanted.retain(|_, waiter| !waiter.is_closed());
        wanted.insert(number, sender);
        self.outbox.push(Lane::Quick, &FromDevice::WantUpload { number, id, start });
        stream
    }

    pub fn upload_arrived(&self, number: u64, stream: ByteStream) {
        let waiter = self.wanted_uploads.lock().remove(&number);
        waiter.map(|waiter| waiter.send(stream));
    }

    /// `None` if the task is waiting already.
    pub fn delivered(self: &Arc<Self>, id: TaskId) -> Option<Waiting> {
        let (mut waiting, withdrawn) = (self.waiting.lock(), self.closed.child_token());
        let Entry::Vacant(entry) = waiting.entry(id) else { return None };
        entry.insert(withdrawn.clone());
        Some(Waiting { session: self.clone(), id, withdrawn })
    }

    /// Ends the task's wait, if it is waiting.
    pub fn withdraw(&self, id: TaskId) {
        self.waiting.lock().get(&id).inspect(|withdrawn| withdrawn.cancel());
    }
}

impl Waiting {
    /// `None` if the task is withdrawn or the link ends.
    pub async fn until<T>(self, ready: impl Future<Output = T>) -> Option<T> {
        let outcome = self.withdrawn.run_until_cancelled(ready).await;
        // The link's end drops the tasks ahead of this one too, which must not pass for its turn.
        outcome.filter(|_| !self.session.closed.is_cancelled())
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.session.waiting.lock().remove(&self.id);
    }
}
