//! PDF and Office files as text, and images at a size that models take.
//!
//! Parsers hang, overflow their stacks and eat memory, so they run only in a child process with limits.
//! Every call blocks. `name` is the path as the caller gave it, for messages.

mod cache;
mod child;
mod cut_short;
mod failure;
mod kind;
mod office;
mod pdf;
mod picture;

pub use child::run_if_helper;
pub use kind::{Kind, kind_of};
pub use office::office_text;
pub use pdf::{Enough, PdfPage, PdfPages, pdf_pages};
pub use picture::{Picture, fit};

const MEGABYTE: usize = 1 << 20;

/// Larger documents and images are refused unread.
pub const LARGEST_FILE: u64 = 256 * MEGABYTE as u64;
