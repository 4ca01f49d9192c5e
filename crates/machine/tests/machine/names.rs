use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use longarm_machine::{
    files::{self, Edit, Outcome, Range, Reading},
    folder::Folder,
};
use longarm_protocol::{Code, Result};

use crate::sample::{Sample, assert_refused, unprotected};

const COMPOSED: &str = "r\u{e9}sum\u{e9}";
const DECOMPOSED: &str = "re\u{301}sume\u{301}";

fn read(folder: &Folder, path: &str) -> Result<String> {
    let Reading::Text(lines) = files::read(folder, path, Range::ALL)? else { panic!() };
    Ok(lines.content)
}

#[test]
fn a_name_that_only_looks_different_is_that_file() {
    let cases: [(&[u8], _); 9] = [
        (DECOMPOSED.as_bytes(), COMPOSED),
        (COMPOSED.as_bytes(), DECOMPOSED),
        ("\u{1112}\u{1161}\u{11ab}".as_bytes(), "\u{d55c}"),
        ("9.41\u{202f}AM".as_bytes(), "9.41 AM"),
        ("Jo’s – “plan”".as_bytes(), "Jo's - \"plan\""),
        ("\u{200e}\u{fb01}le".as_bytes(), "file"),
        ("a（1）".as_bytes(), "a(1)"),
        (b"notes ", "notes"),
        (b"caf\xe9", "caf\u{fffd}"),
    ];
    for (stored, asked) in cases {
        let (sample, stored) = (Sample::new(), std::path::Path::new(OsStr::from_bytes(stored)));
        let file = sample.put(stored.join(stored), "one");
        let (folder, asked) = (sample.folder(), &format!("{asked}/{asked}"));
        assert_eq!(read(&folder, asked).unwrap(), "one");
        assert!(files::write(&folder, asked, "two", None, &unprotected).is_ok());
        assert!(files::edit(&folder, asked, Edit::once("two", "three"), &unprotected).is_ok());
        assert_eq!(fs::read(&file).unwrap(), b"three", "{asked}");
        assert_eq!(
            [&sample.root, file.parent().unwrap()].map(|at| fs::read_dir(at).unwrap().count()),
            [1, 1]
        );
    }
}

#[test]
fn an_exact_name_wins_and_a_doubt_is_refused() {
    let sample = Sample::new();
    for name in ["a\u{a0}b", "a\u{202f}b", "x².txt", "README.md"] {
        sample.put(name, name);
    }
    let folder = sample.folder();
    assert_eq!(read(&folder, "a\u{a0}b").unwrap(), "a\u{a0}b");
    assert_refused(
        files::write(&folder, "a b", "", None, &unprotected),
        Code::InvalidArgument,
        "a\\u{202f}b",
    );
    assert_refused(read(&folder, "x2.txt"), Code::NotFound, "does not exist");
    assert_refused(read(&folder, "readme.md"), Code::NotFound, "A similar name is README.md");
}

#[test]
fn links_are_exact_and_the_workspace_may_be_misspelt() {
    let sample = Sample::new();
    sample.put(format!("{DECOMPOSED}/{DECOMPOSED}"), "found");
    sample.link("dangling", COMPOSED);
    sample.link("link", DECOMPOSED);
    let folder = sample.folder();
    assert_refused(read(&folder, &format!("dangling/{DECOMPOSED}")), Code::NotFound, "does not exist");
    assert_eq!(read(&folder, &format!("link/{COMPOSED}")).unwrap(), "found");
    let absolute = sample.root.join(COMPOSED).join(COMPOSED);
    assert_eq!(read(&folder.subfolder(DECOMPOSED).unwrap(), absolute.to_str().unwrap()).unwrap(), "found");
}

#[test]
fn a_look_alike_opens_nothing_that_its_file_does_not() {
    let sample = Sample::new();
    for path in ["state/secret", ".ssh/id", ".mcp.json"] {
        sample.put(path, "SECRET");
    }
    let folder = sample.folder();
    for path in ["state /secret", ".ss\u{200b}h/id"] {
        assert_refused(read(&folder, path), Code::NotAllowed, "credential store");
    }
    assert!(!read(&folder, ".sh").unwrap_err().message.contains(".ssh"));
    assert!(matches!(
        files::write(&folder, ".mcp.json\u{a0}", "", None, &unprotected),
        Ok(Outcome::Withheld(_))
    ));
}
