//! Which folders belong to a project.

use std::path::{Component, Path, PathBuf};

use longarm_machine::folder::real_path;

pub(super) struct Project {
    pub folders: Vec<PathBuf>,
}

impl Project {
    pub fn new(folders: &[PathBuf]) -> Self {
        Self { folders: folders.to_vec() }
    }

    /// Whether `folder` is one of its own.
    pub fn names(&self, folder: impl AsRef<Path>) -> bool {
        self.folders.iter().any(|own| own == folder.as_ref())
    }

    /// Whether `folder` is in or below one of its own, with no link and no other repository on the way.
    pub fn holds(&self, folder: impl AsRef<Path>) -> bool {
        let folder = folder.as_ref();
        let mut between = folder.ancestors().take_while(|outer| !self.names(outer));
        self.folders.iter().any(|own| folder.starts_with(own))
            && !folder.components().any(|part| part == Component::ParentDir)
            && between.all(|outer| {
                !outer.join(".git").is_dir()
                    && real_path(outer).map_or(!outer.is_symlink(), |real| real == outer)
            })
    }
}
