//! Runs work that waits for the disk, away from the daemon's one thread.
//!
//! Waking a thread costs as much as reading a small file. So work joins a queue that a thread is already moving
//! through, and gets a thread of its own only when that queue stands still.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::oneshot, task::spawn_blocking, time::timeout};

const PATIENCE: Duration = Duration::from_millis(1);

struct Queue {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    /// How many were ever taken from the front.
    taken: usize,
    /// When a thread last took work or was called for, unless one has since found none.
    moved: Option<Instant>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { waiting: VecDeque::new(), taken: 0, moved: None });

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, mut done) = oneshot::channel();
    let number = {
        let mut queue = QUEUE.lock();
        queue.waiting.push_back(Box::new(move || drop(sender.send(catch_unwind(AssertUnwindSafe(work))))));
        queue.taken + queue.waiting.len()
    };
    call_for_a_thread(|queue| queue.moved.is_none_or(|moved| moved.elapsed() > PATIENCE));
    let outcome = match timeout(PATIENCE, &mut done).await {
        Ok(outcome) => outcome,
        Err(_) => {
            call_for_a_thread(|queue| queue.taken < number);
            done.await
        }
    };
    outcome.expect("queued work always answers").unwrap_or_else(|panic| resume_unwind(panic))
}

fn call_for_a_thread(is_needed: impl FnOnce(&Queue) -> bool) {
    let mut queue = QUEUE.lock();
    if is_needed(&queue) {
        queue.moved = Some(Instant::now());
        drop(queue);
        spawn_blocking(|| std::iter::from_fn(take).for_each(|work| work()));
    }
}

fn take() -> Option<Box<dyn FnOnce() + Send>> {
    let mut queue = QUEUE.lock();
    let work = queue.waiting.pop_front();
    queue.taken += usize::from(work.is_some());
    queue.moved = work.is_some().then(Instant::now);
    work
}
