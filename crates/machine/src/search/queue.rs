//! Hands out a search's work, lowest path first, until none of it can reach the page.

use std::{
    collections::BTreeMap,
    panic::{self, AssertUnwindSafe},
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{
    page::{Page, Position},
    walk::{Done, Job},
};

/// After this long a search gives what it has and a cursor, before its caller stops waiting.
const PATIENCE: Duration = Duration::from_secs(15);

pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    deadline: Instant,
}

#[derive(Default)]
struct State {
    /// By the lowest position that each can yield.
    jobs: BTreeMap<Position, Job>,
    running: usize,
    page: Page,
}

impl Queue {
    pub fn new(first: Job) -> Self {
        let state = State { jobs: [(Position::default(), first)].into(), ..State::default() };
        Self { state: Mutex::new(state), changed: Condvar::new(), deadline: Instant::now() + PATIENCE }
    }

    pub fn work(&self, mut run: impl FnMut(Job) -> Done) {
        let mut state = self.state.lock();
        loop {
            match state.jobs.pop_first() {
                Some((position, _)) if !state.page.wants(&position) => state.jobs.clear(),
                Some((position, _)) if Instant::now() > self.deadline => state.page.end_at(position),
                Some((_, job)) => {
                    state.running += 1;
                    // The other workers would wait for ever on one that panicked.
                    let done = MutexGuard::unlocked(&mut state, || {
                        panic::catch_unwind(AssertUnwindSafe(|| run(job)))
                    });
                    state.running -= 1;
                    self.changed.notify_all();
                    let done = done.unwrap_or_else(|panic| panic::resume_unwind(panic));
                    state.jobs.extend(done.jobs);
                    done.hits.into_iter().for_each(|(position, hit)| state.page.add(position, hit));
                }
                None if state.running == 0 => return,
                None => self.changed.wait(&mut state),
            }
        }
    }

    pub fn into_page(self) -> Page {
        self.state.into_inner().page
    }
}
