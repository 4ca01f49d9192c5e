//! Reads and changes the files of a [`Folder`](crate::folder::Folder). Every call here blocks.

pub(crate) mod content;
mod edit;
mod lines;
pub(crate) mod listing;
mod nearest;
mod passages;
mod permit;
mod read;
mod replace;
mod several;
mod version;
mod write;

pub use edit::{Edit, edit};
pub use longarm_protocol::tools::{EntryKind as Kind, Lines, Listing, Written};
pub use permit::{Outcome, Permit, Target};
pub use read::{Image, Range, Reading, read};
pub use replace::{draft_name, is_draft_name, replace};
pub use several::{Readings, read_several};
pub use write::write;
