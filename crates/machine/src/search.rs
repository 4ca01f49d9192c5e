//! Finds files by name and lines by pattern, a page at a time. Every call here blocks.
//!
//! Workers share one queue and always take the work with the lowest path. So a search runs in parallel,
//! yet its results have a fixed order, and it stops soon after a page is full.

mod ignores;
mod page;
mod queue;
mod scan;
mod walk;

use std::{num::NonZero, sync::LazyLock, thread};

use longarm_protocol::Result;
pub use longarm_protocol::tools::{Found, Match};

use crate::folder::Folder;
pub use ignores::Ignores;
use page::Position;
use queue::Queue;
use scan::Scanner;
use walk::Walk;

/// Beyond a dozen, threads only contend for the disk.
static WORKERS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(12));

#[derive(Clone, Copy, Debug, Default)]
pub struct Query<'a> {
    /// A regular expression. Without one, the files themselves are found.
    pub pattern: Option<&'a str>,
    /// In the syntax of `.gitignore`. A `!` in front finds the files that do not match.
    pub glob: Option<&'a str>,
    pub cursor: Option<&'a str>,
}

pub fn search(folder: &Folder, query: Query) -> Result<Found> {
    let matcher = query.pattern.map(scan::matcher).transpose()?;
    let from = query.cursor.map(Position::parse).transpose()?.unwrap_or_default();
    let walk = Walk::new(folder, query.glob, from)?;
    let queue = Queue::new(walk.start()?);
    let work = || {
        let mut scanner = matcher.clone().map(Scanner::new);
        queue.work(|job| walk.run(job, scanner.as_mut()));
    };
    thread::scope(|scope| {
        for _ in 1..*WORKERS {
            scope.spawn(work);
        }
        work();
    });
    Ok(queue.into_page().into_found())
}
