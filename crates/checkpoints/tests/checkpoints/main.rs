//! Checkpoints on real folders.
#![cfg(unix)]

mod limits;
mod random_trees;
mod repositories;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::{ffi::OsStringExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use longarm_checkpoints::{Checkpoints, Ending, Location, Recording, Restored, Summary};
use longarm_machine::folder::Folder;
use longarm_protocol::TaskId;
use tempfile::TempDir;

struct Project {
    home: TempDir,
    /// The workspace, which is the allowed folder `project` or lies in it.
    path: PathBuf,
    cap: u64,
    checkpoints: Option<Checkpoints>,
}

/// Each path's type and mode, and its bytes or its link's target.
type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl Project {
    /// Made by a shell script.
    fn new(script: &str) -> Self {
        let home = TempDir::new().unwrap();
        let path = home.path().canonicalize().unwrap().join("project");
        fs::create_dir(&path).unwrap();
        let project = Self { home, path, cap: 1 << 30, checkpoints: None };
        project.sh(script);
        project
    }

    fn sh(&self, script: &str) -> String {
        let output = Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.path)
            .envs([
                ("GIT_CONFIG_GLOBAL", "/dev/null"),
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("EMAIL", "test@example.com"),
            ])
            .envs([("GIT_AUTHOR_NAME", "Test"), ("GIT_COMMITTER_NAME", "Test")])
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    fn checkpoints(&mut self) -> &mut Checkpoints {
        self.checkpoints.get_or_insert_with(|| {
            let allowed = self.home.path().canonicalize().unwrap().join("project");
            let folder = match self.path.strip_prefix(&allowed) {
                Ok(subfolder) => Folder::open(&allowed, subfolder, &[]),
                Err(_) => Folder::open(&self.path, "", &[]),
            };
            let location = Location { folder: folder.unwrap(), allowed };
            Checkpoints::open(&self.home.path().join("store.db"), self.cap, location).unwrap()
        })
    }

    fn copy_all(&mut self) {
        self.checkpoints().catch_up().unwrap();
        while self.checkpoints().needs_copying() {
            self.checkpoints().copy_some().unwrap();
        }
    }

    fn begin(&mut self, id: TaskId) -> Recording {
        self.checkpoints().advance(&[], &[(id, None)]).unwrap().remove(0)
    }

    fn end(&mut self, recording: Recording) -> Summary {
        let id = recording.task();
        self.checkpoints().advance(&[(recording, Ending::default())], &[]).unwrap();
        self.checkpoints().summary(id).unwrap()
    }

    fn task(&mut self, work: impl FnOnce(&Self)) -> (TaskId, Summary) {
        let id = TaskId::generate();
        let recording = self.begin(id);
        work(self);
        (id, self.end(recording))
    }

    fn run(&mut self, script: &str) -> (TaskId, Summary) {
        self.task(|project| drop(project.sh(script)))
    }

    fn undo(&mut self, task: TaskId) -> (TaskId, Restored) {
        let (id, recorded) = (TaskId::generate(), self.checkpoints().recorded(task).unwrap().unwrap());
        let recording = self.begin(id);
        let restored = self.checkpoints().undo(&recording, recorded).unwrap();
        self.end(recording);
        (id, restored)
    }

    /// Undoes a task, which must leave nothing.
    fn undo_whole(&mut self, task: TaskId) -> TaskId {
        let (id, restored) = self.undo(task);
        assert!(restored.conflicts.is_empty() && restored.not_undoable.is_empty(), "{restored:?}");
        id
    }

    fn tree(&self) -> Tree {
        let (mut tree, mut folders) = (Tree::new(), vec![self.path.clone()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                let bytes = match fs::read_link(&path) {
                    Ok(target) => target.into_os_string().into_vec(),
                    Err(_) => fs::read(&path).unwrap_or_default(),
                };
                tree.insert(
                    path.strip_prefix(&self.path).unwrap().into(),
                    (metadata.permissions().mode(), bytes),
                );
                folders.extend(metadata.is_dir().then_some(path));
            }
        }
        tree
    }
}

fn names(paths: &[impl AsRef<Path>]) -> Vec<&str> {
    paths.iter().map(|path| path.as_ref().to_str().unwrap()).collect()
}
