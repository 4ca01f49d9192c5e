//! Leave to change a file.

use std::path::{Path, PathBuf};

use longarm_protocol::Result;

use super::Written;
use crate::folder::Place;

/// Says whether a file may be changed now. It is asked once links are resolved, so no race can mislead it,
/// and for each name that the file has in the folder.
pub type Permit<'a> = &'a dyn Fn(&Target) -> Result<bool>;

/// The file that a change would reach.
pub struct Target<'a>(pub(super) &'a Place<'a>);

impl Target<'_> {
    /// The real path.
    pub fn path(&self) -> &Path {
        &self.0.real
    }

    pub fn is_protected(&self) -> bool {
        self.0.folder.protects(self.0)
    }
}

#[derive(Debug)]
#[must_use]
pub enum Outcome {
    Written(Written),
    /// Nothing changed, because the change would reach this path, which the permit does not cover.
    Withheld(PathBuf),
}
