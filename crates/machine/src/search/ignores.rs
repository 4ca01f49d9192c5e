//! The ignore files that hold in a folder, in git's order of precedence.

use std::{
    io::{self, Read},
    iter,
    path::Path,
    sync::{Arc, LazyLock},
};

use cap_std::{ambient_authority, fs::Dir};
use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};

use super::tracked::Tracked;
use crate::{files::content::MEGABYTE, folder::open_regular, git::is_top};

/// Later files win.
const GITS_FILES: [&str; 2] = [".git/info/exclude", ".gitignore"];
/// These win over git's, and are there to hide what git tracks.
const SEARCH_FILES: [&str; 2] = [".ignore", ".rgignore"];

static USERS_OWN: LazyLock<Gitignore> = LazyLock::new(|| GitignoreBuilder::new("/").build_global().0);

#[derive(Clone, Default)]
pub struct Ignores {
    rules: Option<Arc<Rules>>,
    tracked: Option<Arc<Tracked>>,
    /// The folder is ignored, and was entered only for what git tracks in it.
    is_ignored: bool,
}

struct Rules {
    own: Gitignore,
    outer: Option<Arc<Rules>>,
}

enum Verdict {
    Shown,
    ShownIfTracked,
    Hidden,
}

impl Ignores {
    pub fn depend_on(path: &Path) -> bool {
        GITS_FILES.iter().chain(&SEARCH_FILES).any(|name| path.ends_with(name))
    }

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
        let outer = if has(".git") && is_top(real) {
            Self { tracked: Some(Arc::new(Tracked::at(real))), ..Self::default() }
        } else {
            self.clone()
        };
        let mut builder = GitignoreBuilder::new(real);
        let mut bytes = Vec::new();
        for name in
            GITS_FILES.into_iter().chain(SEARCH_FILES).filter(|name| name.split('/').next().is_some_and(&has))
        {
            // As with git, what cannot be read or understood ignores nothing.
            bytes.clear();
            let _ = open_regular(dir, name.as_ref())
                .and_then(|(file, _)| file.take(MEGABYTE).read_to_end(&mut bytes));
            for line in encoding_rs::UTF_8.decode(&bytes).0.lines() {
                let _ = builder.add_line(Some(name.into()), line);
            }
        }
        match builder.build() {
            Ok(own) if !own.is_empty() => {
                Self { rules: Some(Arc::new(Rules { own, outer: outer.rules })), ..outer }
            }
            _ => outer,
        }
    }

    /// What holds for the entries of a folder that is not hidden, before its own files are read.
    pub fn entering(&self, real: &Path) -> Self {
        Self { is_ignored: self.cover(real), ..self.clone() }
    }

    pub fn hide(&self, real: &Path, is_folder: bool) -> bool {
        match self.verdict(real, is_folder) {
            Verdict::Shown => false,
            Verdict::ShownIfTracked => !self.is_tracked(real),
            Verdict::Hidden => true,
        }
    }

    /// Whether a rule names the folder, or one around it.
    pub fn cover(&self, folder: &Path) -> bool {
        !matches!(self.verdict(folder, true), Verdict::Shown)
    }

    pub fn is_tracked(&self, real: &Path) -> bool {
        self.tracked.as_ref().is_some_and(|tracked| tracked.has(real))
    }

    fn verdict(&self, real: &Path, is_folder: bool) -> Verdict {
        let nested = iter::successors(self.rules.as_deref(), |rules| rules.outer.as_deref());
        let all = nested.map(|rules| &rules.own).chain([&*USERS_OWN]);
        let is_for_search = |file: &Path| SEARCH_FILES.iter().any(|name| file == Path::new(name));
        match all.map(|rules| rules.matched(real, is_folder)).find(|found| !found.is_none()) {
            Some(Match::Ignore(rule)) if rule.from().is_some_and(is_for_search) => Verdict::Hidden,
            Some(Match::Ignore(_)) => Verdict::ShownIfTracked,
            _ if self.is_ignored => Verdict::ShownIfTracked,
            _ => Verdict::Shown,
        }
    }
}
