//! Reads and changes the files of a [`Folder`](crate::folder::Folder). Every call here blocks.

pub(crate) mod content;
mod edit;
mod lines;
pub(crate) mod listing;
mod read;
mod write;

pub use edit::edit;
pub use longarm_protocol::tools::{EntryKind as Kind, Lines, Listing, Written};
pub use read::{Image, Range, Reading, read};
pub use write::{Outcome, Permit, Target, draft_name, is_draft_name, write};
