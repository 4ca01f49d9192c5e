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
    /// What is said to one task, which must never wait for other work.
    Input(TaskId),
}

/// What a task needs beyond its place in a line. These orders hold even while a person is being asked, since the
/// result would otherwise be wrong.
#[derive(Clone, Debug, Default)]
pub enum Precedence {
    #[default]
    Usual,
    /// It may never end, so nothing waits for that.
    OpenEnded,
    /// It changes this file of its workspace, after the earlier tasks that do.
    File(PathBuf),
    /// It takes in the whole folder, so it comes after the backlogs of all workspaces in and around it.
    WholeFolder,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Queue {
    /// A peer's turns, which run one at a time.
    Turns(PeerId),
    /// The changes to one file.
    File(PathBuf),
    /// A workspace's backlog tasks that will end and have not.
    Unended(PathBuf),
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
    ahead: Vec<CancellationToken>,
    _until_its_end: Vec<Ticket>,
    unfinished: Option<Ticket>,
    starting: Option<Ticket>,
}

impl Lines {
    pub fn join(&self, line: Line, precedence: Precedence, is_backlog: bool, peer: Option<PeerId>) -> Place {
        let queues = &mut *self.0.lock();
        let (starting, unfinished) =
            (Queue::Starting(line.clone()), is_backlog.then(|| Queue::Unfinished(line.clone())));
        let mut until_its_end = Vec::from_iter(peer.map(Queue::Turns));
        let mut awaited = vec![unfinished.clone().unwrap_or_else(|| starting.clone())];
        let mut unended = None;
        if let Line::Workspace(folder) = line {
            let is_near = |queue: &&Queue| matches!(queue, Queue::Unended(other) if other.starts_with(&folder) || folder.starts_with(other));
            match &precedence {
                Precedence::File(path) => until_its_end.push(Queue::File(folder.join(path))),
                Precedence::WholeFolder => awaited.extend(queues.names().filter(is_near).cloned()),
                Precedence::Usual | Precedence::OpenEnded => {}
            }
            unended = (is_backlog && !matches!(precedence, Precedence::OpenEnded))
                .then_some(Queue::Unended(folder));
        }
        let ahead = awaited.iter().chain(&until_its_end).filter_map(|queue| queues.cleared(queue)).collect();
        let mut join =
            |queue: Queue| Ticket { queues: self.0.clone(), number: queues.join(queue.clone()), queue };
        Place {
            ahead,
            _until_its_end: until_its_end.into_iter().chain(unended).map(&mut join).collect(),
            unfinished: unfinished.map(&mut join),
            starting: is_backlog.then(|| join(starting)),
        }
    }
}

impl Place {
    /// Waits until the task may start. Safe to drop unfinished.
    pub async fn reached(&self) {
        for ahead in &self.ahead {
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
