//! The whole of what is not committed, with what `git status` is told to pass over.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use bstr::ByteSlice;
use cap_std::{ambient_authority, fs::Dir};
use longarm_protocol::Result;
use parking_lot::Mutex;

use super::{Repository, call::Call, ended_with_nul, fields, is_top, status::Status};
use crate::{folder::open_regular, stamp::Inputs};

const MOST_REMEMBERED: usize = 256;

pub(super) struct Survey {
    pub status: Status,
    /// A copy of the index in which every file is watched, unless they all are.
    pub index: Option<PathBuf>,
    /// Those that are checked out, each with its path as the caller names it.
    pub submodules: Vec<(String, Repository)>,
}

/// The entries of an index that are no plain files.
#[derive(Default)]
struct Peculiar {
    /// Each as `--index-info` takes it, with its name.
    unwatched: Vec<(Vec<u8>, Vec<u8>)>,
    submodules: Vec<Vec<u8>>,
    inputs: Inputs,
}

impl Repository {
    /// Of `paths`, or else of the whole workspace.
    pub(super) async fn survey(&self, paths: &[String]) -> Result<Survey> {
        let pathspecs = self.pathspecs(paths)?;
        let (mut status, peculiar) = tokio::try_join!(self.status(&pathspecs, None), self.peculiar())?;
        let place = |name: &[u8]| self.top().join(name.to_path_lossy());
        let present = peculiar.unwatched.iter().filter(|(_, name)| place(name).symlink_metadata().is_ok());
        let (records, mut index) = (Vec::from_iter(present.map(|(record, _)| record)), None);
        if !records.is_empty() {
            let copy = index.insert(self.copy_of_index()?);
            put_entries(self.reading(["update-index"]).index(copy), records).await?;
            let watched = HashSet::<_>::from_iter(status.entries.into_iter().map(|entry| entry.name));
            status = self.status(&pathspecs, Some(copy)).await?;
            status.entries.iter_mut().for_each(|entry| entry.is_unwatched = !watched.contains(&entry.name));
        }

        Ok(Survey { status, index, submodules: self.submodules_among(&peculiar, paths).await? })
    }

    /// As in a [`Survey`].
    pub(super) async fn submodules(&self) -> Result<Vec<(String, Self)>> {
        self.submodules_among(&*self.peculiar().await?, &[]).await
    }

    async fn submodules_among(&self, peculiar: &Peculiar, paths: &[String]) -> Result<Vec<(String, Self)>> {
        let place = |name: &[u8]| self.top().join(name.to_path_lossy());
        let named = paths
            .iter()
            .map(|path| self.folder.resolve(path))
            .collect::<Result<Vec<_>>>()
            .unwrap_or_default();
        let mut submodules = Vec::new();
        for top in
            peculiar.submodules.iter().map(|name| place(name)).filter(|top| is_top(top) && !top.is_symlink())
        {
            let is_meant =
                paths.is_empty() || named.iter().any(|path| top.starts_with(path) || path.starts_with(&top));
            if let Some(inside) = top.strip_prefix(self.folder.path()).ok().filter(|_| is_meant) {
                let submodule = self.git.open(self.folder.subfolder(inside)?).await?;
                submodules.push((inside.to_string_lossy().replace('\\', "/"), submodule));
            }
        }
        Ok(submodules)
    }

    /// With the original's time, by which git tells whether to look at a file again.
    pub(super) fn copy_of_index(&self) -> Result<PathBuf> {
        let own = Dir::open_ambient_dir(&self.layout.own, ambient_authority());
        match own.and_then(|own| open_regular(&own, "index".as_ref())) {
            Ok((index, found)) => self.scratch.create(index, found.modified().ok()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => self.scratch.free_path(),
            Err(error) => Err(crate::folder::explain(&self.layout.own.join("index"), &error)),
        }
    }

    async fn peculiar(&self) -> Result<Arc<Peculiar>> {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Arc<Peculiar>>>> = LazyLock::new(Mutex::default);
        let index: &Path = &self.layout.own.join("index");
        if let Some(known) = KNOWN.lock().get(index).filter(|known| known.inputs.are_unchanged()) {
            return Ok(known.clone());
        }
        let mut found = Peculiar::default();
        found.inputs.note(index);
        // A sparse checkout leaves files out on purpose, and git itself looks at those that are there all the same.
        let is_sparse = self.config.is_on("core.sparsecheckout");
        for entry in fields(&self.reading(["ls-files", "--stage", "--sparse", "-v", "-z"]).bytes().await?) {
            let ([tag, _, record @ ..], Some((_, name))) = (entry, entry.split_once_str("\t")) else {
                continue;
            };
            if record.starts_with(b"160000") {
                found.submodules.push(name.into());
            } else if *tag == b'h' || tag.eq_ignore_ascii_case(&b's') && !is_sparse {
                found.unwatched.push((record.into(), name.into()));
            }
        }
        let mut known = KNOWN.lock();
        if known.len() >= MOST_REMEMBERED {
            known.clear();
        }
        Ok(known.entry(index.into()).insert_entry(found.into()).get().clone())
    }
}

/// Has `update-index` set entries, each given as `MODE ID<tab>NAME`. A mode of 0 deletes one.
pub(super) async fn put_entries(
    update: Call,
    records: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> Result<()> {
    let input = ended_with_nul(records);
    if input.is_empty() {
        Ok(())
    } else {
        update.args(["-z", "--index-info"]).input(input).bytes().await.map(drop)
    }
}

/// One path of a listing in git's `--raw` format.
pub(super) struct Difference {
    pub name: Vec<u8>,
    /// Each side's `MODE ID`.
    pub sides: [String; 2],
}

impl Difference {
    pub async fn all(diff: Call) -> Result<Vec<Self>> {
        let listing = diff.bytes().await?;
        let (mut fields, mut all) = (fields(&listing), Vec::new());
        while let Some((record, name)) = fields.next().zip(fields.next()) {
            if let [old_mode, new_mode, old, new, _] = *Vec::from_iter(record[1..].to_str_lossy().split(' '))
            {
                all.push(Self {
                    name: name.into(),
                    sides: [format!("{old_mode} {old}"), format!("{new_mode} {new}")],
                });
            }
        }
        Ok(all)
    }

    /// For [`put_entries`].
    pub fn record(&self, side: usize) -> Vec<u8> {
        [self.sides[side].as_bytes(), b"\t", &self.name].concat()
    }
}

impl Repository {
    /// What is staged, beside a commit or a tree.
    pub(super) async fn staged(&self, since: &str, index: Option<&Path>) -> Result<Vec<Difference>> {
        let diff = self.reading([
            "diff-index",
            "--cached",
            "--raw",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
            since,
            "--",
        ]);
        Difference::all(index.into_iter().fold(diff, |diff, index| diff.index(index))).await
    }

    pub(super) async fn differences(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        let diff =
            ["diff-tree", "-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none", from, to, "--"];
        Difference::all(self.reading(diff)).await
    }
}
