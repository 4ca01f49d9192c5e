//! Reads and changes the files of a [`Folder`](crate::folder::Folder). Every call here blocks.

pub(crate) mod content;
mod download;
mod edit;
mod lines;
pub(crate) mod listing;
mod nearest;
mod passages;
pub(crate) mod pdf;
mod permit;
mod read;
mod replace;
mod several;
pub(crate) mod version;
mod write;

pub use download::{Download, facts};
pub use edit::{Edit, edit};
pub use longarm_protocol::tools::{EntryKind as Kind, Lines, Listing, Written};
pub use permit::{Outcome, Permit, Target};
pub use read::{Range, Reading, read};
pub use replace::{draft_name, is_draft_name, replace};
pub use several::{Readings, read_several};
pub use write::{write, write_from};
