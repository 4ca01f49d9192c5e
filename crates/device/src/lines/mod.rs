//! Lines in which tasks wait for those before them.
//!
//! A task joins all its queues at one moment, and so only ever waits for tasks that arrived before it. No circle of
//! waiting can form.

mod queues;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc};

use longarm_protocol::{PeerId, Scope, TaskId};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::queues::Queues;

/// The tasks of a backlog that must keep their order among themselves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Line {
    Workspace(PathBuf),
    /// For tools that have no workspace.
    Scope(Option<Scope>),
    /// What is typed into one command, which must never wait for other work.
    Input(TaskId),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Queue {
    /// A peer's turns, which run one at a time.
    Turns(PeerId),
    /// The backlog tasks that hold up the rest of their line's backlog.
    Unfinished(Line),
    /// Those that also hold up live tasks.
    Starting(Line),
}

#[derive(Default)]
pub struct Lines(Arc<Mutex<Queues<Queue>>>);

/// Membership of a queue, until it is dropped.
struct Ticket {
    queues: Arc<Mutex<Queues<Queue>>>,
    queue: Queue,
    number: u64,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queues.lock().leave(&self.queue, self.number);
    }
}

/// A task's place. It may be dropped at any time: those behind it go on waiting for those ahead of it.
pub struct Place {
    /// All are cancelled once the task may start.
    ahead: [Option<CancellationToken>; 2],
    _turn: Option<Ticket>,
    unfinished: Option<Ticket>,
    starting: Option<Ticket>,
}

impl Lines {
    pub fn join(&self, line: Line, is_backlog: bool, peer: Option<PeerId>) -> Place {
        let queues = &mut *self.0.lock();
        let (turns, starting) = (peer.map(Queue::Turns), Queue::Starting(line.clone()));
        let unfinished = is_backlog.then_some(Queue::Unfinished(line));
        let ahead =
            [turns.as_ref(), unfinished.as_ref().or(Some(&starting))].map(|queue| queues.cleared(queue?));
        let mut join =
            |queue: Queue| Ticket { queues: self.0.clone(), number: queues.join(queue.clone()), queue };
        Place {
            ahead,
            _turn: turns.map(&mut join),
            unfinished: unfinished.map(&mut join),
            starting: is_backlog.then(|| join(starting)),
        }
    }
}

impl Place {
    /// Waits until the task may start. Safe to drop unfinished.
    pub async fn reached(&self) {
        for ahead in self.ahead.iter().flatten() {
            ahead.cancelled().await;
        }
    }

    pub fn holds_its_line(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Lets live tasks start beside this one.
    pub fn end_head_start(&mut self) {
        self.starting = None;
    }

    /// Lets the rest of the line go on. The peer's later turns still wait.
    pub fn release_line(&mut self) {
        (self.starting, self.unfinished) = (None, None);
    }
}
