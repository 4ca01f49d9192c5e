//! Tells whether sandboxed work can have made a change. A watcher sees no author, but what has not run has not written.

use std::{
    collections::HashSet,
    fs,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;

use crate::process::Family;

/// The system adds up a running process's time only at each tick of its clock.
const CLOCK_TICK: Duration = Duration::from_millis(11);

/// With more, looking at each costs more than it tells.
const FEW_WORKERS: usize = 4;

/// The sandboxed work that can write below one root.
pub(in crate::sandbox) struct Activity {
    pub root: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    workers: Vec<Arc<Worker>>,
    /// Something has run since the last review began.
    has_run: bool,
    /// Something ran before the review that is under way.
    had_run: bool,
    /// After a crash: the last moment at which anything can have run.
    ran_until: Option<SystemTime>,
}

pub(in crate::sandbox) struct Worker {
    family: Family,
    trace: Mutex<Trace>,
}

#[derive(Default)]
struct Trace {
    /// An agent's processes from before its first turn. Their timers run between turns, so only their writes count then.
    own: Option<HashSet<i32>>,
    is_resting: bool,
    /// Each process, with a number that grows as it works.
    last: Option<Vec<(i32, u64)>>,
}

impl Worker {
    pub fn new(family: Family) -> Arc<Self> {
        Arc::new(Self { family, trace: Mutex::default() })
    }

    pub fn set_resting(&self, is_resting: bool) {
        let mut trace = self.trace.lock();
        (trace.is_resting, trace.last) = (is_resting, None);
        if is_resting && trace.own.is_none() {
            trace.own = Some(self.family.members().into_iter().collect());
        }
    }

    fn has_run(&self) -> bool {
        let mut trace = self.trace.lock();
        let is_own = |id: &i32| trace.is_resting && trace.own.as_ref().is_some_and(|own| own.contains(id));
        let work = |id: i32| (id, if is_own(&id) { written_by(id) } else { processor_time_of(id) });
        let now = Some(self.family.members().into_iter().map(work).collect());
        std::mem::replace(&mut trace.last, now) != trace.last
    }
}

/// The bytes that it has written to disk, and the page faults of the children that it has had.
fn written_by(process: i32) -> u64 {
    let read = |name: &str| fs::read_to_string(format!("/proc/{process}/{name}")).unwrap_or_default();
    let (io, stat) = (read("io"), read("stat"));
    let bytes = io.lines().find_map(|line| line.strip_prefix("write_bytes: "));
    let faults = stat.rsplit(')').next().and_then(|fields| fields.split_whitespace().nth(8));
    [bytes, faults].into_iter().flatten().filter_map(|number| number.parse::<u64>().ok()).sum()
}

/// In nanoseconds, for all of its threads.
#[expect(unsafe_code, reason = "another process's clock has no safe interface")]
fn processor_time_of(process: i32) -> u64 {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both outlive the calls that fill them in.
    unsafe {
        if libc::clock_getcpuclockid(process, &raw mut clock) == 0 {
            libc::clock_gettime(clock, &raw mut time);
        }
    }
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl Activity {
    pub fn new(root: PathBuf, ran_until: Option<SystemTime>) -> Arc<Self> {
        Arc::new(Self { root, state: Mutex::new(State { ran_until, ..State::default() }) })
    }

    pub fn has_workers(&self) -> bool {
        !self.state.lock().workers.is_empty()
    }

    pub fn add(&self, worker: &Arc<Worker>) {
        let mut state = self.state.lock();
        state.workers.retain(|known| !Arc::ptr_eq(known, worker));
        state.workers.push(worker.clone());
    }

    /// None of its processes may be left.
    pub fn remove(&self, worker: &Arc<Worker>) {
        let mut state = self.state.lock();
        state.workers.retain(|known| !Arc::ptr_eq(known, worker));
        state.has_run = true;
    }

    /// Whatever ran before `review` is accounted for by it, unless that is not worth finding out.
    pub fn during_review<T>(&self, is_thorough: bool, review: impl FnOnce() -> T) -> T {
        if is_thorough || self.state.lock().workers.len() <= FEW_WORKERS {
            let mut state = self.state.lock();
            state.sample();
            state.had_run = std::mem::take(&mut state.has_run);
        }
        let outcome = review();
        self.state.lock().had_run = false;
        outcome
    }

    /// Ask after reading the change.
    pub fn can_have_made(&self, changed_at: SystemTime) -> bool {
        let is_known = |state: &State| {
            state.has_run || state.had_run || state.ran_until.is_some_and(|end| changed_at <= end)
        };
        if self.has_workers() && !is_known(&self.state.lock()) {
            thread::sleep(CLOCK_TICK);
            self.state.lock().sample();
        }
        is_known(&self.state.lock())
    }
}

impl State {
    fn sample(&mut self) {
        self.has_run |= self.workers.iter().filter(|worker| worker.has_run()).count() > 0;
    }
}
