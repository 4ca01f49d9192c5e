//! Feeds stored reports to the link: each task's in order, the tasks in turn, and few enough at once that the rest
//! wait on disk and not in memory.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use longarm_protocol::{
    Code, Report, Status, TaskId,
    frames::{FromDevice, JournalState},
    wire::{Lane, Outbox},
};

use super::store::{Entry, Store, Unsettled};
use crate::artifacts::{Artifacts, GATEWAY_TOO_OLD};

/// The most reports sent and not yet acknowledged, for one task and in all.
const TASK_WINDOW: i32 = 16;
const LINK_WINDOW: i32 = 256;

struct Outgoing {
    task: Unsettled,
    sent: i32,
    in_line: bool,
}

#[derive(Default)]
pub struct Uplink {
    tasks: HashMap<TaskId, Outgoing>,
    /// Tasks that may have a report to send.
    line: VecDeque<TaskId>,
    in_flight: i32,
    outbox: Option<Arc<Outbox>>,
    has_streams: bool,
    mark: i64,
    acknowledged_mark: i64,
}

impl Uplink {
    pub fn recover(store: &Store) -> rusqlite::Result<Self> {
        store.transaction(true, || {
            let error = Code::Unavailable.because("The computer's daemon stopped during this task, so its outcome is unknown. It will not be run again.");
            store.unsettled()?.into_iter().filter(|(_, task)| !task.ended).try_for_each(|(id, task)| {
                let report = Report::new(id, task.stored + 1, task.mark, Status::Interrupted);
                store.append(&Entry::of(Report { error: Some(error.clone()), ..report }, Artifacts::default()))
            })
        })?;
        let tasks = store
            .unsettled()?
            .into_iter()
            .map(|(id, task)| (id, Outgoing { sent: task.acknowledged, in_line: false, task }));
        let (mark, acknowledged_mark) = store.marks()?;
        Ok(Self { tasks: tasks.collect(), mark, acknowledged_mark, ..Self::default() })
    }

    pub fn acknowledged_mark(&self) -> i64 {
        self.acknowledged_mark
    }

    pub fn is_idle(&self) -> bool {
        self.tasks.is_empty() || self.outbox.is_none()
    }

    pub fn open(&mut self, id: TaskId, mark: i64) {
        self.mark = mark;
        self.tasks.insert(
            id,
            Outgoing {
                task: Unsettled { mark, acknowledged: 0, stored: 0, ended: false },
                sent: 0,
                in_line: false,
            },
        );
    }

    /// If the task is settled, a gateway that still holds it open has lost its outcome. Any other ignores this.
    pub fn claimed_again(&self, id: TaskId) {
        if let Some(outbox) = self.outbox.as_ref().filter(|_| !self.tasks.contains_key(&id)) {
            let error = Code::Unavailable.because(
                "This task was dealt with, but the gateway has lost how it ended. It will not be run again.",
            );
            outbox.push(
                Lane::Bulk,
                &FromDevice::Report(Report {
                    error: Some(error),
                    ..Report::new(id, 0, 0, Status::Interrupted)
                }),
            );
        }
    }

    pub fn stored(&mut self, entry: &Entry) {
        if let Some(outgoing) = self.tasks.get_mut(&entry.task_id) {
            (outgoing.task.stored, outgoing.task.ended) = (entry.seq, entry.is_last);
            self.enqueue(entry.task_id);
        }
    }

    /// For an acknowledgement of a report in flight: its task's mark, its number, and whether it is the last.
    pub fn locate(&self, id: TaskId, seq: i32) -> Option<(i64, i32, bool)> {
        let Outgoing { task, sent, .. } = self.tasks.get(&id)?;
        (task.acknowledged < seq && seq <= *sent).then_some((
            task.mark,
            seq,
            task.ended && seq == task.stored,
        ))
    }

    pub fn acknowledged(&mut self, id: TaskId, seq: i32) {
        let (Some((mark, _, is_last)), Some(outgoing)) = (self.locate(id, seq), self.tasks.get_mut(&id))
        else {
            return;
        };
        self.in_flight -= seq - std::mem::replace(&mut outgoing.task.acknowledged, seq);
        self.acknowledged_mark = self.acknowledged_mark.max(mark);
        if is_last {
            self.tasks.remove(&id);
        } else {
            self.enqueue(id);
        }
    }

    pub fn detach(&mut self, store: &Store) -> JournalState {
        self.outbox = None;
        let open = self.tasks.iter().map(|(&id, outgoing)| (id, outgoing.task.acknowledged)).collect();
        JournalState { id: store.id, mark: self.mark, acknowledged_mark: self.acknowledged_mark, open }
    }

    pub fn attach(&mut self, outbox: Arc<Outbox>, has_streams: bool) {
        (self.outbox, self.has_streams, self.in_flight) = (Some(outbox), has_streams, 0);
        self.line = self.tasks.keys().copied().collect();
        for outgoing in self.tasks.values_mut() {
            (outgoing.sent, outgoing.in_line) = (outgoing.task.acknowledged, true);
        }
    }

    pub fn send_ready(&mut self, store: &Store) -> rusqlite::Result<()> {
        let Some(outbox) = &self.outbox else { return Ok(()) };
        while self.in_flight < LINK_WINDOW
            && let Some(&id) = self.line.front()
        {
            if let Some(outgoing) = self.tasks.get_mut(&id) {
                outgoing.in_line = outgoing.sent < outgoing.task.stored
                    && outgoing.sent - outgoing.task.acknowledged < TASK_WINDOW;
                if outgoing.in_line {
                    let frame = store.frame(outgoing.task.mark, outgoing.sent + 1)?;
                    outbox.push_json(
                        Lane::Bulk,
                        &if self.has_streams { frame } else { without_artifacts(frame) },
                    );
                    outgoing.sent += 1;
                    self.in_flight += 1;
                    self.line.push_back(id);
                }
            }
            self.line.pop_front();
        }
        Ok(())
    }

    fn enqueue(&mut self, id: TaskId) {
        if self.tasks.get_mut(&id).is_some_and(|outgoing| !std::mem::replace(&mut outgoing.in_line, true)) {
            self.line.push_back(id);
        }
    }
}

/// A gateway without streams would pass over artifacts in silence, so the output tells of them. Only a task's last
/// report names any, so no later output is displaced.
fn without_artifacts(frame: Vec<u8>) -> Vec<u8> {
    match serde_json::from_slice(&frame) {
        Ok(FromDevice::Report(mut report)) if !report.artifacts.is_empty() => {
            report.artifacts.clear();
            report.output += &format!("\n[{GATEWAY_TOO_OLD}]");
            serde_json::to_vec(&FromDevice::Report(report)).expect("frames are plain data")
        }
        _ => frame,
    }
}
