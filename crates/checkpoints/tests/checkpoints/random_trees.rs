//! Random trees and random changes, with an owner who edits during and after the task.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, Permissions},
    io::Write,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use longarm_checkpoints::Standing;
use longarm_protocol::TaskId;
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::{Project, Tree};

const NAMES: [&[u8]; 7] = [b"a", b"A", b"b c", "é".as_bytes(), "e\u{301}".as_bytes(), b"\xff\n", b"-[x]*"];
const CONTENTS: [&[u8]; 6] = [b"", b"one\n", b"two\n", b"one\r\n", b"\xef\xbb\xbfone", b"\0\xff"];

#[derive(Clone, Debug)]
enum Edit {
    Write(PathBuf, &'static [u8]),
    Append(PathBuf),
    /// As editors save: a new file takes the old one's name.
    Save(PathBuf, &'static [u8]),
    Remove(PathBuf),
    Folder(PathBuf),
    Link(PathBuf, PathBuf),
    Rename(PathBuf, PathBuf),
    Mode(PathBuf, u32),
    Repository(PathBuf),
}

fn path() -> impl Strategy<Value = PathBuf> {
    let name = prop_oneof![2 => select(&NAMES[..2]), 1 => select(&NAMES[..])];
    vec(name, 1..4).prop_map(|names| names.into_iter().map(OsStr::from_bytes).collect())
}

fn edits(most: usize) -> impl Strategy<Value = Vec<Edit>> {
    let content = || select(&CONTENTS[..]);
    let edit = prop_oneof![
        8 => (path(), content()).prop_map(|(path, content)| Edit::Write(path, content)),
        3 => path().prop_map(Edit::Append),
        3 => (path(), content()).prop_map(|(path, content)| Edit::Save(path, content)),
        4 => path().prop_map(Edit::Remove),
        2 => path().prop_map(Edit::Folder),
        3 => (path(), path()).prop_map(|(path, target)| Edit::Link(path, target)),
        5 => (path(), path()).prop_map(|(from, to)| Edit::Rename(from, to)),
        3 => (path(), select(&[0o700, 0o755, 0o750, 0o775][..])).prop_map(|(path, mode)| Edit::Mode(path, mode)),
        1 => path().prop_map(Edit::Repository),
    ];
    vec(edit, 0..most)
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// Makes folders of whatever is on the way to `path`.
fn make_way(root: &Path, path: &Path) -> PathBuf {
    let mut real = root.to_owned();
    for name in path.parent().unwrap() {
        real.push(name);
        if !real.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&real);
            fs::create_dir(&real).unwrap();
        }
    }
    root.join(path)
}

fn apply(root: &Path, edits: &[Edit]) {
    let cleared = |path: &Path| Some(make_way(root, path)).inspect(|real| remove(real)).unwrap();
    let file = |path: &Path| match make_way(root, path) {
        real if real.symlink_metadata().is_ok_and(|found| found.is_file()) => real,
        _ => cleared(path),
    };
    for edit in edits {
        match edit {
            Edit::Write(path, content) => fs::write(file(path), content).unwrap(),
            Edit::Append(path) => fs::File::options()
                .create(true)
                .append(true)
                .open(file(path))
                .unwrap()
                .write_all(b"+")
                .unwrap(),
            Edit::Save(path, content) => {
                fs::write(root.join("draft"), content).unwrap();
                fs::rename(root.join("draft"), file(path)).unwrap();
            }
            Edit::Remove(path) => drop(cleared(path)),
            Edit::Folder(path) => fs::create_dir(cleared(path)).unwrap(),
            Edit::Link(path, target) => symlink(target, cleared(path)).unwrap(),
            Edit::Rename(from, to) => drop(fs::rename(make_way(root, from), make_way(root, to))),
            Edit::Mode(path, mode) => {
                if let Some(real) = Some(make_way(root, path)).filter(|real| !real.is_symlink()) {
                    let _ = fs::set_permissions(real, Permissions::from_mode(*mode));
                }
            }
            Edit::Repository(path) if !root.join(path).join(".git").exists() => {
                for (name, content) in
                    [("HEAD", "ref: refs/heads/main\n"), ("objects/ab/cd", "x"), ("config", "")]
                {
                    fs::write(make_way(root, &path.join(".git").join(name)), content).unwrap();
                }
            }
            Edit::Repository(_) => {}
        }
    }
}

fn differences<'a>(one: &'a Tree, other: &'a Tree) -> BTreeSet<&'a PathBuf> {
    one.keys().chain(other.keys()).filter(|path| one.get(*path) != other.get(*path)).collect()
}

/// A repository's own folder counts as one path.
fn unit(path: &Path) -> &Path {
    path.ancestors().find(|outer| outer.ends_with(".git")).unwrap_or(path)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_undo_gives_back_each_byte_but_the_owners_later_edits_and_undoing_it_gives_back_the_rest(
        start in edits(20),
        earlier in edits(5),
        by_task in edits(8),
        by_owner_meanwhile in edits(3),
        by_owner_later in edits(3),
        is_killed: bool,
        is_restarted: bool,
    ) {
        let mut project = Project::new("");
        let root = project.path.clone();
        apply(&root, &start);
        project.checkpoints().catch_up().unwrap();
        apply(&root, &earlier);
        project.copy_all();
        let before = project.tree();

        let task = TaskId::generate();
        let recording = project.begin(task);
        apply(&root, &by_task);
        // As when another task starts.
        project.checkpoints().catch_up().unwrap();
        apply(&root, &by_owner_meanwhile);
        let after = project.tree();
        if is_killed {
            project.checkpoints = None;
            prop_assert_eq!(project.checkpoints().recorded(task).unwrap().unwrap().standing, Standing::Uncertain);
        } else {
            let listed = project.end(recording).changed;
            let changed: BTreeSet<_> = differences(&before, &after).into_iter().map(|path| unit(path)).collect();
            prop_assert!(listed.iter().all(|path| changed.contains(&**path)), "{listed:?}");
            prop_assert!(changed.iter().all(|path| listed.iter().any(|it| it.starts_with(path))), "{listed:?}");
        }

        if is_restarted {
            project.checkpoints = None;
        }
        apply(&root, &by_owner_later);
        let later = project.tree();
        let (undo, restored) = project.undo(task);
        let (undone, owners) = (project.tree(), differences(&after, &later));
        prop_assert!(restored.not_undoable.is_empty(), "{restored:?}");
        for path in before.keys().chain(after.keys()).chain(later.keys()).chain(undone.keys()) {
            let is_entangled = owners.iter().any(|own| unit(own).starts_with(unit(path)) || path.starts_with(own));
            if owners.contains(path) {
                prop_assert_eq!(undone.get(path), later.get(path), "the owner's {:?}", path);
            } else if undone.get(path) != before.get(path) {
                // What the owner has since put in a folder keeps it, and so whatever it replaced.
                prop_assert!(is_entangled, "{path:?} is not undone: {restored:?}");
                prop_assert_eq!(undone.get(path), later.get(path), "{:?}", path);
                prop_assert!(restored.conflicts.iter().any(|it| it.starts_with(unit(path))), "{path:?}: {restored:?}");
            }
        }

        project.undo_whole(undo);
        prop_assert_eq!(project.tree(), later);
    }
}
