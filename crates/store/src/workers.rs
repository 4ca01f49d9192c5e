//! The gateway's background work. A worker that dies is logged, counted and started again, and until then the
//! gateway is not ready.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

const RESTART_DELAY: Duration = Duration::from_secs(1);

/// A restarted worker counts as dead until it has lasted this long, so one that keeps dying never looks well.
const PROBATION: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Workers {
    stopping: CancellationToken,
    health: Arc<Mutex<BTreeMap<&'static str, Health>>>,
}

#[derive(Default)]
struct Health {
    is_dead: bool,
    deaths: u64,
}

impl Workers {
    /// Once `stopping` is cancelled, a worker may end.
    pub fn new(stopping: CancellationToken) -> Self {
        Self { stopping, health: Arc::default() }
    }

    /// Keeps `work` running on its own copy of `state`.
    pub fn spawn<S, F>(&self, name: &'static str, state: &S, work: fn(S) -> F)
    where
        S: Clone + Send + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let (workers, state) = (self.clone(), state.clone());
        workers.update(name, |_| ());
        tokio::spawn(async move {
            loop {
                let mut running = tokio::spawn(work(state.clone()));
                if timeout(PROBATION, &mut running).await.is_err() {
                    workers.update(name, |health| health.is_dead = false);
                    let _ = running.await;
                }
                if workers.stopping.is_cancelled() {
                    return;
                }
                tracing::error!(worker = name, "bug: a worker died, and is started again");
                workers.update(name, |health| *health = Health { is_dead: true, deaths: health.deaths + 1 });
                sleep(RESTART_DELAY).await;
            }
        });
    }

    /// The name of one that is not working, if any.
    pub fn dead(&self) -> Option<&'static str> {
        self.health.lock().iter().find(|(_, health)| health.is_dead).map(|(&name, _)| name)
    }

    /// How often each has died.
    pub fn deaths(&self) -> Vec<(&'static str, u64)> {
        self.health.lock().iter().map(|(&name, health)| (name, health.deaths)).collect()
    }

    fn update(&self, name: &'static str, change: impl FnOnce(&mut Health)) {
        change(self.health.lock().entry(name).or_default());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_worker_that_panics_or_returns_is_dead_until_a_restart_has_lasted() {
        let (workers, starts) = (Workers::new(CancellationToken::new()), Arc::new(AtomicU32::new(0)));
        workers.spawn("flaky", &starts, |starts| async move {
            match starts.fetch_add(1, Relaxed) {
                0 => panic!("on purpose"),
                1 => {}
                _ => std::future::pending().await,
            }
        });
        sleep(3 * RESTART_DELAY).await;
        assert_eq!((workers.dead(), starts.load(Relaxed)), (Some("flaky"), 3));
        sleep(PROBATION).await;
        assert_eq!((workers.dead(), workers.deaths()), (None, vec![("flaky", 2)]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_worker_may_end_when_the_gateway_stops() {
        let stopping = CancellationToken::new();
        let workers = Workers::new(stopping.clone());
        workers.spawn("polite", &stopping, CancellationToken::cancelled_owned);
        stopping.cancel();
        sleep(PROBATION).await;
        assert_eq!(workers.deaths(), [("polite", 0)]);
    }
}
