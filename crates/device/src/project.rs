//! What lies around a workspace: the top of its repository, and the project that it shares with other worktrees.
//! Every call here blocks briefly.

use std::path::{Path, PathBuf};

use longarm_machine::git::{Layout, top_of};
use longarm_protocol::Access;

use crate::{
    grants::Grants,
    policy::{Rules, Workspace},
    worktree_record::Record,
};

impl Rules {
    /// The top of the repository in which the workspace is a subfolder, if that has the access `needed`.
    pub fn top_above(&self, workspace: &Workspace, needed: Access) -> Option<Workspace> {
        let top = top_of(workspace.path.parent()?).filter(|top| top_of(&workspace.path) == Some(top))?;
        self.workspace(top, needed).ok()
    }

    /// The main checkout of the workspace's repository, as far as it is allowed. Without one, its allowed folder.
    pub fn project_of(&self, workspace: &Workspace) -> PathBuf {
        self.project_at(workspace.worktree.as_ref().map_or(&workspace.path, |record| &record.repository))
    }

    fn project_at(&self, path: &Path) -> PathBuf {
        let is_allowed = |path: &Path| self.config.root_of(path).is_some();
        let Some(top) = top_of(path).filter(|top| is_allowed(top)) else {
            return self.config.root_of(path).map_or(path, |(folder, _)| folder).to_owned();
        };
        let common =
            Layout::at(top, is_allowed).map(|layout| layout.common).filter(|it| it.ends_with(".git"));
        common.as_deref().and_then(Path::parent).filter(|main| is_allowed(main)).unwrap_or(top).to_owned()
    }

    /// Where the project's work is done: its main checkout, this one, and our worktrees.
    pub fn folders_of_project(&self, workspace: &Workspace) -> Vec<PathBuf> {
        let project = self.project_of(workspace);
        let ours =
            Record::all(&self.home).filter(|(_, record)| self.project_at(&record.repository) == project);
        ours.map(|(top, _)| top).chain([project.clone(), workspace.path.clone()]).collect()
    }

    pub fn grants_for(&self, workspace: &Workspace) -> Grants {
        match (&workspace.worktree, workspace.path.strip_prefix(&workspace.root)) {
            (Some(record), Ok(subfolder)) => self.config.grants_at(&record.repository.join(subfolder)),
            _ => self.config.grants_at(&workspace.path),
        }
    }
}
