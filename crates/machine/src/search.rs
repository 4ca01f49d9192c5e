//! Finds files by name and lines by pattern, a page at a time. Every call here blocks.
//!
//! Workers share one queue and always take the work with the lowest path. So a search runs in parallel,
//! yet its results have a fixed order, and it stops soon after a page is full.

mod glob;
mod ignores;
mod page;
mod queue;
mod scan;
mod tracked;
mod walk;

use std::{num::NonZero, sync::LazyLock, thread};

use longarm_protocol::Result;
pub use longarm_protocol::tools::{Found, Match};

use crate::folder::Folder;
use glob::Glob;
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
    /// How many lines to show before and after each match.
    pub context: usize,
    pub cursor: Option<&'a str>,
}

pub fn search(folder: &Folder, query: Query) -> Result<Found> {
    let matcher = query.pattern.map(scan::matcher).transpose()?;
    let from = query.cursor.map(Position::parse).transpose()?.unwrap_or_default();
    let glob = query.glob.map(|glob| Glob::parse(folder, glob)).transpose()?;
    let walk = Walk { folder, glob: glob.as_ref(), from };
    let queue = Queue::new(walk.start()?);
    let work = || {
        let mut scanner = matcher.clone().map(|matcher| Scanner::new(matcher, query.context));
        queue.work(|job| walk.run(job, scanner.as_mut()));
    };
    thread::scope(|scope| {
        for _ in 1..*WORKERS {
            scope.spawn(work);
        }
        work();
    });
    let found = queue.into_page().into_found();
    if let Some(glob) = glob.filter(|_| query.cursor.is_none() && found.cursor.is_none()) {
        glob.check_understood()?;
    }
    Ok(found)
}
