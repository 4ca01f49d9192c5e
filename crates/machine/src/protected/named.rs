//! The paths that are protected in one project because something leads to them: git's config, or a link.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;

use super::{end_of, launchers::launchers_in, way_to};
use crate::{
    git::Layout,
    git_data::{Settings, Use},
    stamp::Inputs,
};

/// Enough for the links in a folder of hooks or of an agent's settings.
const MOST_ENTRIES: usize = 2_000;

pub(crate) struct Named {
    /// Real paths, each with all that lies below it.
    pub paths: BTreeSet<PathBuf>,
    /// What can change them without any change to a launcher.
    pub git_inputs: Inputs,
    inputs: Inputs,
}

impl Named {
    /// Those of the project whose top is the real path `top`. This blocks.
    pub fn of(top: &Path) -> Arc<Self> {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Arc<Named>>>> = LazyLock::new(Mutex::default);
        let known = KNOWN.lock().get(top).cloned();
        known.filter(|known| known.git_inputs.are_unchanged() && known.inputs.are_unchanged()).unwrap_or_else(
            || {
                let found = Arc::new(Self::find(top));
                KNOWN.lock().insert(top.to_owned(), found.clone());
                found
            },
        )
    }

    fn find(top: &Path) -> Self {
        let mut named =
            Self { paths: BTreeSet::new(), git_inputs: Inputs::default(), inputs: Inputs::default() };
        let mut ahead = Vec::from_iter(launchers_in(top));
        for path in &ahead {
            named.inputs.note(path);
            named.paths.extend(path.parent().filter(|folder| folder.is_symlink()).map(|_| end_of(path)));
        }
        if let Some(layout) = Layout::at(top, |_| true) {
            let settings = Settings::in_force(Some(&layout));
            named.git_inputs.include(&settings.inputs);
            named.git_inputs.note(&layout.common.join("hooks"));
            let programs = settings.paths(top).into_iter().filter(|(_, how)| *how == Use::Run);
            let paths =
                settings.files.iter().map(|file| file.path.clone()).chain(programs.map(|(path, _)| path));
            for path in paths.filter(|path| !top.starts_with(path)) {
                named.paths.extend(way_to(&path));
                // Each of Husky's hooks runs its namesake in the folder above.
                named.paths.extend(path.parent().filter(|_| path.ends_with("_")).map(end_of));
                ahead.push(path);
            }
            ahead.push(layout.common.join("hooks"));
        } else {
            named.inputs.note(&top.join(".git"));
        }
        named.follow_links(ahead);
        named.paths.retain(|path| !top.starts_with(path));
        named
    }

    fn follow_links(&mut self, mut ahead: Vec<PathBuf>) {
        for _ in 0..MOST_ENTRIES {
            let Some(path) = ahead.pop() else { return };
            let Ok(found) = path.symlink_metadata() else { continue };
            if found.is_symlink() {
                self.paths.extend(way_to(&path));
            }
            if path.is_dir() && !["worktrees", "node_modules"].iter().any(|name| path.ends_with(name)) {
                self.inputs.note(&path);
                ahead.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            }
        }
    }
}
