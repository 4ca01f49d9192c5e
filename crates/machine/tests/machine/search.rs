use longarm_machine::{
    folder::Folder,
    search::{Found, Query, search},
};
use longarm_protocol::{Code, budget};

use crate::sample::{Sample, assert_refused, utf16};

fn find(folder: &Folder, pattern: Option<&str>, glob: Option<&str>) -> Found {
    search(folder, Query { pattern, glob, cursor: None }).unwrap()
}

fn paths(found: &Found) -> Vec<&str> {
    found.matches.iter().map(|found| found.path.as_str()).collect()
}

#[test]
fn honours_ignore_files_and_globs() {
    let sample = Sample::new();
    for path in
        [".git/HEAD", ".github/ci.yml", "a.log", "local", "src/a.rs", "src/b.log", "src/keep.log", "out/c.rs"]
    {
        sample.put(path, "needle");
    }
    sample.put(".gitignore", "\u{feff}*.log\r\n/out\r\n");
    sample.put(".git/info/exclude", "local");
    sample.put("src/.ignore", "!keep.log");
    let folder = sample.folder();
    assert_eq!(paths(&find(&folder, Some("needle"), None)), [".github/ci.yml", "src/a.rs", "src/keep.log"]);
    assert_eq!(paths(&find(&folder.subfolder("src").unwrap(), Some("needle"), None)), ["a.rs", "keep.log"]);
    for glob in ["*.rs", "**/*.{rs,go}", "./src/*.rs", sample.root.join("src/a.rs").to_str().unwrap()] {
        assert_eq!(paths(&find(&folder, None, Some(glob))), ["src/a.rs"], "{glob}");
    }
    assert_eq!(paths(&find(&folder, Some("needle"), Some("src"))), ["src/a.rs", "src/keep.log"]);
    assert_eq!(paths(&find(&folder, Some("needle"), Some("!src/**"))), [".github/ci.yml"]);
}

#[test]
fn pages_give_every_match_once_and_in_order() {
    let sample = Sample::new();
    let mut expected = Vec::new();
    for file in 0..400 {
        let path = format!("d{}{}f{file}", file % 7, ["/", ".", "/e/"][file % 3]);
        let lines = if file % 150 == 0 { 400 } else { file as u64 % 3 };
        sample.put(&path, "needle\n".repeat(lines as usize));
        expected.extend((1..=lines).map(|line| (path.clone(), Some(line))));
    }
    expected.sort();
    let (mut seen, mut cursor) = (Vec::new(), None);
    loop {
        let query = Query { pattern: Some("needle"), glob: None, cursor: cursor.as_deref() };
        let page = search(&sample.folder(), query).unwrap();
        let json = serde_json::to_string(&page).unwrap();
        assert!(json.len() + serde_json::to_string(&json).unwrap().len() <= budget::PAGE);
        seen.extend(page.matches.into_iter().map(|found| (found.path, found.line)));
        cursor = page.cursor;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(seen, expected);
}

#[test]
fn reads_files_as_people_save_them_or_says_that_it_cannot() {
    let sample = Sample::new();
    sample.put("bom", "\u{feff}café\r\n");
    sample.put("wide", utf16("café\r\n", u16::to_be_bytes));
    sample.put("large", "x\n".repeat(100_000) + "café");
    sample.put("legacy", b"caf\xe9\n");
    sample.put("binary", "\0\ncafé\n");
    let found = find(&sample.folder(), Some("^café$"), None);
    assert_eq!(paths(&found), ["bom", "large", "wide"]);
    assert!(found.matches.iter().all(|found| found.text.as_deref() == Some("café")));
    let skipped = found.not_searched.unwrap();
    assert!(skipped.contains(": binary") && skipped.contains(": legacy"), "{skipped}");
}

#[test]
fn shows_the_part_of_a_long_line_that_matches() {
    let sample = Sample::new();
    sample.put("min.js", ["é".repeat(5_000), "xneedle".into(), "é".repeat(5_000)].concat());
    let text = find(&sample.folder(), Some("needle"), None).matches.remove(0).text.unwrap();
    assert!(text.starts_with("…é") && text.contains("needle") && text.ends_with("é…") && text.len() < 400);
}

#[test]
fn bad_queries_are_named() {
    let sample = Sample::new();
    let try_query = |pattern, glob, cursor| search(&sample.folder(), Query { pattern, glob, cursor });
    assert_refused(try_query(Some("f(x"), None, None), Code::InvalidArgument, "unclosed group");
    assert_refused(try_query(None, Some("[a"), None), Code::InvalidArgument, "glob");
    assert_refused(try_query(None, Some("../outside/*"), None), Code::NotAllowed, "outside");
    assert_refused(try_query(None, None, Some("7")), Code::InvalidArgument, "cursor");
}

#[test]
fn a_long_line_is_never_cut_inside_its_last_character() {
    let sample = Sample::new();
    for length in 295..305 {
        sample.put(format!("{length}.txt"), format!("{}😀\n", "x".repeat(length)));
    }
    let found = find(&sample.folder(), Some("x"), None);
    assert_eq!((found.matches.len(), &found.not_searched), (10, &None));
    assert!(found.matches.iter().flat_map(|found| &found.text).all(|text| text.ends_with(['😀', '…'])));
}
