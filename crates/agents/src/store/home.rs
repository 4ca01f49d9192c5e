//! The files of one home, reached without following a link.
//!
//! Paths are relative to the home folder, with `/` between names.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
    time::SystemTime,
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};
use longarm_machine::{
    environment::in_home,
    folder::{open_regular, real_path},
};
use serde::{Deserialize, Serialize};

/// The limit for logins, settings and notes.
pub(super) const SMALL: u64 = 32 << 20;
const MAX_ENTRIES: usize = 200_000;

pub(super) enum Home {
    /// With the agent's state folders. The owner may have moved or linked those, but nothing inside them.
    Owner(&'static [&'static str]),
    Private(PathBuf),
}

/// Tells that a file has not changed, without reading it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub size: u64,
    pub modified: SystemTime,
}

impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { size: metadata.len(), modified: metadata.modified()?.max(SystemTime::UNIX_EPOCH) })
    }
}

impl Home {
    /// The trusted folder from which `path` is followed, and the rest of `path`.
    fn start<'a>(&self, path: &'a str) -> io::Result<(PathBuf, &'a str)> {
        match self {
            Self::Private(home) => Ok((home.clone(), path)),
            Self::Owner(state) => {
                let inside = |folder: &&'static str| {
                    let rest = path.strip_prefix(folder)?;
                    Some((*folder, if rest.is_empty() { rest } else { rest.strip_prefix('/')? }))
                };
                let (folder, rest) = state.iter().find_map(inside).unwrap_or(("", path));
                Ok((in_home(folder).ok_or(io::ErrorKind::NotFound)?, rest))
            }
        }
    }

    fn folder(&self, path: &str, create: bool) -> io::Result<Dir> {
        let (start, rest) = self.start(path)?;
        if create {
            fs::create_dir_all(&start)?;
        }
        let mut dir = Dir::open_ambient_dir(start, ambient_authority())?;
        for name in rest.split('/').filter(|name| !name.is_empty()) {
            if create && dir.open_dir_nofollow(name).is_err() {
                if matches!(self, Self::Private(_)) {
                    let _ = dir.remove_file_or_symlink(name);
                }
                // Opening it tells whether this worked, for us or for another.
                let _ = dir.create_dir(name);
            }
            dir = dir.open_dir_nofollow(name)?;
        }
        Ok(dir)
    }

    /// For SQLite, which takes no handle. Only the owner's home stays as it was when this looked.
    pub fn real_path(&self, path: &str) -> io::Result<PathBuf> {
        let (start, rest) = self.start(path)?;
        Ok(real_path(&start)?.join(rest))
    }

    pub fn open(&self, path: &str) -> io::Result<(File, Stamp)> {
        let (folder, name) = split(path);
        let (file, _) = open_regular(&self.folder(folder, false)?, name.as_ref())?;
        stamped(file)
    }

    /// `None` unless a regular file is there.
    pub fn stamp(&self, path: &str) -> Option<Stamp> {
        self.open(path).ok().map(|(_, stamp)| stamp)
    }

    pub fn read(&self, path: &str, limit: u64) -> io::Result<(Vec<u8>, Stamp)> {
        let (file, stamp) = self.open(path)?;
        if stamp.size > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut content = Vec::new();
        file.take(stamp.size).read_to_end(&mut content)?;
        Ok((content, stamp))
    }

    pub fn read_small(&self, path: &str) -> Option<Vec<u8>> {
        self.read(path, SMALL).ok().map(|(content, _)| content)
    }

    /// Makes or replaces a file in one step. Only its user can read it.
    pub fn write(
        &self,
        path: &str,
        mut content: impl Read,
        modified: Option<SystemTime>,
    ) -> io::Result<Stamp> {
        let (folder, name) = split(path);
        let (dir, staging) = (self.folder(folder, true)?, format!(".longarm-{:x}", rand::random::<u64>()));
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = dir.open_with(&staging, options.write(true).create_new(true))?.into_std();
        let mut fill = || {
            io::copy(&mut content, &mut file)?;
            modified.map_or(Ok(()), |time| file.set_modified(time))?;
            if matches!(self, Self::Owner(_)) {
                file.sync_data()?;
            }
            let stamp = Stamp::of(&file)?;
            dir.rename(&staging, &dir, name).map(|()| stamp)
        };
        fill().inspect_err(|_| drop(dir.remove_file(&staging)))
    }

    /// Keeps the file itself, which a running agent may have open.
    pub fn append(&self, path: &str, content: &[u8]) -> io::Result<Stamp> {
        let (folder, name) = split(path);
        let mut options = OpenOptions::new();
        options.append(true).follow(FollowSymlinks::No).nonblock(true);
        let (mut file, _) = stamped(self.folder(folder, false)?.open_with(name, &options)?.into_std())?;
        file.write_all(content)?;
        Stamp::of(&file)
    }

    pub fn remove(&self, path: &str) -> io::Result<()> {
        let (folder, name) = split(path);
        match self.folder(folder, false).and_then(|dir| dir.remove_file_or_symlink(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub fn folders_in(&self, folder: &str) -> Vec<String> {
        self.entries(folder).filter_map(|(path, is_folder)| is_folder.then_some(path)).collect()
    }

    /// The regular files in `folder`, and in up to `depth` levels of folders below it.
    pub fn files_in(&self, folder: &str, depth: usize) -> Vec<String> {
        let (mut files, mut waiting, mut left) = (Vec::new(), vec![(folder.to_owned(), depth)], MAX_ENTRIES);
        while let Some((folder, depth)) = waiting.pop() {
            for (path, is_folder) in self.entries(&folder).take(left) {
                left -= 1;
                match (is_folder, depth) {
                    (false, _) => files.push(path),
                    (true, 0) => {}
                    (true, _) => waiting.push((path, depth - 1)),
                }
            }
        }
        files
    }

    /// Paths of files and folders that are not hidden, and whether each is a folder.
    fn entries(&self, folder: &str) -> impl Iterator<Item = (String, bool)> {
        let listing = self.folder(folder, false).and_then(|dir| dir.entries());
        listing.into_iter().flatten().take(MAX_ENTRIES).flatten().filter_map(move |entry| {
            let (name, kind) = (entry.file_name().into_string().ok()?, entry.file_type().ok()?);
            (!name.starts_with('.') && (kind.is_dir() || kind.is_file()))
                .then(|| (format!("{folder}/{name}"), kind.is_dir()))
        })
    }
}

/// A path's folder and its last name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn stamped(file: File) -> io::Result<(File, Stamp)> {
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Stamp::of(&file).map(|stamp| (file, stamp))
}
