//! Our own binary, as a file that bubblewrap can mount. It cannot mount one that was deleted or replaced.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use crate::helper::OURSELVES;

pub(super) struct Program {
    /// Where a copy goes, once the installed file is no longer the one that runs.
    spare: PathBuf,
    is_copied: Mutex<bool>,
}

impl Program {
    pub fn with_spare_in(folder: &Path) -> Self {
        Self { spare: folder.join("program"), is_copied: Mutex::new(false) }
    }

    pub fn path(&self) -> io::Result<PathBuf> {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let installed = std::env::current_exe()?;
        if identity(&installed) == identity(OURSELVES.as_ref()) {
            return Ok(installed);
        }
        let mut is_copied = self.is_copied.lock();
        if !*is_copied || !self.spare.exists() {
            self.copy().map_err(|error| {
                let message =
                    format!("Longarm's program was replaced, and cannot be copied ({error}); restart it");
                io::Error::new(error.kind(), message)
            })?;
            *is_copied = true;
        }
        Ok(self.spare.clone())
    }

    fn copy(&self) -> io::Result<()> {
        let staging = tempfile::NamedTempFile::new_in(self.spare.with_file_name(""))?.into_temp_path();
        fs::copy(OURSELVES, &staging)?;
        Ok(staging.persist(&self.spare)?)
    }
}
