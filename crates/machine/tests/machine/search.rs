use longarm_machine::{
    folder::Folder,
    search::{Found, Query, search},
};
use longarm_protocol::{Code, budget};

use longarm_testkit::git::{git, publish_project};

use crate::sample::{Sample, assert_refused, utf16};

fn find(folder: &Folder, pattern: Option<&str>, glob: Option<&str>) -> Found {
    search(folder, Query { pattern, glob, ..Query::default() }).unwrap()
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
        let query = Query { pattern: Some("needle"), cursor: cursor.as_deref(), ..Query::default() };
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
    let try_query =
        |pattern, glob, cursor| search(&sample.folder(), Query { pattern, glob, cursor, context: 0 });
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

#[test]
fn a_glob_finds_names_that_hold_its_own_syntax() {
    let sample = Sample::new();
    let names = [
        "app/[locale]/page.tsx",
        "app/[[...slug]]/a.ts",
        "[z-a].md",
        "{{name}}/b.py",
        "#draft#",
        "re\u{301}sume\u{301}",
        "[c",
    ];
    names.iter().for_each(|name| drop(sample.put(name, "")));
    let folder = sample.folder();
    for name in names {
        assert_eq!(paths(&find(&folder, None, Some(name))), [name]);
    }
    for (glob, index) in [
        ("app/[locale]/**/*.{tsx,jsx}", 0),
        ("app/[locale]/*.[jt]sx", 0),
        (r"app/\[locale\]", 0),
        ("{{name}}/*.{py,rs}", 3),
        ("r\u{e9}sum*", 5),
    ] {
        assert_eq!(paths(&find(&folder, None, Some(glob))), [names[index]], "{glob}");
    }
    assert_eq!(find(&folder, None, Some("!app/[locale]")).matches.len(), names.len() - 1);
}

#[test]
fn what_git_tracks_is_searched_although_it_is_ignored() {
    for (format, index) in
        [("sha1", "--index-version 4"), ("sha256", "--index-version 2"), ("sha1", "--split-index")]
    {
        let sample = Sample::new();
        for path in [
            "a.log",
            "b.log",
            "gone.log",
            "dist/in/kept.js",
            "dist/in/built.js",
            "dist/out/c.js",
            "big.min.js",
        ] {
            sample.put(path, "needle");
        }
        sample.put(".gitignore", "*.log\ndist/\n");
        sample.put(".ignore", "*.min.js\n");
        git(&sample.root, &format!("init --object-format={format}"));
        git(&sample.root, "add -f a.log gone.log dist/in/kept.js big.min.js");
        git(&sample.root, &format!("update-index {index}"));
        git(&sample.root, "-c splitIndex.maxPercentChange=100 rm --cached gone.log");
        let folder = sample.folder();
        assert_eq!(
            paths(&find(&folder, Some("needle"), None)),
            ["a.log", "dist/in/kept.js"],
            "{format} {index}"
        );

        sample.put(".git/index", b"DIRC\0\0\0\x02\xff\xff\xff\xff".repeat(9));
        assert_eq!(find(&folder, Some("needle"), None).matches, []);
    }
}

#[test]
fn a_worktree_and_a_subfolder_know_what_is_tracked() {
    let sample = Sample::new();
    sample.put("sub/a.log", "needle");
    publish_project(&sample.root);
    git(&sample.root, "worktree add ../tree");
    sample.put("../tree/.gitignore", "*.log");
    sample.put("../tree/sub/b.log", "needle");
    let folder = Folder::open(&sample.base.join("tree"), "sub", &[]).unwrap();
    assert_eq!(paths(&find(&folder, Some("needle"), None)), ["a.log"]);
}

#[test]
fn context_shows_each_line_once_and_fits_the_page() {
    let sample = Sample::new();
    sample.put("a", "1\n2\n3\nhit\n5\nhit\r\n7\n8\n9\n10\n11\nhit");
    let page = |context, cursor: Option<&str>| {
        search(&sample.folder(), Query { pattern: Some("hit"), context, cursor, glob: None }).unwrap()
    };
    let around =
        page(2, None).matches.into_iter().map(|found| [found.before.join(" "), found.after.join(" ")]);
    assert_eq!(Vec::from_iter(around), [["2 3", "5"], ["", "7 8"], ["10 11", ""]]);

    let filler = format!("{}\n", "\u{1}".repeat(400)).repeat(30);
    sample.put("a", format!("{filler}hit\n{filler}").repeat(5));
    let (mut lines, mut cursor) = (Vec::new(), None);
    loop {
        let found = page(usize::MAX, cursor.as_deref());
        assert!(budget::weight_of_json(&found) <= budget::PAGE);
        lines.extend(found.matches.iter().flat_map(|found| found.line));
        cursor = found.cursor;
        if cursor.is_none() {
            break;
        }
    }
    assert_eq!(lines, [31, 92, 153, 214, 275]);
}
