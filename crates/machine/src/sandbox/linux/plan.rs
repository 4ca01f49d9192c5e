//! Puts a sandbox's view together, from its terms and from what its area holds.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Shared,
    area::{Features, Standing},
    disk,
    launcher::Mount,
    mirror::{Mirror, Purpose},
    setup::{self, home::Home, registries},
    sockets,
    view::View,
};
use crate::{
    git::{Layout, top_of},
    protected::{self, end_of},
    sandbox::{Role, Terms},
};

/// A site's folders for temporary files, and where each is inside.
pub(super) const TEMPORARY: [(&str, &str); 3] = [("tmp", "/tmp"), ("var", "/var/tmp"), ("shm", "/dev/shm")];

pub(super) struct Plan {
    pub view: View,
    pub mounts: Vec<Mount>,
    /// Those that the sandbox writes.
    pub mirrors: Vec<Arc<Mirror>>,
    /// The repositories that it cannot write, and why.
    pub unmirrored: Vec<(PathBuf, String)>,
    pub pnpm_store: Option<PathBuf>,
    pub generation: u64,
}

pub(super) struct Planner<'a> {
    pub shared: &'a Shared,
    pub terms: &'a Terms,
    pub home: &'a Home,
    pub temporary: &'a Path,
    /// A process in the sandbox's network.
    pub launcher: i32,
}

impl Planner<'_> {
    pub fn plan(&self, features: Option<Features>) -> io::Result<Plan> {
        let Terms { root, role, read_only, readable, variables, .. } = self.terms;
        let features = features.map_or_else(|| self.features_for_own_git(), Ok)?;
        let mut view =
            View::of_system(self.shared.logins(), &self.terms.hidden, self.shared.folder.join("shown"));
        for (name, at) in TEMPORARY {
            fs::create_dir_all(self.temporary.join(name))?;
            view.place(&self.temporary.join(name), at.as_ref());
        }
        self.home.place(&mut view)?;
        disk::open_folder(root).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open {} as a real folder: {error}", root.display()))
        })?;
        self.close_the_way_to_the_root(&mut view);
        view.share(root, !read_only && *role != Role::Git);
        features.read_only.iter().chain(&self.terms.lowered).for_each(|path| view.freeze(path));
        // A worktree must go on naming its repository.
        Some(root.join(".git")).filter(|pointer| pointer.is_file()).inspect(|pointer| view.freeze(pointer));

        let pnpm_store = registries::pnpm_store(root).filter(|_| *role != Role::Git);
        if *role != Role::Git {
            let state = if let Role::Agent { state, .. } = role { &state[..] } else { &[] };
            self.home.place_parts(&mut view, state, pnpm_store.as_deref())?;
        }
        if let Role::Agent { adds_to, .. } = role
            && *read_only
        {
            adds_to.iter().try_for_each(|name| self.take_additions(&mut view, name))?;
        }
        readable.iter().for_each(|path| view.watch_and_show(path));
        setup::toolchains::show(&mut view);
        setup::git::show(&mut view, &features.layouts)?;
        if let Some(store) = &pnpm_store {
            registries::name_pnpm_store(&mut view, store, variables)?;
        }
        registries::show(&mut view, variables)?;

        let (mut mirrors, mut unmirrored) = (Vec::new(), Vec::new());
        for (folder, standing) in features.repositories {
            match standing {
                Standing::New | Standing::Lookalike => {}
                Standing::Mirrored(mut mirror) => {
                    if self.terms.has_owners_git {
                        mirror = self.shared.mirrors.of(&folder, Purpose::OwnGit)?;
                    }
                    mirror.lenders().iter().for_each(|objects| view.show(objects));
                    view.cover(&folder, &mirror.borrowed_path(), false);
                    let private = mirror.private_path();
                    view.cover(if *read_only { &folder } else { &private }, &folder, !read_only);
                    mirrors.extend((!read_only).then_some(mirror));
                }
                Standing::ReadOnly(cause) => {
                    view.cover(&folder, &folder, false);
                    unmirrored.push((folder, cause));
                }
            }
        }
        sockets::of_others(&view, &features.sockets, self.launcher)
            .iter()
            .try_for_each(|socket| view.hide(socket))?;
        view.hide_secrets(readable)?;
        Ok(Plan {
            mounts: view.mounts(),
            view,
            mirrors,
            unmirrored,
            pnpm_store,
            generation: features.generation,
        })
    }

    /// Lets files be added inside to the read-only folders of this name, from the workspace up.
    fn take_additions(&self, view: &mut View, name: &str) -> io::Result<()> {
        let Terms { workspace, root, .. } = self.terms;
        for folder in workspace.ancestors().take_while(|it| it.starts_with(root)).map(|it| it.join(name)) {
            view.inputs.note(&folder);
            if view.shows(&folder) && folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let additions = self.temporary.join(disk::name_for(&folder));
                fs::create_dir_all(&additions)?;
                view.place(&additions, &folder);
                fs::read_dir(&folder)?.flatten().for_each(|entry| view.show(&entry.path()));
            }
        }
        Ok(())
    }

    /// The folders on the way exist only to be passed through, so what is written there would be lost.
    fn close_the_way_to_the_root(&self, view: &mut View) {
        let root = &self.terms.root;
        let is_beside_ours =
            |folder: &&Path| folder.parent() == protected::home() && !folder.to_string_lossy().contains("/.");
        let is_worktrees = |folder: &&Path| *folder == self.shared.state;
        let outer = root.ancestors().skip(1).find(|folder| is_worktrees(folder) || is_beside_ours(folder));
        outer
            .filter(|folder| view.source_of(folder).is_some() && !folder.ends_with("go"))
            .inspect(|folder| view.blank(folder));
    }

    /// It writes no working tree, so it needs no area.
    fn features_for_own_git(&self) -> io::Result<Features> {
        let Terms { root, allowed, read_only, .. } = self.terms;
        let is_allowed = |path: &Path| path.starts_with(root) || path.starts_with(allowed);
        let Some(layout) = top_of(root).and_then(|top| Layout::at(top, is_allowed)) else {
            return Ok(Features::default());
        };
        let standing = match self.shared.mirrors.of(&layout.common, Purpose::OwnGit) {
            Ok(mirror) => Standing::Mirrored(mirror),
            Err(error) if *read_only => Standing::ReadOnly(error.to_string()),
            Err(_) => Standing::New,
        };
        Ok(Features {
            repositories: vec![(layout.common.clone(), standing)],
            layouts: vec![layout],
            ..Features::default()
        })
    }
}

impl Plan {
    /// With further paths that only one program gets.
    pub fn mounts_with(&self, program: &Path, writable: &[PathBuf]) -> io::Result<Vec<Mount>> {
        let mut view = self.view.clone();
        for path in writable {
            if path.extension().is_none() && !path.exists() {
                fs::create_dir_all(path)?;
            }
            view.show_writable(path);
        }
        if program.is_absolute() && !view.shows(&end_of(program)) {
            view.show(program);
        }
        Ok(view.mounts())
    }
}
