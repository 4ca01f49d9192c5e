//! Something to mount on where a protected path is absent. It lasts only while a sandbox needs it.
//!
//! Each kind can be told from the user's files by itself, so a later run removes what a killed daemon left.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, DirBuilder, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{exclusion::Exclusion, inside};

/// The sticky bit, on folders and files.
const MARK: u32 = 0o1000;

static IN_USE: Mutex<BTreeMap<PathBuf, Use>> = Mutex::new(BTreeMap::new());

struct Use {
    sandboxes: usize,
    exclusion: Option<Exclusion>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// Git takes no notice of an empty folder.
    Folder,
    /// A link to nowhere, which readers take for no file.
    DeadEnd,
    /// A file that means the same as none, for places where programs outside must be able to write.
    File(&'static str),
}

pub(super) const EMPTY: Shape = Shape::File("");
pub(super) const EMPTY_JSON: Shape = Shape::File("{}\n");
pub(super) const THIS_FOLDER: Shape = Shape::File("./\n");

/// Whether this is no file of the user's, and only holds the place of an absent one for a sandbox.
pub fn is_stand_in(path: &Path) -> bool {
    let Ok(found) = path.symlink_metadata() else { return false };
    if found.is_symlink() {
        return fs::read_link(path).is_ok_and(|target| target == Path::new(inside::NOWHERE));
    }
    let is_empty_folder = || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
    let holds =
        |shape| matches!(shape, Shape::File(text) if fs::read(path).is_ok_and(|it| it == text.as_bytes()));
    let is_neutral_file =
        || found.is_file() && found.len() < 8 && [EMPTY, EMPTY_JSON, THIS_FOLDER].into_iter().any(holds);
    is_marked(&found) && (is_empty_folder() || is_neutral_file())
}

fn is_marked(found: &fs::Metadata) -> bool {
    found.permissions().mode() & MARK != 0
}

/// The stand-ins that one sandbox uses.
#[derive(Default)]
pub(super) struct StandIns(BTreeSet<PathBuf>);

impl StandIns {
    /// Makes sure that something is at `path` for as long as this lives. True if that is a stand-in.
    pub fn hold(&mut self, path: &Path, shape: Shape) -> io::Result<bool> {
        let mut in_use = IN_USE.lock();
        if path.symlink_metadata().is_err() {
            create(path, shape)?;
        }
        let stands_in = is_stand_in(path);
        if stands_in && self.0.insert(path.to_owned()) {
            let first_use = || {
                let exclusion = (shape == Shape::DeadEnd).then(|| Exclusion::of(path)).flatten();
                exclusion.iter().for_each(|exclusion| report(path, exclusion.set(true)));
                Use { sandboxes: 0, exclusion }
            };
            in_use.entry(path.to_owned()).or_insert_with(first_use).sandboxes += 1;
        } else if !stands_in && self.0.remove(path) {
            release(&mut in_use, path);
        }
        Ok(stands_in)
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        let mut in_use = IN_USE.lock();
        self.0.iter().for_each(|path| release(&mut in_use, path));
    }
}

fn release(in_use: &mut BTreeMap<PathBuf, Use>, path: &Path) {
    if let Some(Use { sandboxes: others @ 2.., .. }) = in_use.get_mut(path) {
        *others -= 1;
        return;
    }
    report(path, remove(path));
    // The worktrees of one repository share their exclusions.
    if let Some(Use { exclusion: Some(exclusion), .. }) = in_use.remove(path)
        && in_use.values().all(|other| other.exclusion.as_ref() != Some(&exclusion))
    {
        report(path, exclusion.set(false));
    }
}

fn report(path: &Path, outcome: io::Result<()>) {
    if let Some(error) = outcome.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        tracing::warn!(%error, path = %path.display(), "cannot keep a sandbox's stand-in out of the way");
    }
}

/// Leaves whatever is there already.
pub(super) fn create(path: &Path, shape: Shape) -> io::Result<()> {
    let created = match shape {
        Shape::Folder => DirBuilder::new().mode(MARK | 0o777).create(path),
        Shape::DeadEnd => std::os::unix::fs::symlink(inside::NOWHERE, path),
        Shape::File(text) => {
            // Its readers must never see it half written.
            let mut file = tempfile::Builder::new()
                .permissions(Permissions::from_mode(MARK | 0o644))
                .tempfile_in(path.parent().unwrap_or(path))?;
            file.write_all(text.as_bytes())?;
            file.persist_noclobber(path).map(drop).map_err(io::Error::from)
        }
    };
    created.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

fn remove(path: &Path) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if is_stand_in(path) {
        if found.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
    } else if is_marked(&found) {
        // The user has put something in it, which makes it theirs.
        fs::set_permissions(path, Permissions::from_mode(found.permissions().mode() & !MARK))
    } else {
        Ok(())
    }
}
