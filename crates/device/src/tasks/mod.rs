//! The one path of a task on the device: wait its turn, make sure that it is still wanted, journal it, run it.

mod approval;
mod draft;
mod job;
mod lanes;

use std::{
    collections::{HashMap, hash_map::Entry},
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

pub use approval::Ask;
use futures_util::FutureExt;
pub use job::Job;
use job::Stop;
use lanes::{Lanes, Place};
use longarm_protocol::{
    ApprovalId, Code, Decision, Error, Report, Result, Status, TaskId, fields,
    frames::{Millis, Order},
};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use crate::{
    daemon::Daemon,
    dispatch::{self, Work},
    link::Session,
    policy::Rules,
};

/// An order older than this may have lain in a dead socket or a queue, so the gateway is asked before it starts.
const FRESH: Millis = 500;

/// How long the gateway's word on that holds. An older answer may have lain in the socket during sleep.
const CONFIRMED: Millis = 3_000;

/// How long the id of a task that was cancelled unseen is kept. Its order can only be moments behind.
const CANCELLED_UNSEEN: Millis = 600_000;

const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(6);

pub struct Runner {
    running: Mutex<HashMap<TaskId, Arc<Job>>>,
    lanes: Lanes,
    agent_slots: Mutex<(usize, Arc<Semaphore>)>,
    started: TaskTracker,
}

impl Default for Runner {
    fn default() -> Self {
        let agent_slots = Mutex::new((0, Arc::new(Semaphore::new(0))));
        Self { running: Mutex::default(), lanes: Lanes::default(), agent_slots, started: TaskTracker::new() }
    }
}

impl Runner {
    pub fn running(&self, id: TaskId) -> Option<Arc<Job>> {
        self.running.lock().get(&id).cloned()
    }

    /// A task other than `except` that is at work in `folder`.
    pub fn other_user_of(&self, folder: &std::path::Path, except: TaskId) -> Option<TaskId> {
        self.running.lock().values().find(|job| job.id != except && job.works_in(folder)).map(|job| job.id)
    }

    pub fn decide(&self, task: TaskId, approval: ApprovalId, decision: Decision) {
        self.running(task).inspect(|job| job.decide(approval, decision));
    }

    pub fn set_agent_slots(&self, count: usize) {
        let mut slots = self.agent_slots.lock();
        if slots.0 != count {
            // Turns under way keep their old slots, so a changed limit holds fully once they end.
            let old = std::mem::replace(&mut *slots, (count, Arc::new(Semaphore::new(count))));
            old.1.close();
        }
    }

    async fn agent_slot(&self) -> OwnedSemaphorePermit {
        loop {
            let slots = self.agent_slots.lock().1.clone();
            if let Ok(slot) = slots.acquire_owned().await {
                return slot;
            }
        }
    }

    pub fn stop_disallowed(&self, rules: &Rules) {
        self.running.lock().values().for_each(|job| job.stop_unless_allowed(rules));
    }

    /// Stops all work, and starts no more.
    pub async fn shut_down(&self) {
        if self.started.close() {
            self.running.lock().values().for_each(|job| job.stop(Stop::Shutdown));
            let _ = tokio::time::timeout(SHUTDOWN_PATIENCE, self.started.wait()).await;
        }
    }
}

/// Takes a delivered task. It keeps its place among its peer's turns from this moment.
pub fn accept(daemon: &Arc<Daemon>, session: &Arc<Session>, order: Order) {
    if order.device_id != daemon.id || daemon.runner.running(order.id).is_some() {
        return;
    }
    let mut place = daemon.runner.lanes.join(&order);
    let (daemon, session) = (daemon.clone(), session.clone());
    tokio::spawn(async move {
        let work = dispatch::task(&order.operation);
        let needs_slot = work.as_ref().is_ok_and(|work| work.needs_agent_slot);
        let id = order.id;
        match session
            .closed
            .run_until_cancelled(wait_to_start(&daemon, &session, &order, &mut place, needs_slot))
            .await
        {
            Some(Turn::Start(_slot)) => run(&daemon, &session, order, work, &mut place).await,
            Some(Turn::Expired) => end_unstarted(&daemon, id, order.expires_at, Status::Expired).await,
            None => {}
        }
        place.leave().await;
    });
}

/// Stops the task if it runs, and makes sure that it never does if it has not started.
pub fn cancel(daemon: &Arc<Daemon>, id: TaskId, gateway_time: Millis) {
    daemon.runner.running(id).inspect(|job| job.stop(Stop::Cancelled));
    tokio::spawn(end_unstarted(daemon, id, gateway_time + CANCELLED_UNSEEN, Status::Cancelled));
    // On a runtime with several threads, its own claim may have come between the two lines above.
    daemon.runner.running(id).inspect(|job| job.stop(Stop::Cancelled));
}

/// Claiming the id is what keeps the task from starting later.
fn end_unstarted(
    daemon: &Arc<Daemon>,
    id: TaskId,
    keep_until: Millis,
    status: Status,
) -> impl Future<Output = ()> + use<> {
    let (daemon, claim) = (daemon.clone(), daemon.journal.claim(id, keep_until));
    async move {
        if let Some(mark) = claim.await {
            let details = serde_json::value::to_raw_value(&fields! { "started": false }).ok();
            daemon.journal.append(Report { details, ..Report::new(id, 1, mark, status) });
        }
    }
}

enum Turn {
    Start(Option<OwnedSemaphorePermit>),
    Expired,
}

async fn wait_to_start(
    daemon: &Daemon,
    session: &Session,
    order: &Order,
    place: &mut Place,
    needs_slot: bool,
) -> Turn {
    let expired = async {
        loop {
            let remaining = order.expires_at.saturating_sub(session.gateway_time()).max(100);
            tokio::time::sleep(Duration::from_millis(remaining as u64)).await;
            if session.ping(None).await.is_ok_and(|now| now > order.expires_at) {
                break;
            }
        }
    };
    let ready = async {
        place.reached().await;
        if needs_slot { Some(daemon.runner.agent_slot().await) } else { None }
    };
    let slot = tokio::select! {
        biased;
        slot = ready => slot,
        () = expired => return Turn::Expired,
    };
    let mut trusted_until = order.sent_at + FRESH;
    while session.gateway_time() > trusted_until.min(order.expires_at) {
        match session.ping(Some(order.id)).await {
            Ok(now) if now <= order.expires_at => trusted_until = now + CONFIRMED,
            _ => return Turn::Expired,
        }
    }
    Turn::Start(slot)
}

async fn run(daemon: &Arc<Daemon>, session: &Session, order: Order, work: Result<Work>, place: &mut Place) {
    let (runner, id, keep_until) = (&daemon.runner, order.id, order.expires_at);
    let job = Arc::new(Job::new(daemon.clone(), order));
    let _started = match runner.running.lock().entry(id) {
        Entry::Vacant(entry) if !runner.started.is_closed() => {
            (entry.insert(job.clone()), runner.started.token()).1
        }
        _ => return,
    };
    if let Some(mark) = daemon.journal.claim(id, keep_until).await {
        job.begin(mark);
        // The claim can take long, on a full disk or a computer that fell asleep.
        let (status, error) = if session.gateway_time() > keep_until {
            (Status::Expired, None)
        } else {
            perform(&job, work, place).await
        };
        tracing::debug!(task = %id, %status, "task ended");
        job.finish(status, error);
    }
    runner.running.lock().remove(&id);
}

async fn perform(job: &Arc<Job>, work: Result<Work>, place: &mut Place) -> (Status, Option<Error>) {
    let outcome = async {
        job.check_stop().inspect_err(|_| job.set(fields! { "started": false }))?;
        (work?.begin)(job.clone()).await
    };
    let outcome = tokio::select! {
        biased;
        outcome = AssertUnwindSafe(outcome).catch_unwind() => outcome,
        never = job.report_as_it_goes() => match never {},
        never = place.give_way() => match never {},
    };
    let unknown = |cause: &str| {
        (Status::Interrupted, Some(Code::Unavailable.because(format!("{cause} It will not be run again."))))
    };
    match (outcome, job.stop_reason()) {
        (Ok(Ok(())), _) => (Status::Completed, None),
        (Ok(Err(_)), Some(Stop::Cancelled)) => (Status::Cancelled, None),
        (Ok(Err(_)), Some(Stop::Shutdown)) => unknown("The computer's daemon was stopped during this task."),
        (Ok(Err(error)), _) => (Status::Failed, Some(error)),
        (Err(_), _) => {
            unknown("The computer's daemon hit a fault during this task; its log has the details.")
        }
    }
}
