//! What is staged. Where both sides have staged something, each path keeps its own side's change.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BStr;
use gix_index::{Entry, File, State, entry::Flags, write};

use super::{
    files::{Change, Outcome},
    pair::Pair,
    side::Content,
};
use crate::{git::parse_index, git_data::screen::is_harmless_index};

pub(super) fn merge(pair: &mut Pair, change: Change) -> Outcome {
    let (owners, private) = change.texts();
    if change.private.is_some() && !is_harmless_index(private) {
        pair.findings
            .notices
            .push("The sandbox left git an index that is damaged or unsafe, so it was put back.".into());
        return change.owners_wins();
    }
    if !change.has_owner_changed {
        return change.private_wins();
    }
    let base = pair.indexes.get(change.path).map_or(&[][..], Vec::as_slice);
    let Some(bytes) = three_way(base, owners, private) else {
        pair.findings
            .notices
            .push("The user staged something meanwhile, and their index stands. Stage again.".into());
        return change.owners_wins();
    };
    // The earlier time makes git look again at any file that either side was unsure of.
    let modified =
        [&change.owners, &change.private].into_iter().flatten().filter_map(|side| side.modified).min();
    let merged = Content { modified, ..Content::plain(bytes) };
    (Some(merged.clone()), Some(merged))
}

/// `None` for an index that is split or sparse, unless one side has only noted its files' times.
fn three_way(base: &[u8], owners: &[u8], private: &[u8]) -> Option<Vec<u8>> {
    let (owners_index, private_index) = (parse_index(owners)?, parse_index(private)?);
    let base_index = parse_index(base).unwrap_or_else(|| State::new(owners_index.object_hash()));
    let [before, theirs, ours] = [&base_index, &owners_index, &private_index].map(by_path);
    let paths: BTreeSet<_> = before.keys().chain(theirs.keys()).chain(ours.keys()).collect();
    let has_changed = |side: &ByPath, path: &BStr| !staged(side, path).eq(staged(&before, path));
    for (unchanged, other) in [(&ours, owners), (&theirs, private)] {
        if !paths.iter().any(|path| has_changed(unchanged, path)) {
            return Some(other.to_vec());
        }
    }
    if [&owners_index, &private_index].iter().any(|index| index.link().is_some() || index.is_sparse()) {
        return None;
    }
    let mut merged = State::new(owners_index.object_hash());
    for path in paths {
        let side = if has_changed(&theirs, path) { &theirs } else { &ours };
        for entry in side.get(path).into_iter().flatten() {
            merged.dangerously_push_entry(entry.stat, entry.id, entry.flags, entry.mode, path);
        }
    }
    let mut bytes = Vec::new();
    File::from_state(merged, "").write_to(&mut bytes, write::Options::default()).ok().map(|_| bytes)
}

/// A path with a conflict has several entries.
type ByPath<'a> = BTreeMap<&'a BStr, Vec<&'a Entry>>;

fn by_path(index: &State) -> ByPath<'_> {
    let mut entries = ByPath::new();
    index.entries().iter().for_each(|entry| entries.entry(entry.path(index)).or_default().push(entry));
    entries
}

fn staged<'a>(index: &'a ByPath, path: &BStr) -> impl Iterator<Item = impl PartialEq + use<>> + use<'a> {
    let meant = Flags::STAGE_MASK | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE | Flags::ASSUME_VALID;
    let entries: Vec<_> =
        index.get(path).into_iter().flatten().map(|it| (it.id, it.mode, it.flags & meant)).collect();
    entries.into_iter()
}
