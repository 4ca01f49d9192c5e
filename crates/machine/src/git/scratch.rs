//! Temporary files of one opened repository, in Longarm's state.

use std::{
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    time::SystemTime,
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};
use longarm_protocol::Result;
use tempfile::TempDir;

use crate::folder::{explain, open_regular};

const FOLDER: &str = "device/scratch";

pub(super) struct Scratch {
    /// The repository's sandboxes write this. It is always the same one, so that they stay warm.
    pub shared: PathBuf,
    name: String,
    files: AtomicUsize,
}

fn unused_name() -> String {
    format!("{:x}", std::hash::RandomState::new().hash_one(SystemTime::now()))
}

impl Scratch {
    pub fn new(state: &Path, top: &Path) -> Self {
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(top);
        Self { shared: state.join(FOLDER).join(format!("{key:x}")), name: unused_name(), files: 0.into() }
    }

    pub fn tidy(state: &Path) {
        // There are none if the folder is missing, and they do no harm if they stay.
        let _ = fs::remove_dir_all(state.join(FOLDER));
    }

    /// A path in which git may make a folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.shared.join(&self.name).join(name)
    }

    /// A path at which nothing is yet, in a folder that exists.
    pub fn free_path(&self) -> Result<PathBuf> {
        let number = self.files.fetch_add(1, Ordering::Relaxed);
        self.within(|dir| dir.create_dir_all(&self.name)).map(|()| self.path(&format!("file-{number}")))
    }

    pub fn create(&self, mut content: impl Read, modified: Option<SystemTime>) -> Result<PathBuf> {
        let path = self.free_path()?;
        self.within(|dir| {
            let mut file =
                dir.open_with(self.below(&path), OpenOptions::new().write(true).create_new(true))?.into_std();
            io::copy(&mut content, &mut file)?;
            modified.map_or(Ok(()), |time| file.set_modified(time))
        })?;
        Ok(path)
    }

    /// A store of objects that borrows the repository's.
    pub fn objects(&self, borrowed: &Path) -> Result<PathBuf> {
        let objects = self.path("objects");
        self.within(|dir| {
            dir.create_dir_all(self.below(&objects).join("info"))?;
            dir.write(self.below(&objects).join("info/alternates"), borrowed.as_os_str().as_encoded_bytes())
        })?;
        Ok(objects)
    }

    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        self.within(|dir| {
            let mut bytes = Vec::new();
            open_regular(dir, self.below(path).as_ref())?
                .0
                .take(1 << 20)
                .read_to_end(&mut bytes)
                .map(|_| bytes)
        })
    }

    /// A folder that no sandbox writes.
    pub fn private_folder(&self) -> Result<TempDir> {
        let all = self.shared.with_file_name("");
        fs::create_dir_all(&all).and_then(|()| TempDir::new_in(&all)).map_err(|error| explain(&all, &error))
    }

    fn below<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.shared).unwrap_or(path)
    }

    /// Through a handle, so that no link of a sandbox's leads out.
    fn within<T>(&self, work: impl FnOnce(&Dir) -> io::Result<T>) -> Result<T> {
        fs::create_dir_all(&self.shared)
            .and_then(|()| work(&Dir::open_ambient_dir(&self.shared, ambient_authority())?))
            .map_err(|error| explain(&self.shared, &error))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.shared.join(&self.name));
    }
}
