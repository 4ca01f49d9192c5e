//! The bounded wait that every task's call ends with.

use std::{pin::pin, sync::Arc, time::Duration};

use longarm_protocol::{Code, Fields, Result, Status, budget, fields};
use tokio::time::{Instant, sleep_until};

use super::Call;
use crate::{
    devices,
    tasks::{Snapshot, Task, Watch, view::View},
};

const DEFAULT_SECONDS: f64 = 25.0;
const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

pub struct Wait {
    /// As read after `watch` began.
    pub task: Task,
    pub watch: Watch,
    pub replayed: bool,
    /// Where in the output the caller is.
    pub position: i64,
    pub seconds: Option<f64>,
    /// A caller who is paging has no reason to wait while a whole page lies ready.
    pub ends_on_full_page: bool,
}

impl Call {
    /// Waits until the task ends or needs a person, or the time is up, and returns it as it then stands.
    pub async fn follow(&self, wait: Wait) -> Result<Fields> {
        let id = wait.task.id;
        // A caller who is not told the id would start the work again.
        let unreadable = "The task is stored, but the gateway cannot read it just now. Follow it with task_status; do not send it again.";
        let last_known = || fields! { "task_id": id, "error": Code::Unavailable.because(unreadable) };
        Ok(self.wait_and_view(wait).await.unwrap_or_else(|_| last_known()))
    }

    async fn wait_and_view(&self, mut wait: Wait) -> Result<Fields> {
        let gateway = &self.gateway;
        let device = devices::get(gateway, self.account(), wait.task.device_id).await?;
        let seconds =
            wait.seconds.unwrap_or(DEFAULT_SECONDS).min(gateway.settings.limits.max_wait_seconds.into());
        let start = Instant::now();
        let deadline = start + Duration::from_secs_f64(seconds);
        let online = wait.task.status().is_final() || devices::is_online(gateway, &device).await;
        let page_is_ready =
            wait.ends_on_full_page && wait.task.output_length - wait.position >= (budget::RESULT / 2) as i64;

        let mut snapshot = Arc::new(Snapshot::from(wait.task));
        let mut waiting = online && seconds > 0.0 && !page_is_ready;
        let mut timer = pin!(sleep_until(if self.host.progress.is_some() {
            deadline.min(start + FIRST_PROGRESS)
        } else {
            deadline
        }));
        while waiting && matches!(snapshot.task.status(), Status::Queued | Status::Running) {
            tokio::select! {
                biased;
                () = wait.watch.changed() => {
                    snapshot = wait.watch.refresh(&snapshot.task).await?;
                    waiting = Instant::now() < deadline;
                }
                () = &mut timer => {
                    waiting = Instant::now() < deadline;
                    if !waiting {
                        // A commit whose acknowledgement was lost wakes nobody.
                        snapshot = wait.watch.refresh(&snapshot.task).await?;
                    } else if let Some(progress) = &self.host.progress {
                        progress(start.elapsed().as_secs_f64(), describe(&snapshot.task)).await;
                        timer.as_mut().reset(deadline.min(Instant::now() + PROGRESS_INTERVAL));
                    }
                }
                () = self.host.hung_up.cancelled() => waiting = false,
                () = gateway.stopping.cancelled() => waiting = false,
            }
        }
        View { snapshot: &snapshot, position: wait.position, replayed: wait.replayed, online }
            .fields(gateway)
            .await
    }
}

fn describe(task: &Task) -> String {
    let phase = task.details.as_ref().and_then(|details| details.get("phase")?.as_str());
    let state = phase.map_or_else(|| task.status().to_string(), |phase| budget::brief(phase, 400));
    format!("Task {}: {state}, {} bytes of output", task.id, task.output_length)
}
