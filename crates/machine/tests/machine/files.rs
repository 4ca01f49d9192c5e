use std::{fs, os::unix::fs::PermissionsExt};

use longarm_machine::files::{self, Edit, Kind, Lines, Outcome, Range, Reading};
use longarm_protocol::{Code, Result, budget, tools::OtherFile};

use proptest::prelude::*;

use crate::sample::{PNG, Sample, assert_refused, seeded, unprotected, utf16};

fn lines(sample: &Sample, first: Option<u64>, count: Option<u64>, cursor: Option<&str>) -> Result<Lines> {
    match files::read(&sample.folder(), "file", Range::new(first, count, cursor)?)? {
        Reading::Text(lines) => Ok(lines),
        Reading::Other(OtherFile { error: Some(error), .. }) => Err(error),
        other => panic!("{other:?}"),
    }
}

fn edit(sample: &Sample, old: &str, new: &str) -> Result<Outcome> {
    files::edit(&sample.folder(), "file", Edit::once(old, new), &unprotected)
}

const ENCODINGS: [fn(&str) -> Vec<u8>; 4] = [
    |text| text.into(),
    |text| format!("\u{feff}{text}").into(),
    |text| utf16(text, u16::to_le_bytes),
    |text| utf16(text, u16::to_be_bytes),
];

#[test]
fn reads_a_range_of_lines() {
    let sample = Sample::new();
    sample.put("file", (1..=50_000).map(|line| format!("{line}\n")).collect::<String>() + "last");
    let page = lines(&sample, Some(40_000), Some(2), None).unwrap();
    assert_eq!((page.content.as_str(), page.start_line, page.end_line), ("40000\n40001\n", 40_000, 40_001));
    assert_eq!(lines(&sample, None, Some(1), page.cursor.as_deref()).unwrap().content, "40002\n");
    let end = lines(&sample, Some(50_001), Some(9), None).unwrap();
    assert_eq!((end.content.as_str(), end.end_line, end.cursor), ("last", 50_001, None));
    assert_refused(lines(&sample, Some(u64::MAX), None, None), Code::InvalidArgument, "ends at line 50001");
    assert_refused(lines(&sample, None, None, Some("x")), Code::InvalidArgument, "cursor");
    sample.put("file", "");
    assert_eq!(lines(&sample, None, None, None).unwrap().content, "");
}

#[test]
fn pages_add_up_to_the_file_in_every_encoding() {
    let text = ["é\"\r\n".repeat(4_000), "😀".repeat(9_001), "\n\n".into(), "x".repeat(24_000)].concat();
    for encode in ENCODINGS {
        let sample = Sample::new();
        sample.put("file", encode(&text));
        let mut page = lines(&sample, None, None, None).unwrap();
        let mut whole = page.content.clone();
        while let Some(cursor) = page.cursor {
            page = lines(&sample, None, None, Some(&cursor)).unwrap();
            assert!(budget::weight(&page.content) <= budget::PAGE);
            whole += &page.content;
        }
        assert!(whole == text);
    }
}

#[test]
fn what_is_not_text_is_named_and_left_alone() {
    let sample = Sample::new();
    let cases: [(&[u8], _); 4] = [
        (b"a caf\xe9\n", "legacy code page"),
        (b"a\0b\0", "binary"),
        (b"\xff\xfe\0\0a\0\0\0", "wide encoding"),
        (b"\x7fELF\0a", "binary"),
    ];
    for (bytes, cause) in cases {
        sample.put("file", bytes);
        let Ok(Reading::Other(file)) = files::read(&sample.folder(), "file", Range::ALL) else {
            panic!("{cause}")
        };
        assert!(file.error.map_or("binary".into(), |error| error.message).contains(cause));
        assert_refused(edit(&sample, "a", "b"), Code::InvalidArgument, cause);
        assert_eq!(sample.get("file"), bytes);
    }
    assert!(std::process::Command::new("mkfifo").arg(sample.root.join("pipe")).status().unwrap().success());
    assert_refused(
        files::read(&sample.folder(), "pipe", Range::ALL),
        Code::InvalidArgument,
        "neither a file",
    );
}

#[test]
fn lists_folders_and_gives_images() {
    let sample = Sample::new();
    sample.put("b/shot", PNG);
    sample.put("a", "12345");
    sample.link("c", "../outside");
    let read = |path, range| files::read(&sample.folder(), path, range).unwrap();
    let Reading::Folder(listing) = read(".", Range::ALL) else { panic!() };
    let entries: Vec<_> =
        listing.entries.iter().map(|entry| (&*entry.name, entry.kind, entry.size)).collect();
    assert_eq!(entries, [("a", Kind::File, Some(5)), ("b", Kind::Folder, None), ("c", Kind::Link, None)]);
    let Reading::Folder(page) = read("", Range::new(Some(2), Some(1), None).unwrap()) else { panic!() };
    let Reading::Folder(rest) = read("", Range::new(None, None, page.cursor.as_deref()).unwrap()) else {
        panic!()
    };
    assert_eq!((&*page.entries[0].name, &*rest.entries[0].name, rest.cursor), ("b", "c", None));
    assert!(
        matches!(read("b/shot", Range::ALL), Reading::Image { picture, .. } if picture.mime_type == "image/png")
    );
}

#[test]
fn writes_make_folders_keep_modes_and_leave_hard_links_alone() {
    let sample = Sample::new();
    let write = |path, content| files::write(&sample.folder(), path, content, None, &unprotected);
    assert!(matches!(write("né/w/file", "one"), Ok(Outcome::Written(written)) if written.created));
    let path = sample.root.join("né/w/file");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    assert!(matches!(write("né/w/file", "two"), Ok(Outcome::Written(written)) if !written.created));
    assert_eq!(
        (sample.get("né/w/file"), path.metadata().unwrap().permissions().mode() & 0o777),
        (b"two".into(), 0o750)
    );

    fs::hard_link(sample.base.join("outside/secret"), sample.root.join("hard")).unwrap();
    assert!(write("hard", "new").is_ok());
    assert_eq!(sample.get("../outside/secret"), b"SECRET");

    fs::set_permissions(&path, fs::Permissions::from_mode(0o444)).unwrap();
    assert_refused(write("né/w/file", "three"), Code::NotAllowed, "read-only");
    assert_refused(write("né", ""), Code::InvalidArgument, "is a folder");
    assert_refused(write("new/", ""), Code::InvalidArgument, "names a folder");
    assert_refused(write("hard/file", ""), Code::InvalidArgument, "folder is needed");
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn an_edit_keeps_every_other_byte() {
    let cases = [
        ("é\nb\nc", "b", "x\ny", "é\nx\ny\nc"),
        ("é\r\nb\r\nc\r\n", "é\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
        ("a\r\nb\r\nc", "\nb\n", "\n", "a\r\nc"),
        ("a\r\nb", "b", "b\n😀", "a\r\nb\r\n😀"),
        ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
        ("a\r\nb\nc\r\nd\n", "a\nb\nc", "1\n2\n3", "1\r\n2\n3\r\nd\n"),
        ("a\rb", "b", "", "a\r"),
    ];
    let sample = Sample::new();
    for encode in ENCODINGS {
        for (before, old, new, after) in cases {
            sample.put("file", encode(before));
            assert!(edit(&sample, old, new).is_ok());
            assert_eq!(sample.get("file"), encode(after), "{before:?}");
        }
    }
}

#[test]
fn an_edit_needs_exactly_one_match() {
    let sample = Sample::new();
    sample.put("file", "aaa\nb\r\nb\n");
    assert_refused(edit(&sample, "aa", ""), Code::InvalidArgument, "more than once");
    assert_refused(edit(&sample, "b\n", ""), Code::InvalidArgument, "lines 2 and 3");
    assert_refused(edit(&sample, "c", ""), Code::InvalidArgument, "not found");
    assert_refused(edit(&sample, "", "c"), Code::InvalidArgument, "empty");
    assert_eq!(sample.get("file"), b"aaa\nb\r\nb\n");
}

#[test]
fn racing_edits_lose_no_update() {
    let sample = &Sample::new();
    sample.put("file", (0..24).map(|line| format!("<{line}>\n")).collect::<String>());
    std::thread::scope(|scope| {
        for line in 0..24 {
            scope.spawn(move || assert!(edit(sample, &format!("<{line}>"), "done").is_ok()));
        }
    });
    assert_eq!(sample.get("file"), "done\n".repeat(24).as_bytes());
}

#[test]
fn a_version_tells_of_any_change_in_a_small_file_or_a_large_one() {
    for size in [3, 2 << 20] {
        let sample = Sample::new();
        let path = sample.put("file", "a\n".repeat(size));
        let version = |first| lines(&sample, first, Some(1), None).unwrap().version.unwrap();
        let write =
            |version: &str| files::write(&sample.folder(), "file", "new", Some(version), &unprotected);
        let seen = version(None);
        assert_eq!(version(Some(2)), seen);
        sample.put("file", "a\n".repeat(size) + "more");
        assert_refused(write(&seen), Code::Conflict, "has changed");
        assert!(sample.get("file").ends_with(b"more"));
        assert!(write(&version(None)).is_ok());

        let seen = version(None);
        sample.put("file", "NEW");
        assert_refused(write(&seen), Code::Conflict, "has changed");
        fs::remove_file(&path).unwrap();
        assert_refused(write(&seen), Code::Conflict, "does not exist");
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn pages_of_several_files_add_up_to_each(
        shapes in prop::collection::vec((prop_oneof![0..9usize, 0..9_000usize], 0..12usize), 1..12),
        count in prop::option::of(1..9u64),
    ) {
        let sample = Sample::new();
        let texts: Vec<_> = shapes.iter().map(|&(width, lines)| ("é\"".repeat(width / 3) + "\n").repeat(lines)).collect();
        let paths: Vec<_> = (0..texts.len()).map(|index| index.to_string()).collect();
        paths.iter().zip(&texts).for_each(|(path, text)| drop(sample.put(path, text)));
        let (mut seen, mut cursor) = (vec![String::new(); texts.len()], None);
        loop {
            let range = Range::new(None, count, None).unwrap();
            let page = files::read_several(&sample.folder(), &paths, range, cursor.as_deref()).unwrap();
            let mut weight = 0;
            prop_assert!(!page.files.is_empty());
            for (path, reading) in page.files {
                let Ok(Reading::Text(lines)) = reading else { panic!("{reading:?}") };
                weight += budget::weight_of_json(&lines);
                seen[path.parse::<usize>().unwrap()] += &lines.content;
            }
            prop_assert!(weight <= budget::PAGE);
            cursor = page.cursor;
            if cursor.is_none() {
                break;
            }
        }
        let wanted = |text: &String| text.split_inclusive('\n').take(count.unwrap_or(99) as usize).collect::<String>();
        prop_assert!(seen == Vec::from_iter(texts.iter().map(wanted)));
    }
}
