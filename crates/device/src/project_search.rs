//! Finds the repositories in the allowed folders, and their worktrees. Every call here blocks.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use longarm_machine::git::{Layout, is_top};
use longarm_protocol::Access;

use crate::policy::{Rules, Workspace};

/// Enough for `~/code/github.com/owner/name`.
const DEEPEST: usize = 4;

/// Bounds the search of a home folder.
const MOST_FOLDERS: usize = 20_000;

const PASSED_OVER: [&str; 5] = ["node_modules", "Library", "AppData", "snap", "venv"];

/// The allowed folders, and the tops of the working trees in them. A repository is not searched for more.
pub fn tops(rules: &Rules) -> BTreeSet<PathBuf> {
    let mut found =
        BTreeSet::from_iter(rules.config.folders.keys().filter(|folder| folder.is_dir()).cloned());
    // A home folder may be a repository of settings.
    let is_searched =
        |folder: &&PathBuf| !is_top(folder) || longarm_machine::protected::home() == Some(folder);
    let (mut level, mut budget) = (Vec::from_iter(found.iter().filter(is_searched).cloned()), MOST_FOLDERS);
    for _ in 0..DEEPEST {
        let inside = Vec::from_iter(
            level
                .iter()
                .flat_map(|folder| subfolders(folder))
                .filter(|it| it != rules.home.path())
                .take(budget),
        );
        budget -= inside.len();
        let tops;
        (tops, level) = inside.into_iter().partition::<Vec<_>, _>(|folder| is_top(folder));
        found.extend(tops);
    }
    found
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_searched = |entry: &fs::DirEntry| {
        let is_named_so = entry
            .file_name()
            .to_str()
            .is_some_and(|name| !name.starts_with('.') && !PASSED_OVER.contains(&name));
        is_named_so && entry.file_type().is_ok_and(|kind| kind.is_dir())
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter(is_searched).map(|entry| entry.path())
}

/// A project's main checkout, and its other working trees that are allowed.
pub struct Found {
    pub main: Workspace,
    pub worktrees: Vec<Workspace>,
    last_used: Option<SystemTime>,
}

/// The latest used first.
pub fn projects(rules: &Rules) -> Vec<Found> {
    let workspace = |path: &Path| {
        rules.workspace(path, Access::Read).ok().filter(|_| path.to_str().is_some() && path.is_dir())
    };
    let mains =
        BTreeSet::from_iter(tops(rules).iter().filter_map(|top| Some(rules.project_of(&workspace(top)?))));
    let project = |main: &PathBuf| {
        let layout = Layout::at(main, |_| true).filter(|_| is_top(main));
        let linked =
            layout.iter().filter(|it| !it.is_linked()).flat_map(Layout::worktrees).collect::<Vec<_>>();
        let folders = layout.iter().map(|it| &it.own).chain(linked.iter().map(|(own, _)| own));
        let last_used = folders
            .flat_map(|own| [own.join("index"), own.join("HEAD")])
            .filter_map(|it| it.metadata().ok()?.modified().ok())
            .max();
        Some(Found {
            main: workspace(main)?,
            worktrees: linked.iter().filter_map(|(_, top)| workspace(top)).collect(),
            last_used,
        })
    };
    let mut all = Vec::from_iter(mains.iter().filter_map(project));
    all.sort_by_key(|found| std::cmp::Reverse(found.last_used));
    all
}
