//! An allowed folder with a neighbour that must stay out of reach.

use std::{
    fmt::Debug,
    fs,
    path::{Path, PathBuf},
};

use longarm_machine::{files::Target, folder::Folder};
use longarm_protocol::{Code, Result};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub struct Sample {
    /// Holds `root` and `outside`.
    pub base: PathBuf,
    pub root: PathBuf,
    _temporary: TempDir,
}

impl Sample {
    pub fn new() -> Self {
        let temporary = TempDir::new().unwrap();
        let base = temporary.path().canonicalize().unwrap();
        let sample = Self { root: base.join("root"), base, _temporary: temporary };
        fs::create_dir(&sample.root).unwrap();
        sample.put("../outside/secret", "SECRET");
        sample
    }

    /// Refuses `state`.
    pub fn folder(&self) -> Folder {
        Folder::open(&self.root, "", &[self.root.join("state")]).unwrap()
    }

    pub fn put(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, code: Code, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.code == code && error.message.contains(cause), "{error:?}");
}

pub fn unprotected(target: &Target) -> Result<bool> {
    Ok(!target.is_protected())
}

pub fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(to_bytes).collect()
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
