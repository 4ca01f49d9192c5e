//! The bounded wait that every task's call ends with.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::future::select_all;
use longarm_ledger::tasks::{Snapshot, Task, Watch};
use longarm_protocol::{Result, Status, budget, tools::TaskView};
use tokio::time::{Instant, sleep_until};

use crate::{
    call::Call,
    view::{Sighting, Views},
};

const DEFAULT_SECONDS: f64 = 25.0;
const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

pub struct Watched {
    pub snapshot: Arc<Snapshot>,
    watch: Watch,
}

impl Watched {
    /// `task` is as read after `watch` began.
    pub fn new(task: Task, watch: Watch) -> Self {
        Self { snapshot: Arc::new(task.into()), watch }
    }

    pub fn task(&self) -> &Task {
        &self.snapshot.task
    }

    /// Whether it goes on by itself.
    pub fn is_under_way(&self) -> bool {
        matches!(self.task().status(), Status::Queued | Status::Running)
    }
}

pub struct Wait {
    pub replayed: bool,
    /// Where in the output the caller is, if it is paging.
    pub position: Option<i64>,
    pub seconds: Option<f64>,
}

impl Call<'_> {
    pub fn views(&self) -> Views<'_> {
        Views { ledger: self.ledger, public_url: &self.services.front.public_url }
    }

    /// Waits until the task ends or needs a person, or the time is up, and returns it as it then stands.
    pub async fn follow(&self, mut watched: Watched, wait: Wait) -> Result<TaskView> {
        let task = watched.task();
        self.reached.task_id.get_or_init(|| task.id);
        let device = self.get_device(task.device_id).await?;
        let online = task.status().is_final() || self.ledger.links.is_online(&device).await;
        // A caller who is paging has no reason to wait while a whole page lies ready.
        let page_is_ready =
            wait.position.is_some_and(|read| task.output_length - read >= (budget::RESULT / 2) as i64);
        if online && !page_is_ready {
            self.wait_for_any(std::slice::from_mut(&mut watched), wait.seconds).await?;
        }
        if !self.host.hung_up.is_cancelled() {
            self.ledger.tasks.mark_caller_told(watched.task()).await?;
        }
        let sighting = Sighting { position: wait.position.unwrap_or(0), replayed: wait.replayed, online };
        self.views().task(&watched.snapshot, sighting).await
    }

    /// Waits until one of the tasks ends or needs a person, or the time is up. There must be at least one.
    pub async fn wait_for_any(&self, tasks: &mut [Watched], seconds: Option<f64>) -> Result<()> {
        let seconds = seconds.unwrap_or(DEFAULT_SECONDS).min(self.services.limits.max_wait_seconds.into());
        let start = Instant::now();
        let deadline = start + Duration::from_secs_f64(seconds);
        let first_alarm =
            if self.host.progress.is_some() { deadline.min(start + FIRST_PROGRESS) } else { deadline };
        let (mut alarm, mut waiting) = (pin!(sleep_until(first_alarm)), seconds > 0.0);
        while waiting && tasks.iter().all(Watched::is_under_way) {
            tokio::select! {
                biased;
                changed = first_to_change(tasks) => {
                    self.refresh(&mut tasks[changed]).await?;
                    waiting = Instant::now() < deadline;
                }
                () = &mut alarm => {
                    waiting = Instant::now() < deadline;
                    if !waiting {
                        // A commit whose acknowledgement was lost wakes nobody.
                        self.refresh_all(tasks).await?;
                    } else if let Some(progress) = &self.host.progress {
                        progress(start.elapsed().as_secs_f64(), describe(tasks)).await;
                        alarm.as_mut().reset(deadline.min(Instant::now() + PROGRESS_INTERVAL));
                    }
                }
                () = self.host.hung_up.cancelled() => waiting = false,
                () = self.services.stopping.cancelled() => waiting = false,
            }
        }
        Ok(())
    }

    async fn refresh_all(&self, tasks: &mut [Watched]) -> Result<()> {
        for watched in tasks {
            self.refresh(watched).await?;
        }
        Ok(())
    }

    async fn refresh(&self, watched: &mut Watched) -> Result<()> {
        watched.snapshot = self.ledger.tasks.refresh(&watched.watch, watched.task()).await?;
        Ok(())
    }
}

/// The place of a task that may have changed.
async fn first_to_change(tasks: &mut [Watched]) -> usize {
    match tasks {
        [only] => (only.watch.changed().await, 0).1,
        several => select_all(several.iter_mut().map(|watched| Box::pin(watched.watch.changed()))).await.1,
    }
}

fn describe(tasks: &[Watched]) -> String {
    let [only] = tasks else { return format!("Waiting for the first of {} tasks", tasks.len()) };
    let task = only.task();
    let state =
        task.progress().phase.map_or_else(|| task.status().to_string(), |phase| budget::brief(&phase, 400));
    format!("Task {}: {state}, {} bytes of output", task.id, task.output_length)
}
