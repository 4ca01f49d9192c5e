//! Finds the projects in and around a workspace, whose protected paths count as its own do.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

/// Folders that hold many others, and no project of the user's.
const NOT_SEARCHED: [&str; 2] = ["node_modules", "target"];

pub(super) const MOST_LINKS: usize = 16;

/// What lies one or two levels down. A search of the whole tree would slow every command.
#[derive(Default)]
pub(super) struct Nested {
    pub repositories: Vec<PathBuf>,
    /// Folders that cannot be searched. Each may hold a repository, and a sandbox could change its mode.
    pub closed: Vec<PathBuf>,
}

impl Nested {
    pub fn of(workspace: &Path) -> io::Result<Self> {
        let mut nested = Self::default();
        for folder in subfolders(workspace).map_err(|error| cannot_list(workspace, &error))? {
            match subfolders(&folder) {
                Ok(inner) => inner.into_iter().chain([folder]).for_each(|folder| nested.look_at(folder)),
                Err(_) => nested.closed.push(folder),
            }
        }
        Ok(nested)
    }

    fn look_at(&mut self, folder: PathBuf) {
        match folder.join(".git").symlink_metadata() {
            Ok(_) => self.repositories.push(folder),
            Err(error) if is_denial(&error) => self.closed.push(folder),
            Err(_) => {}
        }
    }
}

fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_searched =
            |name: &[u8]| !name.starts_with(b".") && !NOT_SEARCHED.iter().any(|it| it.as_bytes() == name);
        if entry.file_type()?.is_dir() && is_searched(entry.file_name().as_encoded_bytes()) {
            found.push(entry.path());
        }
    }
    Ok(found)
}

pub(super) fn check_listable(folder: &Path) -> io::Result<()> {
    fs::read_dir(folder).err().filter(is_denial).map_or(Ok(()), |error| Err(cannot_list(folder, &error)))
}

pub(super) fn is_denial(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied
}

fn cannot_list(folder: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot list {} ({error}); check its mode", folder.display()))
}

/// Follows the links in `path` until it lies in the workspace or holds it, if it ever does.
pub(super) fn meeting(workspace: &Path, mut path: PathBuf) -> Option<PathBuf> {
    for _ in 0..MOST_LINKS {
        if path.starts_with(workspace) || workspace.starts_with(&path) {
            return Some(path);
        }
        let steps: Vec<_> = path.ancestors().take_while(|step| !workspace.starts_with(step)).collect();
        let mut present =
            steps.into_iter().rev().map_while(|step| Some((step, step.symlink_metadata().ok()?)));
        let (link, _) = present.find(|(_, found)| found.is_symlink())?;
        path = through_link(&path, link).ok()?;
    }
    None
}

/// `path`, with the `link` that it starts with replaced by its target.
pub(super) fn through_link(path: &Path, link: &Path) -> io::Result<PathBuf> {
    let target = link.with_file_name(fs::read_link(link)?).join(path.strip_prefix(link).unwrap_or(path));
    let mut plain = PathBuf::new();
    for component in target.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    Ok(plain)
}
