//! Which paths a sparse checkout has. `git add` passes over the others, and only later versions of git can be asked.

use bstr::ByteSlice;
use cap_std::{ambient_authority, fs::Dir};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Repository;
use crate::folder::open_regular;

impl Repository {
    /// Takes git's name for a file.
    pub(super) fn sparse_rules(&self) -> impl Fn(&[u8]) -> bool + use<> {
        let rules = self.config.is_on("core.sparsecheckout").then(|| self.read_sparse_rules()).flatten();
        move |name| {
            rules.as_ref().is_none_or(|rules| {
                rules.matched_path_or_any_parents(name.to_path_lossy(), false).is_ignore()
            })
        }
    }

    /// They are written as ignore rules are.
    fn read_sparse_rules(&self) -> Option<Gitignore> {
        let own = Dir::open_ambient_dir(&self.layout.own, ambient_authority()).ok()?;
        let text =
            std::io::read_to_string(open_regular(&own, "info/sparse-checkout".as_ref()).ok()?.0).ok()?;
        let mut rules = GitignoreBuilder::new("");
        text.lines().for_each(|line| drop(rules.add_line(None, line)));
        rules.build().ok()
    }
}
