//! An edit replaces one passage whatever the line ends and the encoding, and a refused one changes nothing.
#![no_main]

use std::{fs, sync::LazyLock};

use longarm_machine::{files, folder::Folder};
use tempfile::TempDir;

static PROJECT: LazyLock<(Folder, TempDir)> = LazyLock::new(|| {
    let project = tempfile::tempdir().unwrap();
    (Folder::open(project.path(), "", &[]).unwrap(), project)
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [before, old, new] = text.splitn(3, '|').collect::<Vec<_>>()[..] else { return };
    let is_wide = before.starts_with('W');
    let encode = |text: &str| match is_wide {
        true => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        false => format!("\u{feff}{text}").into_bytes(),
    };
    let path = PROJECT.1.path().join("text");
    fs::write(&path, encode(before)).unwrap();
    let outcome = files::edit(&PROJECT.0, "text", files::Edit::once(old, new), &|_| Ok(true));
    let after = fs::read(&path).unwrap();
    if outcome.is_err() {
        return assert_eq!(after, encode(before));
    }
    let after = match is_wide {
        true => String::from_utf16(
            &after.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect::<Vec<_>>(),
        )
        .unwrap(),
        false => String::from_utf8(after).unwrap(),
    };
    let expected = match old.contains('\r') && before.contains(old) {
        true => before.replacen(old, new, 1),
        false => before.replace("\r\n", "\n").replacen(&old.replace("\r\n", "\n"), new, 1),
    };
    assert_eq!(after.replace('\r', ""), format!("\u{feff}{expected}").replace('\r', ""));
});
