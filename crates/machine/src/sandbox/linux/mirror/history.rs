//! Questions to the owner's commits.

use std::{
    collections::{BTreeSet, HashSet, VecDeque},
    ffi::OsStr,
    path::Path,
    time::Instant,
};

use bstr::ByteSlice;
use gix_index::hash::{Kind, ObjectId};
use gix_object::{Exists, FindExt};

use super::{pair::Pair, refs};
use crate::sandbox::linux::disk;

/// Content that has stood through this many commits, none of them a sandbox's, is the owner's.
const LONG_STANDING: usize = 500;

pub(super) struct History {
    objects: gix_odb::Handle,
    hash: Kind,
    tips: Vec<ObjectId>,
    made_by_sandboxes: HashSet<ObjectId>,
}

fn ids(text: &[u8]) -> impl Iterator<Item = ObjectId> {
    text.lines().filter_map(|line| ObjectId::from_hex(line).ok())
}

impl History {
    pub fn open(pair: &Pair) -> Option<Self> {
        // Not those that both sides agree on, which lag while a git holds a lock.
        let (head, refs) = (pair.owners.value("HEAD")?, refs::all(&pair.owners).ok()?);
        let head =
            head.strip_prefix("ref: ").and_then(|name| refs.get(OsStr::new(name))).map_or(head, |id| id);
        let values = [head].into_iter().chain(refs.values().map(String::as_str));
        let tips: Vec<_> = values.flat_map(|value| ids(value.as_bytes())).collect();
        let settings = pair.owners.read("config".as_ref()).ok()??.bytes;
        let hash = if settings.contains_str("objectformat = sha256") { Kind::Sha256 } else { Kind::Sha1 };
        let made = std::fs::read(&pair.made).unwrap_or_default();
        let objects = gix_odb::at(disk::path_to(&pair.owners.dir).join("objects"), hash).ok()?;
        Some(Self { objects, hash, tips, made_by_sandboxes: ids(&made).collect() })
    }

    /// Whether a commit of the owner's brought this content to `path`. After `deadline`, only the tips are looked at.
    pub fn has(&self, path: &Path, content: &[u8], deadline: Instant) -> bool {
        // Git may have converted its line ends.
        let blobs = [content, &content.replace("\r\n", "\n")]
            .map(|content| gix_object::compute_hash(self.hash, gix_object::Kind::Blob, content).ok());
        let holds =
            |commit: ObjectId| self.blob_at(commit, path).is_some_and(|blob| blobs.contains(&Some(blob)));
        if !blobs.iter().flatten().any(|blob| self.objects.exists(blob)) {
            return false;
        }
        let (mut ahead, mut seen) = (VecDeque::from(self.tips.clone()), HashSet::new());
        while let Some(commit) = ahead.pop_front() {
            if !seen.insert(commit) {
                continue;
            }
            if holds(commit) {
                // A later commit of the owner's only carries along what a sandbox's brought.
                let heirs = std::iter::successors(Some(commit), |&heir| {
                    self.parents(heir).into_iter().find(|&it| holds(it))
                });
                let origin =
                    heirs.take(LONG_STANDING).inspect(|&heir| _ = seen.insert(heir)).last().unwrap_or(commit);
                if !self.made_by_sandboxes.contains(&origin) {
                    return true;
                }
                ahead.extend(self.parents(origin));
            } else if Instant::now() < deadline {
                ahead.extend(self.parents(commit));
            }
        }
        false
    }

    /// History may end only where it is missing, or the owner's next `gc` would delete what lies behind.
    pub fn may_become_shallow(&self, (owners, private): (&[u8], &[u8])) -> bool {
        let [old, new] = [owners, private].map(|text| BTreeSet::from_iter(ids(text)));
        let is_cut =
            |commit: &ObjectId| self.parents(*commit).iter().any(|parent| !self.objects.exists(parent));
        let is_first = |commit: &ObjectId| self.objects.exists(commit) && self.parents(*commit).is_empty();
        new.len() == private.lines().count()
            && new.difference(&old).all(|commit| is_cut(commit) || is_first(commit))
            && !old.difference(&new).any(is_cut)
    }

    fn parents(&self, commit: ObjectId) -> Vec<ObjectId> {
        self.objects
            .find_commit_iter(&commit, &mut Vec::new())
            .map(|it| it.parent_ids().collect())
            .unwrap_or_default()
    }

    fn blob_at(&self, commit: ObjectId, path: &Path) -> Option<ObjectId> {
        let (mut buffer, mut inner) = (Vec::new(), Vec::new());
        let tree = self.objects.find_commit_iter(&commit, &mut buffer).ok()?.tree_id().ok()?;
        let tree = self.objects.find_tree_iter(&tree, &mut buffer).ok()?;
        Some(tree.lookup_entry_by_path(&self.objects, &mut inner, path).ok()??.oid)
    }
}
