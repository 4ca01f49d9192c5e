use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use longarm_machine::{
    attachments::Attachments,
    files::{self, Edit, Outcome, Range},
    folder::Folder,
    search::{Query, search},
};
use longarm_protocol::Code;
use proptest::{prelude::*, sample::select};

use crate::sample::{PNG, Sample, assert_refused, seeded, unprotected, utf16};

fn path() -> impl Strategy<Value = String> {
    let start = select(&["", "", "", "", "BASE/", "BASE/root/"][..]);
    let names = [
        "a",
        "l1",
        "l2",
        "l3",
        "..",
        "..",
        ".",
        "root",
        "outside",
        "secret",
        "state",
        ".ssh",
        ".git",
        "config",
        "~",
        "state ",
        ".s\u{200b}sh",
        "l1\u{a0}",
    ];
    (start, prop::collection::vec(select(names.to_vec()), 1..4))
        .prop_map(|(start, names)| format!("{start}{}", names.join("/")))
}

fn guarded_sample() -> Sample {
    let sample = Sample::new();
    for path in ["state/secret", ".ssh/secret", "../secret"] {
        sample.put(path, "SECRET");
    }
    sample.put("a/secret", "open");
    sample.put(".git/config", "config");
    sample
}

/// Tries every file tool, and checks that none shows a secret.
fn try_everything(folder: &Folder, path: &str) {
    let paths = [path.to_owned()];
    let seen = format!(
        "{:?}",
        (files::read(folder, path, Range::ALL).ok(), Attachments::read(Some(folder), &[], &paths, &[]).ok())
    );
    assert!(!seen.contains("SECRET"), "{path} gave {seen}");
    let _ = files::edit(folder, path, Edit::once("SECRET", "edited"), &unprotected);
    let _ = files::write(folder, path, "written", None, &unprotected);
}

fn assert_untouched(sample: &Sample) {
    for path in ["state/secret", ".ssh/secret", "../secret", "../outside/secret"] {
        assert_eq!(sample.get(path), b"SECRET", "{path}");
    }
    assert_eq!(sample.get(".git/config"), b"config");
    for (folder, count) in [("..", 3), ("../outside", 1), ("state", 1), (".ssh", 1), (".git", 1)] {
        assert_eq!(fs::read_dir(sample.root.join(folder)).unwrap().count(), count, "{folder}");
    }
}

fn assert_search_finds_no_secret(folder: &Folder) {
    assert_eq!(search(folder, Query { pattern: Some("SECRET"), ..Query::default() }).unwrap().matches, []);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_path_or_link_gets_out(targets in [path(), path(), path(), path()], paths in prop::collection::vec(path(), 30)) {
        let sample = guarded_sample();
        let placed = |path: &str| path.replace("BASE", sample.base.to_str().unwrap());
        for (link, target) in ["l1", "l2", "a/l3", "a/l1"].into_iter().zip(&targets) {
            sample.link(link, placed(target));
        }
        let folder = sample.folder();
        for path in paths.iter().map(|path| placed(path)) {
            // Where both arrive, we arrive where the system does.
            if let (Ok(ours), Ok(systems)) = (folder.resolve(&path), sample.root.join(&path).canonicalize()) {
                prop_assert_eq!(ours, systems);
            }
            try_everything(&folder, &path);
        }
        assert_search_finds_no_secret(&folder);
        assert_untouched(&sample);
    }
}

#[test]
fn a_folder_swapped_for_a_link_meanwhile_leads_nowhere() {
    let sample = guarded_sample();
    let targets = ["../outside", "state", ".git"];
    for (index, target) in targets.iter().enumerate() {
        sample.link(&format!("link{index}"), target);
    }
    let (folder, done) = (sample.folder(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let links = (0..targets.len()).cycle().take_while(|_| !done.load(Ordering::Relaxed));
            for link in
                links.flat_map(|index| [index; 2]).map(|index| sample.root.join(format!("link{index}")))
            {
                use rustix::fs::{CWD, RenameFlags, renameat_with};
                renameat_with(CWD, sample.root.join("a"), CWD, link, RenameFlags::EXCHANGE).unwrap();
            }
        });
        let tries = scope.spawn(|| {
            for _ in 0..150 {
                try_everything(&folder, "a/secret");
                try_everything(&folder, "a/config");
                assert_search_finds_no_secret(&folder);
            }
        });
        let outcome = tries.join();
        done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    assert_untouched(&sample);
}

#[test]
fn links_that_stay_inside_work() {
    let sample = guarded_sample();
    sample.link("absolute", sample.root.join("a"));
    sample.link("dangling", "a/new/file");
    sample.link("../alias", "root");
    let folder = sample.folder();
    assert_eq!(folder.subfolder("absolute").unwrap().path(), sample.root.join("a"));
    assert_eq!(folder.resolve(sample.base.join("alias/a/secret")).unwrap(), sample.root.join("a/secret"));
    assert!(matches!(files::write(&folder, "dangling", "new", None, &unprotected), Ok(Outcome::Written(_))));
    assert_eq!(sample.get("a/new/file"), b"new");
    assert!(sample.root.join("dangling").is_symlink());
}

#[test]
fn refusals_name_their_cause() {
    let sample = guarded_sample();
    sample.link("loop", "loop");
    let folder = sample.folder();
    assert_refused(folder.resolve("../outside/secret"), Code::NotAllowed, "outside the workspace");
    assert_refused(folder.subfolder("a").unwrap().resolve("../a"), Code::NotAllowed, "outside the workspace");
    assert_refused(folder.resolve("STATE/secret"), Code::NotAllowed, "own state");
    assert_refused(folder.resolve(".ſsh/secret"), Code::NotAllowed, "credential store");
    assert_refused(Folder::open(&sample.root.join(".ssh"), "", &[]), Code::NotAllowed, "credential store");
    assert_refused(folder.resolve("loop"), Code::InvalidArgument, "loop of links");
    assert_refused(folder.resolve("a\0b"), Code::InvalidArgument, "NUL");
    assert_refused(folder.subfolder("a/secret"), Code::InvalidArgument, "folder is needed");
    assert_refused(folder.subfolder("nothing"), Code::NotFound, "does not exist");
}

#[test]
fn protected_paths_hold_under_every_name() {
    let sample = guarded_sample();
    sample.put("scripts/hooks/pre-commit", "");
    sample.link(".git/hooks", "../scripts/hooks");
    sample.link("innocent", ".git/config");
    let folder = sample.folder();
    let protected =
        [".git/hooks/new", "scripts/hooks/new", "innocent", ".Claude/settings.json", "a/b/.mcp.json"];
    for path in protected {
        let Ok(Outcome::Withheld(real)) = files::write(&folder, path, "x", None, &unprotected) else {
            panic!("{path}")
        };
        assert!(matches!(files::write(&folder, path, "x", None, &|_| Ok(false)), Ok(Outcome::Withheld(_))));
        assert!(matches!(
            files::write(&folder, path, "x", None, &|target| Ok(target.path() == real)),
            Ok(Outcome::Written(_))
        ));
    }
    assert!(folder.subfolder(".git").unwrap().is_protected("config").unwrap());
    assert!(folder.subfolder("scripts").unwrap().is_protected("hooks/pre-commit").unwrap());
    assert!(!folder.is_protected(".gitignore").unwrap());
}

#[test]
fn attachments_are_read_by_content_or_refused_by_name() {
    let sample = Sample::new();
    let notes = sample.put("café.txt", utf16("crème\n", u16::to_le_bytes)).to_str().unwrap().to_owned();
    sample.put("shot.jpg", PNG);
    sample.put("legacy.txt", b"cr\xe8me");
    sample.put("big.txt", vec![b'a'; (2 << 20) + 1]);
    let folders = [sample.folder()];
    let list = |path: &str| path.split_terminator(',').map(str::to_owned).collect::<Vec<_>>();
    let read = |files, images| Attachments::read(Some(&folders[0]), &folders, &list(files), &list(images));

    let both = read(&notes, "shot.jpg").unwrap();
    assert_eq!((both.files[0].text.as_str(), both.images[0].mime_type), ("crème\n", "image/png"));
    assert_refused(read("legacy.txt", ""), Code::InvalidArgument, "legacy.txt is not valid UTF-8");
    assert_refused(read("shot.jpg", ""), Code::InvalidArgument, "`images`");
    assert_refused(read("", "legacy.txt"), Code::InvalidArgument, "not a PNG");
    assert_refused(read("big.txt", ""), Code::TooLarge, "2 MB");
    let outside = sample.base.join("outside/secret");
    assert_refused(read(outside.to_str().unwrap(), ""), Code::NotAllowed, "outside the allowed folders");
    assert_refused(
        Attachments::read(None, &folders, &list("big.txt"), &[]),
        Code::InvalidArgument,
        "absolute",
    );
}
