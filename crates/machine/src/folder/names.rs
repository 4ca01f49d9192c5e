//! The name that a person means, where it is not quite the one on disk.

use std::{
    borrow::Cow,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use cap_std::fs::Dir;

use crate::{look_alike::appearance, protected};

/// `stated`, with the home folder for a leading `~`.
pub fn with_home(stated: &Path) -> Cow<'_, Path> {
    let in_home = stated.strip_prefix("~").ok().and_then(|rest| Some(protected::home()?.join(rest)));
    in_home.map_or(stated.into(), Cow::Owned)
}

/// The names in `dir` that look the same as `name`.
pub(super) fn look_alikes(dir: &Dir, name: &OsStr) -> Vec<OsString> {
    let wanted = seen(name);
    let mut found: Vec<_> = names_in(dir).filter(|other| seen(other) == wanted).collect();
    found.sort();
    found
}

/// A name in `dir` that is one slip of the keyboard from `name`, or differs in case.
pub(super) fn near_miss(dir: &Dir, name: &OsStr, is_shown: impl Fn(&OsStr) -> bool) -> Option<OsString> {
    let wanted = seen(name).to_lowercase();
    let distance = |other: &OsStr| strsim::osa_distance(&seen(other).to_lowercase(), &wanted);
    let of_like_length = names_in(dir).filter(|other| other != name && other.len().abs_diff(name.len()) <= 4);
    let near = of_like_length.map(|other| (distance(&other), other));
    near.filter(|(distance, other)| *distance <= 1 && is_shown(other)).min().map(|(_, other)| other)
}

/// What follows `base` in `path`, if `path` starts with a misspelling of it that names nothing itself.
pub(super) fn below_look_alike(path: &Path, base: &Path) -> Option<PathBuf> {
    let mut names = path.iter();
    let start: PathBuf = base
        .iter()
        .map(|expected| names.next().filter(|name| seen(name) == seen(expected)))
        .collect::<Option<_>>()?;
    start.symlink_metadata().is_err().then(|| names.as_path().to_owned())
}

/// Bytes that are not Unicode count as the U+FFFD that a listing shows for them.
fn seen(name: &OsStr) -> String {
    appearance(&name.to_string_lossy()).trim_matches(' ').to_owned()
}

fn names_in(dir: &Dir) -> impl Iterator<Item = OsString> {
    dir.entries().into_iter().flatten().map_while(Result::ok).map(|entry| entry.file_name())
}
