//! The state folder, which only its owner can read.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let open = || {
            fs::create_dir_all(path.join("device"))?;
            #[cfg(unix)]
            fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            longarm_machine::folder::real_path(path)
        };
        let unusable = || {
            format!(
                "cannot use {} for Longarm's state; set LONGARM_HOME to a folder of your own",
                path.display()
            )
        };
        open().map(Self).with_context(unusable)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A file or folder of the daemon's.
    pub fn device(&self, name: &str) -> PathBuf {
        self.0.join("device").join(name)
    }

    /// Replaces one of the daemon's files, so that a reader or a crash sees the old or the new and nothing between.
    pub(crate) fn replace(&self, name: &str, content: &[u8]) -> anyhow::Result<()> {
        let replace = || {
            let mut file = tempfile::NamedTempFile::new_in(self.device(""))?;
            file.write_all(content)?;
            file.as_file().sync_all()?;
            file.persist(self.device(name))?;
            #[cfg(unix)]
            File::open(self.device(""))?.sync_all()?;
            io::Result::Ok(())
        };
        replace().with_context(|| format!("cannot write {}", self.device(name).display()))
    }

    /// A file whose only use is to be locked.
    pub(crate) fn lock_file(&self, name: &str) -> io::Result<File> {
        File::options().create(true).append(true).open(self.device(name))
    }
}
