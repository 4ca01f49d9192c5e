//! The ignore files that hold in a folder, in git's order of precedence.

use std::{
    io::{self, Read},
    iter,
    path::Path,
    sync::{Arc, LazyLock},
};

use cap_std::{ambient_authority, fs::Dir};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{files::content::MEGABYTE, folder::open_regular, git::is_top};

static USERS_OWN: LazyLock<Gitignore> = LazyLock::new(|| GitignoreBuilder::new("/").build_global().0);

#[derive(Clone, Default)]
pub struct Ignores(Option<Arc<(Gitignore, Ignores)>>);

impl Ignores {
    /// Later files win.
    pub const FILES: [&str; 4] = [".git/info/exclude", ".gitignore", ".ignore", ".rgignore"];

    /// Those of the folders above `real`, up to the top of its repository.
    pub fn around(real: &Path) -> io::Result<Self> {
        let depth = real.ancestors().position(is_top).unwrap_or(0);
        let above: Vec<_> = real.ancestors().skip(1).take(depth).collect();
        above.into_iter().rev().try_fold(Self::default(), |outer, folder| {
            Ok(outer.inside(&Dir::open_ambient_dir(folder, ambient_authority())?, folder, |name| {
                folder.join(name).exists()
            }))
        })
    }

    /// Adds those of a folder, which `has` the names that it is asked about.
    pub fn inside(&self, dir: &Dir, real: &Path, has: impl Fn(&str) -> bool) -> Self {
        // A repository is not subject to the rules of one around it.
        let outer = if has(".git") && is_top(real) { Self::default() } else { self.clone() };
        let mut builder = GitignoreBuilder::new(real);
        let mut bytes = Vec::new();
        for name in Self::FILES.into_iter().filter(|name| name.split('/').next().is_some_and(&has)) {
            // As with git, what cannot be read or understood ignores nothing.
            bytes.clear();
            let _ = open_regular(dir, name.as_ref())
                .and_then(|(file, _)| file.take(MEGABYTE).read_to_end(&mut bytes));
            for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
                let _ = builder.add_line(None, line);
            }
        }
        match builder.build() {
            Ok(rules) if !rules.is_empty() => Self(Some(Arc::new((rules, outer)))),
            _ => outer,
        }
    }

    pub fn hide(&self, real: &Path, is_folder: bool) -> bool {
        let nested =
            iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref()).map(|(rules, _)| rules);
        let mut verdicts = nested.chain([&*USERS_OWN]).map(|rules| rules.matched(real, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
