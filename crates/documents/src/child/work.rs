//! The child's side: limiting itself, doing the job and answering.

use std::{
    io::{self, Write},
    panic::{self, UnwindSafe},
    process, thread,
    time::{Duration, Instant},
};

use memmap2::{Mmap, MmapOptions};
use serde::Serialize;

use super::{FLAG, Job, LONGEST_RUN, Order};
use crate::{MEGABYTE, failure::Failure, office, pdf, picture};

const STACK: usize = 16 * MEGABYTE;
const WATCH_EVERY: Duration = Duration::from_millis(100);
/// The parent ends a slow child first, and names the cause. This is for a parent that is stopped or gone.
const LONGEST_LIFE: Duration = LONGEST_RUN.saturating_add(Duration::from_secs(5));

/// Plays the child's part and exits if this process was started as one, and otherwise returns at once.
/// `main` must call it first.
pub fn run_if_helper() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_none_or(|flag| flag != FLAG) {
        return;
    }
    let order = args.next().and_then(|order| serde_json::from_slice(order.as_encoded_bytes()).ok());
    let Some(Order { parent, job }) = order else { process::exit(2) };
    // Nobody reads the error stream until the end, so panics must not fill it.
    panic::set_hook(Box::new(|_| {}));
    if let Err(failure) = begin(job) {
        answer(|| Err::<(), _>(failure));
    }
    let started = Instant::now();
    while is_child_of(parent) && started.elapsed() < LONGEST_LIFE {
        thread::sleep(WATCH_EVERY);
    }
    process::exit(1)
}

fn begin(job: Job) -> Result<(), Failure> {
    #[cfg(unix)]
    limit_ourselves()?;
    let file = map_input()?;
    thread::Builder::new().stack_size(STACK).spawn(move || match job {
        Job::Pdf { first, enough } => answer(|| pdf::read(file, first, enough)),
        Job::Office { named } => answer(|| office::read(file, named)),
        Job::Shrink => answer(|| picture::shrink(&file)),
    })?;
    Ok(())
}

fn answer<T: Serialize>(work: impl FnOnce() -> Result<T, Failure> + UnwindSafe) -> ! {
    let outcome = panic::catch_unwind(work).unwrap_or_else(|_| Err(Failure::Crashed("a panic".into())));
    let mut output = io::stdout().lock();
    let sent = postcard::to_stdvec(&outcome)
        .is_ok_and(|answer| output.write_all(&answer).and_then(|()| output.flush()).is_ok());
    process::exit(i32::from(!sent))
}

/// A map makes one page of a large PDF cost only the bytes it needs, and leaves alone the position that
/// we share with the parent.
#[expect(unsafe_code, reason = "there is no safe way to map a file")]
fn map_input() -> io::Result<Mmap> {
    // SAFETY: a file that changes meanwhile can garble this one answer or end this process, which holds
    // nothing else and whose parent expects both.
    unsafe { MmapOptions::new().map_copy_read_only(&io::stdin()) }
}

#[cfg(unix)]
fn limit_ourselves() -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, nice, setrlimit};

    /// Any lower, and a build that fills the cores would leave an ordinary document out of time.
    const NICENESS: i32 = 5;
    let lower = |resource, most: u64| {
        let most = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })
    };
    _ = nice(NICENESS);
    lower(Resource::Core, 0)?;
    // It counts what the allocator reserves, which for mimalloc is a gigabyte at a time. macOS ignores it.
    #[cfg(target_os = "linux")]
    lower(Resource::Data, 2048 * MEGABYTE as u64)?;
    Ok(())
}

#[cfg(unix)]
fn is_child_of(parent: u32) -> bool {
    std::os::unix::process::parent_id() == parent
}

/// Windows gives an orphan no new parent to notice.
#[cfg(not(unix))]
fn is_child_of(_parent: u32) -> bool {
    true
}
