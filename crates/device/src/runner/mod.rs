//! The one path of a task on the device: wait its turn, make sure that it is still wanted, journal it, run it.

mod deadline;
mod follow_ups;
#[cfg(test)]
mod tests;

use std::{convert::Infallible, sync::Arc, time::Duration};

use longarm_protocol::{
    Report, Result, Status, TaskId,
    frames::{Millis, Order},
    tools::Progress,
};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use self::deadline::Deadline;
use crate::{
    agent_slots::Slot,
    artifacts::Artifacts,
    dispatch::{self, Work},
    job::{Job, Stop},
    lines::{Line, Lines, Place, Precedence},
    services::Services,
    session::{Session, Waiting},
};

/// How long a task of a backlog runs before live tasks start beside it. A short one thus ends first.
const HEAD_START: Duration = Duration::from_millis(250);

/// How long the id of a task that was cancelled unseen is kept. Its order can only be moments behind.
const CANCELLED_UNSEEN: Millis = 600_000;

const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(6);

pub struct Runner {
    services: Arc<Services>,
    lines: Lines,
    started: TaskTracker,
}

struct Accepted {
    order: Order,
    /// One that cannot be run fails when its turn comes.
    work: Result<Work>,
    place: Place,
}

impl Runner {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, lines: Lines::default(), started: TaskTracker::new() }
    }

    /// Takes a delivered task. It has its place from this moment.
    pub fn accept(self: &Arc<Self>, session: &Arc<Session>, order: Order) {
        if order.device_id != self.services.device.id || self.services.running.get(order.id).is_some() {
            return;
        }
        let Some(waiting) = session.delivered(order.id) else { return };
        let work = dispatch::task(&order.operation);
        let (line, precedence) = match &work {
            Ok(work) => (work.line.clone(), work.precedence.clone()),
            Err(_) => (Line::Scope(None), Precedence::Usual),
        };
        let place = self.lines.join(line, precedence, order.backlog, order.operation.peer_id);
        order.operation.peer_id.inspect(|&peer| self.services.agents.make_way(peer));
        let (runner, session) = (self.clone(), session.clone());
        tokio::spawn(
            async move { runner.wait_and_run(&session, waiting, Accepted { order, work, place }).await },
        );
    }

    /// Stops the task if it runs, and makes sure that it never does if it has not started.
    pub fn cancel(&self, session: &Session, id: TaskId) {
        let stop = || self.services.running.get(id).inspect(|job| job.stop(Stop::Cancelled));
        stop();
        tokio::spawn(self.end_unstarted(id, session.gateway_time() + CANCELLED_UNSEEN, Status::Cancelled));
        // On a runtime with several threads, its own claim may have come between the two lines above.
        stop();
        session.withdraw(id);
    }

    /// Stops all work, and starts no more.
    pub async fn shut_down(&self) {
        if self.started.close() {
            self.services.running.stop_all(&Stop::Shutdown);
            let _ = timeout(SHUTDOWN_PATIENCE, self.started.wait()).await;
        }
    }

    async fn wait_and_run(&self, session: &Session, waiting: Waiting, task: Accepted) {
        let (place, needs_slot) = (&task.place, task.work.as_ref().is_ok_and(|work| work.needs_agent_slot));
        // The slot comes last, so whoever has one waits for no other task.
        let turn = async {
            place.reached().await;
            if needs_slot { Some(self.services.device.agent_slots.take().await) } else { None }
        };
        let mut deadline = Deadline::of(&task.order, session);
        let Some(turn) = waiting.until(deadline.wait_for(turn, &self.services.device.journal)).await else {
            return;
        };
        let (expires_at, keep_until) = (deadline.expires_at(), deadline.keep_until());
        match turn {
            Some(slot) => {
                self.run(task, slot, keep_until, || session.gateway_time() > expires_at).await;
            }
            None => self.end_unstarted(task.order.id, keep_until, Status::Expired).await,
        }
    }

    /// Claiming the id is what keeps the task from starting later.
    fn end_unstarted(
        &self,
        id: TaskId,
        keep_until: Millis,
        status: Status,
    ) -> impl Future<Output = ()> + use<> {
        let device = self.services.device.clone();
        let claim = device.journal.claim(id, keep_until);
        async move {
            if let Some(mark) = claim.await {
                let details = serde_json::value::to_raw_value(&Progress {
                    started: Some(false),
                    ..Progress::default()
                })
                .ok();
                device
                    .journal
                    .append(Report { details, ..Report::new(id, 1, mark, status) }, Artifacts::default());
            }
        }
    }

    /// `None` if it must not run.
    async fn run(
        &self,
        task: Accepted,
        slot: Option<Slot>,
        keep_until: Millis,
        has_expired: impl FnOnce() -> bool,
    ) -> Option<Status> {
        let (device, Accepted { order, work, mut place }) = (&self.services.device, task);
        let (job, _started) =
            (Arc::new(Job::new(device.clone(), order.id, order.operation)), self.started.token());
        // Registered first, so that a shutdown either finds the job or is seen here.
        let _registered = self.services.running.register(&job).filter(|_| !self.started.is_closed())?;
        job.begin(device.journal.claim(job.id, keep_until).await?);
        job.hold(slot);
        let work = async {
            tokio::select! {
                biased;
                outcome = async { (work?.begin)(job.clone(), &self.services).await } => outcome,
                never = give_way(&job, &mut place) => match never {},
            }
        };
        // The claim can take long, on a full disk or a computer that fell asleep.
        let (status, error) = if has_expired() { (Status::Expired, None) } else { job.perform(work).await };
        tracing::debug!(task = %job.id, %status, "task ended");
        job.report(status, error);
        Some(status)
    }
}

/// Lets others go on while a task of a backlog runs.
async fn give_way(job: &Job, place: &mut Place) -> Infallible {
    if place.holds_its_line() {
        if timeout(HEAD_START, job.line_released()).await.is_err() {
            place.end_head_start();
            job.line_released().await;
        }
        place.release_line();
    }
    std::future::pending().await
}
