//! Reads and changes the files of a [`Folder`](crate::folder::Folder). Every call here blocks.

pub(crate) mod content;
