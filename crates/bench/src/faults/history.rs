//! What the clients were told, and when the devices were harmed.

use std::{cell::RefCell, ops::Range, time::Instant};

use serde_json::Value;

pub struct Told {
    /// Its retry token, which the work also writes to the device's record.
    pub key: String,
    pub device: usize,
    /// For a turn. A peer's turns are listed in the order in which they were acknowledged.
    pub peer: Option<String>,
    /// From the first attempt until its end was seen.
    pub life: Range<Instant>,
    /// The output of a run to the end.
    pub expected: String,
    pub cancel_asked: bool,
    /// Every answer that named a task, with output from the start. The last is the final one, if it ended.
    pub answers: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Harm {
    Agent,
    Daemon,
    /// Lost, or replaced by a twin daemon's.
    Journal,
}

#[derive(Default)]
pub struct History {
    pub told: RefCell<Vec<Told>>,
    /// Keys of calls that were refused for good.
    pub refused: RefCell<Vec<(String, Value)>>,
    pub harms: RefCell<Vec<(usize, Harm, Range<Instant>)>>,
}

impl History {
    pub fn was_harmed(&self, device: usize, kinds: &[Harm], during: &Range<Instant>) -> bool {
        let overlaps = |time: &Range<Instant>| time.start <= during.end && during.start <= time.end;
        self.harms
            .borrow()
            .iter()
            .any(|(harmed, kind, time)| *harmed == device && kinds.contains(kind) && overlaps(time))
    }
}
