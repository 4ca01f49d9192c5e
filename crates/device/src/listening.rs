//! Shows the ports on which a task listens.

use std::{convert::Infallible, time::Duration};

use longarm_machine::process::Family;

use crate::{blocking::blocking, job::Job};

const FIRST_LOOK: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Does `work`, whose processes are `family`. The ports in `own` are an agent's, and serve no task.
pub async fn watch<T>(job: &Job, family: &Family, own: &[u16], work: impl Future<Output = T>) -> T {
    let mut shown = Vec::new();
    let outcome = tokio::select! {
        biased;
        outcome = work => outcome,
        never = follow(job, family, own, &mut shown) => match never {},
    };
    if !shown.is_empty() {
        job.edit_progress(|progress| progress.ports.clear());
    }
    outcome
}

pub async fn ports_of(family: &Family) -> Vec<u16> {
    let family = family.clone();
    blocking(move || family.ports()).await
}

async fn follow(job: &Job, family: &Family, own: &[u16], shown: &mut Vec<u16>) -> Infallible {
    let mut pause = FIRST_LOOK;
    loop {
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
        let mut ports = ports_of(family).await;
        ports.retain(|port| !own.contains(port));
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
