//! A task's changes as a patch, in git's form.

use std::{io::Write, time::Duration};

use anyhow::Result;
use longarm_protocol::tools::DiffSize;
use similar::{DiffTag, TextDiff};

use crate::{
    entry::{Change, Entry, State},
    store::Store,
    units::{Kind, Unit},
};

const LARGEST_COMPARED: u64 = 4 << 20;

/// Past this size, only the names of the further files are given.
const LONGEST_PATCH: usize = 32 << 20;

/// Past this, one file's diff is still right but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn patch<'a>(store: &Store, units: impl Iterator<Item = &'a Unit>) -> Result<(Vec<u8>, DiffSize)> {
    let (mut patch, mut size) = (Vec::new(), DiffSize::default());
    for unit in units.filter(|unit| unit.kind == Kind::Path && !unit.is_folder()) {
        add(store, &unit.changes[0], &mut patch, &mut size)?;
    }
    Ok((patch, size))
}

fn add(store: &Store, change: &Change, patch: &mut Vec<u8>, size: &mut DiffSize) -> Result<()> {
    let sides =
        [&change.before, &change.after].map(|side| side.as_ref().filter(|entry| git_mode(entry).is_some()));
    let [old_name, new_name] = ["a", "b"].map(|side| {
        let name = format!("{side}/{}", change.path.display());
        if name.contains(|letter: char| letter.is_control() || letter == '"') {
            format!("{name:?}")
        } else {
            name
        }
    });
    size.files_changed += 1;
    writeln!(patch, "diff --git {old_name} {new_name}")?;
    match sides.map(|side| side.and_then(git_mode)) {
        [None, Some(mode)] => writeln!(patch, "new file mode {mode:o}")?,
        [Some(mode), None] => writeln!(patch, "deleted file mode {mode:o}")?,
        [Some(old), Some(new)] if old != new => writeln!(patch, "old mode {old:o}\nnew mode {new:o}")?,
        _ => {}
    }
    let is_too_large =
        sides.iter().flatten().any(|side| side.stamp.size > LARGEST_COMPARED) || patch.len() > LONGEST_PATCH;
    if let Some(why) =
        sides.iter().flatten().find_map(|side| side.why_not_kept()).or(is_too_large.then_some("too large"))
    {
        return Ok(writeln!(patch, "Not compared: {why}")?);
    }
    let (old, new) = (bytes(store, sides[0])?, bytes(store, sides[1])?);
    let name = |side: usize, name| if sides[side].is_some() { name } else { "/dev/null" };
    let (old_name, new_name) = (name(0, old_name.as_str()), name(1, new_name.as_str()));
    if old == new {
        return Ok(());
    }
    if old.contains(&0) || new.contains(&0) {
        return Ok(writeln!(patch, "Binary files {old_name} and {new_name} differ")?);
    }
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&old[..], &new[..]);
    for step in diff.ops().iter().filter(|step| step.tag() != DiffTag::Equal) {
        size.deletions += step.old_range().len() as u64;
        size.insertions += step.new_range().len() as u64;
    }
    Ok(diff.unified_diff().header(old_name, new_name).to_writer(patch)?)
}

fn git_mode(entry: &Entry) -> Option<u32> {
    match entry.state {
        State::File { mode, .. } => Some(0o100_000 | mode),
        State::Link { .. } => Some(0o120_000),
        State::Folder { .. } | State::IgnoredFolder => None,
    }
}

fn bytes(store: &Store, entry: Option<&Entry>) -> Result<Vec<u8>> {
    match entry.map(|entry| &entry.state) {
        Some(State::Link { target }) => Ok(target.clone()),
        _ => store.read(entry.and_then(Entry::chunks).unwrap_or_default()),
    }
}
