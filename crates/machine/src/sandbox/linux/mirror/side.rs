//! One of the two folders of a mirrored repository: what it holds, and changing that under git's own locks.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::MetadataExt,
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use twox_hash::XxHash3_64;

use crate::{
    git::LARGEST_INDEX,
    git_data::screen::{Part, part_of},
    sandbox::linux::disk,
    stamp::Stamp,
};

const DEEPEST: usize = 64;

/// Git expects these even when they are empty.
pub(super) const SKELETON: [&str; 6] =
    ["refs/heads", "refs/tags", "hooks", "info", "objects/info", "objects/pack"];

#[derive(Clone)]
pub(super) struct Content {
    /// Of a link, its target.
    pub bytes: Vec<u8>,
    pub kind: Kind,
    /// Git compares an index's time with those of its files.
    pub modified: Option<SystemTime>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Program,
    Link,
}

impl Content {
    pub fn plain(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), kind: Kind::File, modified: None }
    }

    pub fn digest(&self) -> u64 {
        XxHash3_64::oneshot_with_seed(self.kind as u64, &self.bytes)
    }
}

pub(super) struct Seen {
    /// `None` if the next change might not alter it.
    stamp: Option<Stamp>,
    pub digest: u64,
    /// What a branch or a `HEAD` names. It is empty for a link.
    pub value: Option<String>,
}

pub(super) struct Side {
    pub dir: Dir,
    pub files: BTreeMap<PathBuf, Seen>,
    pub locks: Vec<PathBuf>,
    /// A branch or tag has changed since this was last cleared.
    pub has_new_refs: bool,
}

/// Git's lock on a file, which is also its next content.
pub(super) struct Lock<'a> {
    dir: &'a Dir,
    path: Option<PathBuf>,
    file: std::fs::File,
}

impl Side {
    pub fn new(dir: Dir) -> Self {
        Self { dir, files: BTreeMap::new(), locks: Vec::new(), has_new_refs: true }
    }

    pub fn digest(&self, path: &Path) -> Option<u64> {
        self.files.get(path).map(|seen| seen.digest)
    }

    pub fn value(&self, path: impl AsRef<Path>) -> Option<&str> {
        self.files.get(path.as_ref())?.value.as_deref()
    }

    /// Reads what has changed. Each folder goes to `watch` first.
    pub fn list(&mut self, watch: &dyn Fn(&Dir)) -> io::Result<()> {
        let (mut found, mut ahead) = (Vec::new(), vec![(self.dir.try_clone()?, PathBuf::new())]);
        self.locks.clear();
        while let Some((dir, folder)) = ahead.pop() {
            watch(&dir);
            for entry in unless_gone(dir.entries())?.into_iter().flatten() {
                let Some(entry) = unless_gone(entry)? else { break };
                let path = folder.join(entry.file_name());
                if path.extension().is_some_and(|extension| extension == "lock") {
                    self.locks.push(path);
                } else if part_of(&path) == Part::PassedOver {
                } else if !entry.file_type()?.is_dir() {
                    found.push(path);
                } else if path.iter().count() < DEEPEST {
                    ahead.extend(
                        unless_gone(dir.open_dir_nofollow(entry.file_name()))?.map(|dir| (dir, path)),
                    );
                }
            }
        }
        // Git writes this before it deletes the files that it has packed.
        found.retain(|path| path != "packed-refs");
        found.push("packed-refs".into());

        let mut known = std::mem::take(&mut self.files);
        for path in found {
            let (before, is_ref) = (known.remove(&path), is_ref(&path));
            let digest = before.as_ref().map(|before| before.digest);
            self.files.extend(self.look(&path, before)?.map(|seen| (path.clone(), seen)));
            self.has_new_refs |= is_ref && self.digest(&path) != digest;
        }
        self.has_new_refs |= known.keys().any(|gone| is_ref(gone));
        Ok(())
    }

    fn look(&self, path: &Path, known: Option<Seen>) -> io::Result<Option<Seen>> {
        let Some(stamp) = self.stamp(path)? else { return Ok(None) };
        if known.as_ref().is_some_and(|known| known.stamp == Some(stamp)) {
            return Ok(known);
        }
        let is_settled = !stamp.is_fresh();
        Ok(self
            .read(path)?
            .map(|content| Seen { stamp: is_settled.then_some(stamp), ..seen(path, &content) }))
    }

    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        let flags = rustix::fs::OFlags::PATH | rustix::fs::OFlags::NOFOLLOW | rustix::fs::OFlags::CLOEXEC;
        let handle = rustix::fs::openat(&self.dir, path, flags, rustix::fs::Mode::empty());
        let found =
            unless_gone(handle.map_err(Into::into).and_then(|it| std::fs::File::from(it).metadata()))?;
        Ok(found.filter(|found| found.is_file() || found.is_symlink()).as_ref().map(Stamp::of))
    }

    pub fn read(&self, path: &Path) -> io::Result<Option<Content>> {
        match disk::read(&self.dir, path, LARGEST_INDEX) {
            Ok((bytes, file)) => {
                let kind = if file.mode() & 0o100 == 0 { Kind::File } else { Kind::Program };
                Ok(Some(Content { bytes, kind, modified: file.modified().ok() }))
            }
            Err(error) => match self.dir.read_link_contents(path) {
                Ok(target) => Ok(Some(Content {
                    kind: Kind::Link,
                    ..Content::plain(target.into_os_string().into_vec())
                })),
                Err(_) => unless_gone(Err(error)),
            },
        }
    }

    /// `None` if a git has it, or something is in its way.
    pub fn lock(&self, path: &Path, kind: Kind) -> io::Result<Option<Lock<'_>>> {
        let lock = path.with_added_extension("lock");
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(if kind == Kind::Program { 0o777 } else { 0o666 });
        let made = self
            .dir
            .create_dir_all(path.with_file_name(""))
            .and_then(|()| self.dir.open_with(&lock, &options));
        match made {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            made => Ok(unless_gone(made)?.map(|file| Lock {
                dir: &self.dir,
                path: Some(lock),
                file: file.into_std(),
            })),
        }
    }

    /// Whether the file is as it was last listed.
    pub fn is_unchanged(&self, path: &Path) -> io::Result<bool> {
        let known = self.files.get(path);
        Ok(known
            .is_some_and(|known| known.stamp.is_some() && self.stamp(path).is_ok_and(|it| it == known.stamp))
            || self.read(path)?.map(|now| now.digest()) == known.map(|known| known.digest))
    }

    /// Replaces or deletes a file, unless it is locked, or it or `rests_on` has changed since the listing.
    pub fn swap(&mut self, path: &Path, new: Option<&Content>, rests_on: Option<&Path>) -> io::Result<bool> {
        let Some(mut lock) = self.lock(path, new.map_or(Kind::File, |new| new.kind))? else {
            return Ok(false);
        };
        if !self.is_unchanged(path)? || !rests_on.map_or(Ok(true), |other| self.is_unchanged(other))? {
            return Ok(false);
        }
        match new {
            Some(new) => lock.commit(path, new)?,
            None => drop(unless_gone(self.dir.remove_file(path))?),
        }
        drop(lock);
        match new {
            Some(new) => drop(self.files.insert(path.to_owned(), seen(path, new))),
            None => {
                self.files.remove(path);
                let is_spare =
                    |folder: &&Path| !SKELETON.iter().any(|kept| Path::new(kept).starts_with(folder));
                path.ancestors()
                    .skip(1)
                    .take_while(is_spare)
                    .find(|folder| self.dir.remove_dir(folder).is_err());
            }
        }
        Ok(true)
    }
}

impl Lock<'_> {
    fn commit(&mut self, path: &Path, new: &Content) -> io::Result<()> {
        let Some(lock) = &self.path else { return Ok(()) };
        if new.kind == Kind::Link {
            unless_gone(self.dir.remove_file(path))?;
            return self.dir.symlink_contents(Path::new(std::ffi::OsStr::from_bytes(&new.bytes)), path);
        }
        self.file.write_all(&new.bytes)?;
        new.modified.map(|time| self.file.set_modified(time)).transpose()?;
        // Git leaves empty folders where a branch of that name can come to be.
        let _ = self.dir.remove_dir(path);
        self.dir.rename(lock, self.dir, path)?;
        self.path = None;
        Ok(())
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        self.path.take().map(|lock| self.dir.remove_file(lock));
    }
}

fn seen(path: &Path, content: &Content) -> Seen {
    let text = if content.kind == Kind::Link { &[] } else { content.bytes.trim_ascii() };
    let value =
        matches!(part_of(path), Part::Ref | Part::Head).then(|| String::from_utf8_lossy(text).into_owned());
    Seen { stamp: None, digest: content.digest(), value }
}

fn is_ref(path: &Path) -> bool {
    matches!(part_of(path), Part::Ref | Part::PackedRefs)
}

/// A running git makes and deletes files all the time.
pub(super) fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        outcome => outcome.map(Some),
    }
}
