//! A change of a file's bytes changes nothing else, and loses nobody's work.

use std::{
    cell::Cell,
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt, chown},
    },
    path::Path,
    sync::mpsc,
    thread,
};

use longarm_machine::files::{self, Edit, Outcome};
use longarm_protocol::{Code, Result};
use rustix::{
    fs::{IFlags, ioctl_getflags, ioctl_setflags},
    process::{Gid, Uid, geteuid},
    thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid},
};

use crate::sample::{Sample, assert_refused, unprotected};

const NOBODY: u32 = 65534;
const ACL: &str = "system.posix_acl_access";

fn edit(sample: &Sample, path: &str, old: &str, new: &str) -> Result<Outcome> {
    files::edit(&sample.folder(), path, Edit::once(old, new), &unprotected)
}

fn append(path: &Path, line: &str) {
    File::options().append(true).open(path).unwrap().write_all(line.as_bytes()).unwrap();
}

fn names_in(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

/// `user::rw-,user:4242:rw-,group::---,mask::rw-,other::---`, as Linux stores it.
fn acl() -> Vec<u8> {
    let entries: [(u16, u16, u32); 5] = [(1, 6, !0), (2, 6, 4242), (4, 0, !0), (0x10, 6, !0), (0x20, 0, !0)];
    let entries = entries
        .map(|(tag, rights, id)| [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    [&2u32.to_le_bytes()[..], &entries.concat()].concat()
}

fn attributes(path: &Path) -> impl PartialEq + std::fmt::Debug + use<> {
    let mut extended: Vec<_> =
        xattr::list(path).unwrap().map(|name| (xattr::get(path, &name).unwrap(), name)).collect();
    extended.sort();
    let file = path.metadata().unwrap();
    (file.mode(), file.uid(), file.gid(), extended, ioctl_getflags(File::open(path).unwrap()).unwrap())
}

/// Runs `work` on a thread that has none of root's rights, and owns `owned`.
fn as_ordinary_user(sample: &Sample, owned: &[&Path], work: impl FnOnce() + Send) {
    let is_root = geteuid().is_root();
    for path in [&*sample.base, &sample.root].iter().chain(owned).filter(|_| is_root) {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    thread::scope(|scope| {
        scope.spawn(|| {
            if is_root {
                let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
                set_thread_groups(&[]).unwrap();
                set_thread_res_gid(group, group, group).unwrap();
                set_thread_res_uid(user, user, user).unwrap();
            }
            work();
        });
    });
}

#[test]
fn a_file_keeps_its_acl_attributes_and_flags_and_gains_none() {
    let sample = Sample::new();
    let (shared, plain) = (sample.put("shared", "one"), sample.put("plain", "one"));
    xattr::set(&shared, ACL, &acl()).unwrap();
    xattr::set(&shared, "user.tag", b"red").unwrap();
    let file = File::open(&shared).unwrap();
    ioctl_setflags(&file, ioctl_getflags(&file).unwrap() | IFlags::NODUMP).unwrap();
    xattr::set(&sample.root, "system.posix_acl_default", &acl()).unwrap();
    for (name, path) in [("shared", &shared), ("plain", &plain)] {
        let (before, mut reader) = (attributes(path), File::open(path).unwrap());
        assert!(edit(&sample, name, "one", "two").is_ok());
        assert!(files::write(&sample.folder(), name, "three", None, &unprotected).is_ok());
        assert_eq!((attributes(path), sample.get(name)), (before, b"three".into()));
        // The old bytes were never written over, which is what makes a crash harmless.
        assert_eq!(io::read_to_string(&mut reader).unwrap(), "one");
    }
}

#[test]
fn a_file_that_the_user_cannot_write_is_not_replaced_through_its_folder() {
    let sample = Sample::new();
    let path = sample.put("file", "one");
    fs::set_permissions(&path, Permissions::from_mode(0o464)).unwrap();
    as_ordinary_user(&sample, &[&path], || {
        assert_refused(edit(&sample, "file", "one", "two"), Code::NotAllowed, "denies access");
        assert_refused(
            files::write(&sample.folder(), "file", "", None, &unprotected),
            Code::NotAllowed,
            "denies",
        );
    });
    assert_eq!((sample.get("file"), names_in(&sample.root)), (b"one".into(), 1));
}

#[test]
#[ignore = "needs root, to make files of two users"]
fn another_users_file_stays_theirs() {
    let sample = Sample::new();
    let (open, linked) = (sample.put("open", "one\nend"), sample.put("linked", "one"));
    sample.put("closed", "one");
    fs::hard_link(&linked, sample.base.join("outside/linked")).unwrap();
    for path in [&open, &linked] {
        chown(path, Some(4242), Some(4242)).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
    }
    let before = attributes(&open);
    assert!(edit(&sample, "open", "one", "two").is_ok());
    as_ordinary_user(&sample, &[], || {
        for (old, new) in [("two", "much longer"), ("much longer", "3")] {
            assert!(edit(&sample, "open", old, new).is_ok());
            assert_eq!(sample.get("open"), format!("{new}\nend").as_bytes());
        }
        assert_refused(edit(&sample, "closed", "one", "two"), Code::NotAllowed, "denies access");
        assert_refused(edit(&sample, "linked", "one", "two"), Code::NotAllowed, "hard link outside");
    });
    assert_eq!((attributes(&open), sample.get("linked"), names_in(&sample.root)), (before, b"one".into(), 3));
}

#[test]
fn hard_links_inside_stay_one_file_and_others_keep_the_old_bytes() {
    let sample = Sample::new();
    let first = sample.put("AGENTS.md", "one");
    sample.put(".gitignore", "deep");
    let link = |name: &str| {
        let path = sample.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::hard_link(&first, path).unwrap();
    };
    let inside = ["AGENTS.md", "CLAUDE.md", "deep/er/GEMINI.md"];
    inside[1..].iter().copied().for_each(link);
    let assert_one_file = |content: &[u8]| {
        for name in inside {
            let file = sample.root.join(name).metadata().unwrap();
            assert_eq!(
                (file.ino(), file.nlink(), &*sample.get(name)),
                (first.metadata().unwrap().ino(), 3, content)
            );
        }
    };
    assert!(edit(&sample, "CLAUDE.md", "one", "two").is_ok());
    assert_one_file(b"two");

    ["../outside/twin", "state/twin"].into_iter().for_each(link);
    assert!(files::write(&sample.folder(), "AGENTS.md", "three", None, &unprotected).is_ok());
    assert_one_file(b"three");
    assert_eq!([sample.get("../outside/twin"), sample.get("state/twin")], [b"two"; 2]);

    link(".mcp.json");
    let withheld = edit(&sample, "AGENTS.md", "three", "four");
    assert!(matches!(withheld, Ok(Outcome::Withheld(path)) if path.ends_with(".mcp.json")));
    assert_eq!((sample.get("AGENTS.md"), names_in(&sample.root)), (b"three".into(), 6));
}

#[test]
fn racing_edits_through_two_names_lose_nothing() {
    let sample = &Sample::new();
    let first = sample.put("0", (0..8).map(|line| format!("<{line}>")).collect::<String>());
    fs::hard_link(&first, sample.root.join("1")).unwrap();
    thread::scope(|scope| {
        for line in 0..8 {
            scope.spawn(move || {
                drop(edit(sample, &(line % 2).to_string(), &format!("<{line}>"), "x").unwrap())
            });
        }
    });
    assert_eq!([sample.get("0"), sample.get("1")], [b"xxxxxxxx"; 2]);
    assert_eq!(first.metadata().unwrap().nlink(), 2);
}

#[test]
fn an_owner_who_appends_while_edits_repeat_loses_no_line() {
    let sample = &Sample::new();
    let path = &sample.put("log", "<0>\n");
    let (start, started) = mpsc::channel();
    let (mut edits, mut expected) = (0, Vec::new());
    thread::scope(|scope| {
        // Each line is synced, which spreads a round's lines over the length of an edit.
        scope.spawn(move || {
            for line in started {
                append(path, &format!("{line}\n"));
                File::open(path).unwrap().sync_all().unwrap();
            }
        });
        for _ in 0..60 {
            for _ in 0..4 {
                start.send(expected.len()).unwrap();
                expected.push(expected.len());
            }
            match edit(sample, "log", &format!("<{edits}>"), &format!("<{}>", edits + 1)) {
                Ok(_) => edits += 1,
                Err(error) => assert_eq!(error.code, Code::Conflict),
            }
        }
        drop(start);
    });
    let text = fs::read_to_string(path).unwrap();
    let mut lines: Vec<usize> = text.lines().skip(1).map(|line| line.parse().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!(lines, expected);
    assert!(edits > 0 && text.starts_with(&format!("<{edits}>\n")));
}

#[test]
fn a_writer_who_comes_during_the_last_check_is_let_in_and_the_check_repeated() {
    let sample = Sample::new();
    let path = &sample.put("log", "old\n");
    let checks = Cell::new(0);
    thread::scope(|scope| {
        let check = |_: Option<&fs::Metadata>| {
            if checks.replace(checks.get() + 1) == 1 {
                let writer = scope.spawn(|| append(path, "late\n"));
                let is_waiting = |lock: &str| {
                    lock.contains("BREAKING")
                        && lock.contains(&format!(":{} ", path.metadata().unwrap().ino()))
                };
                while !writer.is_finished()
                    && !fs::read_to_string("/proc/locks").unwrap().lines().any(is_waiting)
                {
                    thread::yield_now();
                }
            }
            Ok(())
        };
        assert!(files::replace(&sample.folder(), path, &mut &b"new\n"[..], &unprotected, &check).is_ok());
    });
    assert!(checks.get() >= 3);
    assert_eq!(sample.get("log"), b"new\n");
}

#[test]
fn a_program_that_keeps_the_file_open_goes_on_writing_to_it() {
    let sample = Sample::new();
    let mut log = File::options().append(true).open(sample.put("log", "one\n")).unwrap();
    assert!(edit(&sample, "log", "one", "two").is_ok());
    assert_refused(edit(&sample, "log", "two", "three"), Code::Conflict, "open for writing");
    log.write_all(b"more\n").unwrap();
    assert_eq!(sample.get("log"), b"two\nmore\n");
    for content in ["longer than it was\n", ""] {
        assert!(files::write(&sample.folder(), "log", content, None, &unprotected).is_ok());
        log.write_all(b"more\n").unwrap();
        assert_eq!(sample.get("log"), format!("{content}more\n").as_bytes());
    }
    assert_eq!(names_in(&sample.root), 1);
}

#[test]
fn replace_takes_exact_names_and_checks_at_the_last_moment() {
    /// Changes the file while its new content is being read.
    struct Meddler<'a>(&'a Path);
    impl Read for Meddler<'_> {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            append(self.0, "!");
            Ok(0)
        }
    }
    let sample = Sample::new();
    let (folder, twin) = (sample.folder(), sample.put("e\u{301}", "twin"));
    let replace = |path: &Path, content: &mut dyn Read, size: Option<u64>| {
        files::replace(&folder, path, content, &unprotected, &|old| match old.map(|old| old.len()) == size {
            true => Ok(()),
            false => Err(Code::Conflict.because("changed")),
        })
    };
    for name in ["\u{e9}".as_bytes(), b"~/new", b"\xff"].map(OsStr::from_bytes) {
        assert!(replace(name.as_ref(), &mut &b"\0\xff"[..], None).is_ok());
        assert_eq!(fs::read(sample.root.join(name)).unwrap(), b"\0\xff");
    }
    assert_refused(replace(&twin, &mut Meddler(&twin), Some(4)), Code::Conflict, "changed");
    assert_eq!((fs::read(&twin).unwrap(), names_in(&sample.root)), (b"twin!".into(), 4));
    sample.link("link", &twin);
    assert_refused(replace("link".as_ref(), &mut io::empty(), Some(5)), Code::Conflict, "is a link");
}
