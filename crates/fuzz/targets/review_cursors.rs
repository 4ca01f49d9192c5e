//! Any cursor gives an error, or the page of the diff that starts there and a cursor that moves on.
#![no_main]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../testkit/src/git.rs"]
mod git;

use std::sync::LazyLock;

use longarm_machine::{
    folder::Folder,
    git::{Git, Repository, Review, ReviewQuery},
};
use longarm_protocol::{Code, Result};
use tempfile::TempDir;
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};

/// A page of this weight holds a few lines.
const SMALL: usize = 1_500;

struct Project {
    repository: Repository,
    runtime: Runtime,
    _folder: TempDir,
}

impl Project {
    fn review(&self, cursor: Option<&str>, weight: usize) -> Result<Review> {
        let query = ReviewQuery { base: Some("HEAD~"), path: None, cursor, weight: Some(weight) };
        self.runtime.block_on(self.repository.review(query))
    }
}

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap().join("project");
    std::fs::create_dir(&root).unwrap();
    std::fs::write(root.join("text"), "één \"\\\r\n".repeat(40) + &"€".repeat(600) + "\nlast").unwrap();
    for step in ["init -q", "commit -qm first --allow-empty", "add .", "commit -qm second"] {
        git::git(&root, step);
    }
    let git = Git::new(root.clone(), folder.path().into());
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    // libFuzzer's `main`, unlike Rust's, lets a write to a keeper that has gone end the process.
    drop(runtime.block_on(async { signal(SignalKind::pipe()) }).unwrap());
    let repository = runtime.block_on(git.open(Folder::open(&root, "", &[]).unwrap())).unwrap();
    Project { repository, runtime, _folder: folder }
});

/// What every true cursor starts with, which the fuzzer could not guess, and the whole diff.
static KNOWN: LazyLock<(String, String)> = LazyLock::new(|| {
    let cursor = PROJECT.review(None, SMALL).unwrap().cursor.unwrap();
    (cursor.trim_end_matches(char::is_numeric).into(), PROJECT.review(None, 1 << 20).unwrap().diff)
});

libfuzzer_sys::fuzz_target!(init: longarm_machine::run_if_helper(), |bytes: &[u8]| {
    let (start, diff) = &*KNOWN;
    let cursor = match bytes {
        [kind, low, high, ..] if kind % 3 == 0 => format!("{start}{}", u16::from_le_bytes([*low, *high]) % 4096),
        [kind, rest @ ..] if kind % 3 == 1 => format!("{start}{}", String::from_utf8_lossy(rest)),
        _ => String::from_utf8_lossy(bytes.get(1..).unwrap_or_default()).into_owned(),
    };
    let offset = |cursor: &str| cursor.strip_prefix(start).unwrap().parse::<usize>().unwrap();
    match PROJECT.review(Some(&cursor), SMALL) {
        Err(error) => assert!(matches!(error.code, Code::InvalidArgument | Code::Conflict), "{error}"),
        Ok(page) => {
            let (from, to) = (offset(&cursor), page.cursor.as_deref().map(offset));
            assert!(to.is_none_or(|to| to > from));
            if let Some(expected) = diff.get(from..to.unwrap_or(diff.len())) {
                assert_eq!(page.diff, expected);
            }
        }
    }
});
