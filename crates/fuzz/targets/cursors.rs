//! Any cursor gives a page or an error.
#![no_main]

use std::sync::LazyLock;

use longarm_machine::{
    files::{self, Range},
    folder::Folder,
    search::{self, Query},
};
use tempfile::TempDir;

static PROJECT: LazyLock<(Folder, TempDir)> = LazyLock::new(|| {
    let project = tempfile::tempdir().unwrap();
    std::fs::write(project.path().join("text"), format!("één\r\n{}\nlast", "€".repeat(9000))).unwrap();
    (Folder::open(project.path(), "", &[]).unwrap(), project)
});

libfuzzer_sys::fuzz_target!(|cursor: &str| {
    if let Ok(range) = Range::new(None, None, Some(cursor)) {
        let _ = ["text", "."].map(|path| files::read(&PROJECT.0, path, range));
    }
    let _ = files::read_several(&PROJECT.0, &["text".into(), ".".into()], Range::ALL, Some(cursor));
    let _ = search::search(&PROJECT.0, Query { cursor: Some(cursor), ..Query::default() });
});
