//! What is known of an area's files, and bringing that up to date at the cost of what changed.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use rustix::fs::FileType;

use super::{
    Bounds,
    repositories::{Repositories, Standing},
    rules::Rules,
    tree::{Tree, Visitor},
};
use crate::{
    exposure,
    git::{Layout, pointed_to_by, top_of},
    protected::Named,
    sandbox::linux::{Shared, guard::Rules as _},
    stamp::Inputs,
};

/// The guard has a second in all.
const HISTORY_TIME: Duration = Duration::from_millis(300);

/// A change to one of these in a repository's folder means that someone works there.
const SIGNS_OF_WORK: [&str; 4] = ["refs", "logs", "hooks", "config"];

pub(super) struct Survey {
    pub tree: Tree,
    pub found: Found,
    named_inputs: Inputs,
    is_first: bool,
}

#[derive(Default)]
pub(super) struct Found {
    pub repositories: Repositories,
    pub sockets: BTreeSet<PathBuf>,
    /// What a sandbox must not write, although it lies in the root.
    pub read_only: BTreeSet<PathBuf>,
    /// Grows whenever a sandbox would have to be planned differently.
    pub generation: u64,
    named: BTreeSet<PathBuf>,
}

struct Look<'a> {
    shared: &'a Shared,
    bounds: &'a Bounds,
    found: &'a mut Found,
    is_first: bool,
    guarded: Vec<PathBuf>,
}

impl Found {
    fn rules<'a>(&'a self, bounds: &'a Bounds) -> Rules<'a> {
        let Self { named, repositories, .. } = self;
        Rules {
            root: &bounds.root,
            base: bounds.base(),
            named,
            repositories,
            deadline: Instant::now() + HISTORY_TIME,
        }
    }
}

impl Visitor for Look<'_> {
    fn enters(&mut self, folder: &Path) -> bool {
        let is_kept = || exposure::is_kept_from(&self.bounds.root, folder);
        // One that a sandbox makes stays its own, and guarded, until the next survey.
        if self.is_first && is_kept() {
            self.found.read_only.insert(folder.to_owned());
        }
        !self.bounds.out_of_reach.iter().any(|path| path == folder) && !self.found.read_only.contains(folder)
    }

    fn enters_repository(&mut self, folder: &Path) -> bool {
        self.found.repositories.meet(self.shared, folder)
    }

    fn sees(&mut self, path: &Path, kind: FileType) {
        if kind == FileType::Socket {
            self.found.sockets.insert(path.to_owned());
            self.found.generation += 1;
        } else if self.found.rules(self.bounds).name_of(path, kind == FileType::Symlink).is_some() {
            self.guarded.push(path.to_owned());
        }
    }
}

impl Survey {
    pub fn new(root: &Path) -> Self {
        Self {
            tree: Tree::new(root),
            found: Found::default(),
            named_inputs: Inputs::default(),
            is_first: true,
        }
    }

    /// While work goes on it `is_patient` with a file that is still being written. Returns whether it left one.
    pub fn catch_up(&mut self, shared: &Shared, bounds: &Bounds, is_patient: bool) -> bool {
        let changed = self.tree.take_changed();
        if changed.as_ref().is_none_or(|changed| !changed.is_empty()) {
            self.found.repositories.forget_gone();
            self.found.sockets.retain(|socket| socket.exists());
        }
        let is_first = std::mem::take(&mut self.is_first);
        let mut look = Look { shared, bounds, found: &mut self.found, is_first, guarded: Vec::new() };
        match &changed {
            Some(changed) => changed.iter().for_each(|path| self.tree.look(path, false, &mut look)),
            None => self.tree.walk_all(&mut look),
        }
        let guarded = look.guarded;
        let review = shared.guard.review(&self.found.rules(bounds), &bounds.root, &guarded, is_patient);

        let pointers = guarded.iter().filter(|path| path.ends_with(".git")).filter_map(|path| path.parent());
        let around = top_of(&bounds.root).filter(|_| is_first);
        for top in pointers.chain(around) {
            self.found.repositories.has_changed |= self.found.repositories.tops.insert(top.to_owned());
            if let Some(layout) =
                Layout::at(top, |path| bounds.is_allowed(path)).filter(|_| top.starts_with(&bounds.root))
            {
                self.found.repositories.meet_elsewhere(shared, &layout);
            }
        }
        self.hand_over(shared, |folder, identity| {
            let is_work =
                |path: &PathBuf| SIGNS_OF_WORK.iter().any(|sign| path.starts_with(folder.join(sign)));
            let has_work = changed
                .iter()
                .flat_map(|it| it.range(folder.to_owned()..))
                .take_while(|it| it.starts_with(folder))
                .any(is_work);
            shared.guard.is_owners(identity)
                || has_work && !shared.guard.is_suspect(folder, SystemTime::now())
        });
        let has_new_repositories = std::mem::take(&mut self.found.repositories.has_changed);
        self.found.generation += u64::from(has_new_repositories);
        if is_first || has_new_repositories || review.has_changed || !self.named_inputs.are_unchanged() {
            self.follow_names(shared, bounds, is_first);
        }
        review.has_left_some
    }

    pub fn hand_over(&mut self, shared: &Shared, is_meant: impl Fn(&Path, &str) -> bool) {
        for folder in self.found.repositories.hand_over(shared, is_meant) {
            self.tree.forget(&folder);
            self.found.generation += 1;
        }
    }

    /// What the owner's config or links have come to name is taken as it stands.
    fn follow_names(&mut self, shared: &Shared, bounds: &Bounds, is_first: bool) {
        let mut named =
            BTreeSet::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        // Longarm believes these, although a sandbox could make the folders on the way to them.
        named.retain(|folder| exposure::is_meant_to_be_kept(folder));
        self.named_inputs = Inputs::default();
        for top in self.found.repositories.tops.iter().chain([&bounds.root]) {
            let of_top = Named::of(top);
            self.named_inputs.include(&of_top.git_inputs);
            named.extend(of_top.paths.iter().cloned());
            // This keeps the way to the repository from becoming a link.
            named.extend(pointed_to_by(top).map(|own| own.join("commondir")));
        }
        let is_open = |path: &Path| {
            self.found.repositories.around(path).is_none_or(|(_, it)| matches!(it, Standing::Lookalike))
        };
        named.retain(|path| {
            let is_closed = |outer: &Path| {
                bounds.out_of_reach.iter().any(|it| it == outer) || self.found.read_only.contains(outer)
            };
            path.starts_with(&bounds.root)
                && (is_open(path) || path.ends_with("commondir"))
                && !path.ancestors().any(is_closed)
        });
        let new: Vec<_> = named.difference(&self.found.named).filter(|path| is_open(path)).cloned().collect();
        self.found.named = named;

        let mut look = Look { shared, bounds, found: &mut self.found, is_first: false, guarded: Vec::new() };
        new.iter().for_each(|path| self.tree.look(path, true, &mut look));
        let guarded = look.guarded;
        match is_first {
            true => drop(shared.guard.review(&self.found.rules(bounds), &bounds.root, &guarded, false)),
            false => shared.guard.accept_unknown(&guarded),
        }
    }
}
