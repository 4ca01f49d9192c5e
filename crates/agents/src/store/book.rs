//! A map that outlives the process.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// Without its file it starts empty, which makes both homes count as changed and so loses nothing.
pub(super) struct Book<V> {
    path: PathBuf,
    entries: BTreeMap<String, V>,
    changed: bool,
}

impl<V: Serialize + DeserializeOwned + PartialEq> Book<V> {
    pub fn open(folder: &Path, name: &str) -> Self {
        let path = folder.join(name);
        let entries = fs::read(&path).ok().and_then(|text| serde_json::from_slice(&text).ok());
        Self { path, entries: entries.unwrap_or_default(), changed: false }
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        self.entries.get(key)
    }

    pub fn set(&mut self, key: &str, value: V) {
        self.changed |= self.get(key) != Some(&value);
        self.entries.insert(key.to_owned(), value);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &V) -> bool) {
        let before = self.entries.len();
        self.entries.retain(|key, value| keep(key, value));
        self.changed |= self.entries.len() != before;
    }

    pub fn save(&mut self) -> io::Result<()> {
        let Some(folder) = self.path.parent().filter(|_| self.changed) else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(&self.entries)?)?;
        file.persist(&self.path)?;
        self.changed = false;
        Ok(())
    }
}

/// Stands for content in a book, or in a name.
pub(super) fn digest(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content)[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}
