//! Where what was set aside waits for a person: a folder for each, in Longarm's state.

use std::{
    ffi::OsString,
    fs, io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use super::Version;
use crate::sandbox::linux::disk::{self, Unlocked};

const FOLDER: &str = "sandbox/set-aside";
const LABEL: &str = "path";
const CONTENT: &str = "content";

/// Exists once a person has been asked.
const ASKED: &str = "asked";

const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

/// A file that sandboxed work wrote, and that would have run something outside.
pub struct SetAside {
    folder: PathBuf,
    path: PathBuf,
    time: SystemTime,
    /// Read once, so that a person approves just what goes back.
    pub(super) version: Version,
}

impl SetAside {
    /// The oldest first. `state` is Longarm's state folder. This blocks.
    pub fn all(state: &Path) -> Vec<Self> {
        let folders = fs::read_dir(state.join(FOLDER)).into_iter().flatten().flatten();
        let mut all: Vec<_> = folders.filter_map(|entry| Self::open(entry.path())).collect();
        all.sort_by_key(|it| it.time);
        all
    }

    fn open(folder: PathBuf) -> Option<Self> {
        let time = UNIX_EPOCH + Duration::from_nanos(folder.file_name()?.to_str()?.parse().ok()?);
        let path = OsString::from_vec(fs::read(folder.join(LABEL)).ok()?).into();
        Some(Self { version: Version::read(&folder.join(CONTENT))?.0, folder, path, time })
    }

    /// Takes the file from its place.
    pub(super) fn take(state: &Path, path: &Path, version: Version) -> io::Result<Self> {
        let time = SystemTime::now();
        let folder = state
            .join(FOLDER)
            .join(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string());
        let (dir, name) = disk::open_parent(path)?;
        let _unlocked = Unlocked::new(&dir, 0o700);
        let keep = || {
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(LABEL), path.as_os_str().as_bytes())?;
            let is_moved = version.content().is_none()
                && dir.rename(name, &disk::open_folder(&folder)?, CONTENT).is_ok();
            if is_moved { Ok(()) } else { version.write(&folder.join(CONTENT), Some(path)) }
        };
        // On a full disk it must go all the same.
        let kept = keep();
        dir.remove_file(name)
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        kept.map(|()| Self { folder, path: path.to_owned(), time, version })
    }

    /// Deletes the old ones, and returns those about which nobody has been asked.
    pub(super) fn tidy(state: &Path) -> Vec<Self> {
        let (old, new): (Vec<_>, Vec<_>) =
            Self::all(state).into_iter().partition(|it| it.time.elapsed().is_ok_and(|age| age > KEPT));
        old.into_iter().for_each(Self::discard);
        new.into_iter().filter(|it| !it.folder.join(ASKED).exists()).collect()
    }

    pub(super) fn mark_asked(&self) {
        // At worst the person is asked again.
        let _ = fs::write(self.folder.join(ASKED), "");
    }

    pub(super) fn discard(self) {
        disk::discard(&self.folder);
    }

    /// Where it belongs.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// For a person to judge.
    pub fn text(&self) -> String {
        match &self.version {
            Version::Link(target) => format!("(a link to {})", target.display()),
            Version::File { content, .. } if !content.contains(&0) => String::from_utf8_lossy(content).into(),
            _ => "(not text)".into(),
        }
    }

    /// What has been written in its place since is set aside in turn. This blocks.
    pub fn put_back(self) -> io::Result<()> {
        let is_newer = |changed_at: SystemTime| changed_at > self.time + Duration::from_secs(1);
        if let Some((newer, stamp)) = Version::read(&self.path)
            && is_newer(stamp.changed_at())
            && newer != self.version
            && let Some(state) = self.folder.ancestors().nth(Path::new(FOLDER).iter().count() + 1)
        {
            Self::take(state, &self.path, newer)?.mark_asked();
        }
        self.version.write(&self.path, Some(&self.folder.join(CONTENT)))?;
        self.discard();
        Ok(())
    }
}
