//! A folder that paths cannot leave.
//!
//! A path is followed one name at a time from an open handle, and the system never follows a link
//! for us. So the place that was checked is the place that is used, whatever changes meanwhile.
//! Every call here blocks.

mod names;
mod place;

use std::{
    io,
    path::{Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};
use longarm_protocol::{Code, Error, Result, refuse};

use crate::protected;
pub use names::with_home;
pub(crate) use place::Place;
pub use place::open_regular;

#[derive(Debug)]
pub struct Folder {
    dir: Dir,
    path: PathBuf,
    root: PathBuf,
    /// Only those that lie inside the root.
    refused: Vec<PathBuf>,
}

impl Folder {
    /// Opens `subfolder` (empty for all) of the allowed folder `root`, and confines paths to it.
    /// `refused` gives real paths that stay out of reach, beside the credential stores.
    pub fn open(root: &Path, subfolder: impl AsRef<Path>, refused: &[PathBuf]) -> Result<Self> {
        let (dir, path) = open_real(root).map_err(|error| explain(root, &error))?;
        let refused: Vec<_> = refused.iter().chain(protected::stores_meeting(&path)).collect();
        if path.iter().any(protected::is_store_name)
            || refused.iter().any(|refused| protected::is_within(&path, refused))
        {
            return Err(off_limits(root));
        }
        let refused =
            refused.into_iter().filter(|refused| protected::is_within(refused, &path)).cloned().collect();
        let whole = Self { dir, refused, root: path.clone(), path };
        match subfolder.as_ref() {
            empty if empty.as_os_str().is_empty() => Ok(whole),
            subfolder => whole.subfolder(subfolder),
        }
    }

    /// A folder inside this one, by a relative or an absolute path.
    pub fn subfolder(&self, path: impl AsRef<Path>) -> Result<Self> {
        let place = self.locate(path.as_ref())?;
        let dir = place.open_folder()?;
        Ok(Self { dir, path: place.real, root: self.root.clone(), refused: self.refused.clone() })
    }

    /// The real path: absolute, and free of links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For a caller that follows no link, and asks [`Self::refuses`] itself.
    pub fn handle(&self) -> &Dir {
        &self.dir
    }

    /// The real path of the allowed folder that this one is, or lies in.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The real path of something inside, which need not exist.
    pub fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        self.locate(path.as_ref()).map(|place| place.real)
    }

    /// Whether writing `path` could make a program of the owner's run something.
    pub fn is_protected(&self, path: impl AsRef<Path>) -> Result<bool> {
        self.locate(path.as_ref()).map(|place| self.protects(&place))
    }

    /// The same for the entry at a relative path, whatever it is or leads to now.
    pub fn protects_entry(&self, path: &Path) -> bool {
        protected::covers(&self.root, &self.path.join(path), true) || self.is_protected(path).unwrap_or(false)
    }

    pub(crate) fn protects(&self, place: &Place) -> bool {
        protected::covers(&self.root, &place.real, false)
            || place.links.iter().any(|link| protected::covers(&self.root, link, false))
    }

    /// The refused paths inside the root, beside those that are refused by name alone.
    pub(crate) fn refused(&self) -> &[PathBuf] {
        &self.refused
    }

    /// Whether a real path, whose parent is not refused, is.
    pub fn refuses(&self, real: &Path) -> bool {
        real.file_name().is_some_and(protected::is_store_name)
            || self.refused.iter().any(|refused| protected::is_within(real, refused))
    }

    /// The rest of an absolute path that starts with this folder, under any of its names.
    pub(crate) fn relative(&self, absolute: &Path) -> Option<PathBuf> {
        if let Ok(rest) = absolute.strip_prefix(&self.path) {
            return Some(rest.to_owned());
        }
        let mut names = absolute.components();
        let mut start = PathBuf::new();
        while let Some(name) = names.next() {
            start.push(name);
            if let Ok(inside) = real_path(&start).ok()?.strip_prefix(&self.path) {
                return Some(inside.join(names.as_path()));
            }
        }
        None
    }
}

/// An absolute path without links, in the form that people and other programs use.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// Opens a folder, and gives its real path.
#[cfg(target_os = "linux")]
fn open_real(path: &Path) -> io::Result<(Dir, PathBuf)> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let without_links = |path: &Path| openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    // The usual case takes one call, and leaves no moment in which to swap the folder for a link.
    if path.is_absolute()
        && !path.iter().any(|name| name == "..")
        && let Ok(handle) = without_links(path)
    {
        return Ok((handle.into(), path.components().collect()));
    }
    let real = real_path(path)?;
    match without_links(&real) {
        // Old kernels and some containers lack the call.
        Err(rustix::io::Errno::NOSYS | rustix::io::Errno::PERM) => {
            Dir::open_ambient_dir(&real, ambient_authority())
        }
        handle => handle.map(Dir::from).map_err(Into::into),
    }
    .map(|dir| (dir, real))
}

#[cfg(not(target_os = "linux"))]
fn open_real(path: &Path) -> io::Result<(Dir, PathBuf)> {
    let real = real_path(path)?;
    Ok((Dir::open_ambient_dir(&real, ambient_authority())?, real))
}

fn off_limits(path: &Path) -> Error {
    Code::NotAllowed.because(format!(
        "{} is part of a credential store or of Longarm's own state, which no access level opens.",
        path.display()
    ))
}

fn check_name(path: &Path) -> Result<()> {
    if path.as_os_str().len() > 4096 {
        refuse!(InvalidArgument, "The path is longer than 4096 bytes. Give a shorter one.");
    }
    if path.as_os_str().as_encoded_bytes().contains(&0) {
        refuse!(InvalidArgument, "The path {path:?} holds a NUL character. Remove it.");
    }
    Ok(())
}

/// What the system said about `path`, for a caller.
pub(crate) fn explain(path: &Path, error: &io::Error) -> Error {
    use io::ErrorKind::*;
    let path = path.display();
    match error.kind() {
        NotFound => {
            Code::NotFound.because(format!("{path} does not exist. Check the name, or list its folder."))
        }
        NotADirectory => {
            Code::InvalidArgument.because(format!("{path} names a file where a folder is needed."))
        }
        IsADirectory => Code::InvalidArgument.because(format!("{path} is a folder. Name a file in it.")),
        InvalidFilename | InvalidInput => {
            Code::InvalidArgument.because(format!("Cannot use {path}: {error}."))
        }
        PermissionDenied | ReadOnlyFilesystem => {
            Code::NotAllowed.because(format!("The device's system denies access to {path}: {error}."))
        }
        _ => Code::Unavailable.because(format!("Cannot use {path}: {error}.")),
    }
}
