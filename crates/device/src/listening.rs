//! Shows the ports on which a task listens.

use std::{convert::Infallible, sync::Arc, time::Duration};

use crate::{blocking::blocking, job::Job, servers::Starter};

const FIRST_LOOK: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Does `work`, which is that of `starter`.
pub async fn watch<T>(job: &Job, starter: &Arc<Starter>, work: impl Future<Output = T>) -> T {
    let mut shown = Vec::new();
    let outcome = tokio::select! {
        biased;
        outcome = work => outcome,
        never = follow(job, starter, &mut shown) => match never {},
    };
    if !shown.is_empty() {
        job.edit_progress(|progress| progress.ports.clear());
    }
    outcome
}

async fn follow(job: &Job, starter: &Arc<Starter>, shown: &mut Vec<u16>) -> Infallible {
    let mut pause = FIRST_LOOK;
    loop {
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
        let starter = starter.clone();
        let ports = blocking(move || starter.ports()).await;
        // A test's server is gone by the next look, and the tasks behind it should still wait.
        if ports.iter().any(|port| shown.contains(port)) {
            job.release_line();
        }
        if ports != *shown {
            job.edit_progress(|progress| progress.ports = ports.iter().take(64).copied().collect());
            *shown = ports;
        }
    }
}
