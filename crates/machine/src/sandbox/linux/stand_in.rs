//! Something to mount on where a protected path is absent. It lasts only while a sandbox needs it.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use rustix::fs::{CWD, FileType, Mode, mknodat};

/// The sticky bit. It lets any later run recognise and remove what a killed daemon left.
const MARK: u32 = 0o1000;

/// How many sandboxes use each stand-in.
static USERS: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// Git takes no notice of an empty folder.
    Folder,
    /// Nor of a socket, which therefore stands for a file among tracked ones.
    Socket,
    /// A file that means to its readers the same as none.
    File(&'static str),
}

pub(super) const EMPTY: Shape = Shape::File("");
pub(super) const EMPTY_JSON: Shape = Shape::File("{}\n");
pub(super) const THIS_FOLDER: Shape = Shape::File("./\n");

/// Whether this is no file of the user's, and only holds the place of an absent one for a sandbox.
pub fn is_stand_in(path: &Path) -> bool {
    let Some(found) = marked(path) else { return false };
    let holds =
        |shape| matches!(shape, Shape::File(text) if fs::read(path).is_ok_and(|it| it == text.as_bytes()));
    found.file_type().is_socket()
        || found.is_dir() && fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
        || found.is_file() && found.len() < 8 && [EMPTY, EMPTY_JSON, THIS_FOLDER].into_iter().any(holds)
}

fn marked(path: &Path) -> Option<fs::Metadata> {
    path.symlink_metadata().ok().filter(|found| found.permissions().mode() & MARK != 0)
}

/// The stand-ins that one sandbox uses.
#[derive(Default)]
pub(super) struct StandIns(Vec<PathBuf>);

impl StandIns {
    /// Makes sure that something is at `path` for as long as this lives. True if that is a stand-in.
    pub fn hold(&mut self, path: &Path, shape: Shape) -> io::Result<bool> {
        let mut users = USERS.lock();
        if path.symlink_metadata().is_err() {
            create(path, shape).or_else(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => Ok(()),
                _ => Err(error),
            })?;
        }
        let stands_in = is_stand_in(path);
        if stands_in && !self.0.iter().any(|held| held == path) {
            *users.entry(path.to_owned()).or_default() += 1;
            self.0.push(path.to_owned());
        }
        Ok(stands_in)
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        let mut users = USERS.lock();
        for path in &self.0 {
            match users.get_mut(path) {
                Some(count @ 2..) => *count -= 1,
                _ => {
                    users.remove(path);
                    if let Err(error) = remove(path) {
                        tracing::warn!(%error, path = %path.display(), "cannot remove a stand-in");
                    }
                }
            }
        }
    }
}

fn create(path: &Path, shape: Shape) -> io::Result<()> {
    match shape {
        Shape::Folder => DirBuilder::new().mode(MARK | 0o777).create(path),
        Shape::Socket => Ok(mknodat(CWD, path, FileType::Socket, Mode::from_raw_mode(MARK | 0o644), 0)?),
        Shape::File(text) => {
            // Its readers must never see it half written.
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(MARK | 0o644))
                .tempfile_in(path.parent().unwrap_or(path))?;
            file.write_all(text.as_bytes())?;
            file.persist_noclobber(path).map(drop).map_err(io::Error::from)
        }
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match marked(path) {
        None => Ok(()),
        // The user has put something in it, which makes it theirs.
        Some(found) if !is_stand_in(path) => {
            fs::set_permissions(path, Permissions::from_mode(found.permissions().mode() & !MARK))
        }
        Some(found) if found.is_dir() => fs::remove_dir(path),
        Some(_) => fs::remove_file(path),
    }
}
