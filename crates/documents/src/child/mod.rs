//! Our own binary, started again to parse one file.
//!
//! Its arguments name the job, its standard input is the file, and its standard output is the answer.

mod slots;
mod start;
mod work;

use std::time::Duration;

use office_oxide::DocumentFormat;
use serde::{Deserialize, Serialize};
pub(crate) use start::run;
pub use work::run_if_helper;

use crate::{Enough, MEGABYTE};

const FLAG: &str = "--read-document";
/// With the wait for a slot, this keeps a call under 30 seconds.
pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(20);
pub(crate) const LARGEST_ANSWER: usize = 64 * MEGABYTE;

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Pdf { first: u64, enough: Enough },
    Office { named: Option<DocumentFormat> },
    Shrink,
}

#[derive(Serialize, Deserialize)]
struct Order {
    parent: u32,
    job: Job,
}
