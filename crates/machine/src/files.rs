//! Reads and changes the files of a [`Folder`](crate::folder::Folder). Every call here blocks.

pub(crate) mod content;
mod edit;
mod lines;
pub(crate) mod listing;
mod read;
mod write;

pub use edit::edit;
pub use lines::Lines;
pub use listing::{Entry, Kind, Listing};
pub use read::{Range, Reading, read};
pub use write::{Outcome, Permit, Target, Written, write};
