//! A home folder of the sandbox's own, with the project's package caches where package managers expect them.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{environment::in_home, protected::end_of, sandbox::linux::view::View};

/// Each project has its own, so that one cannot plant a package for another.
const CACHES: &str = "
    .cargo .npm .m2 .gradle .ivy2 .nuget .yarn/berry .bun/install/cache go/pkg/mod go/pkg/sumdb .cache/pip .cache/uv
    .cache/pypoetry .cache/go-build .cache/node .cache/pnpm .cache/yarn .cache/deno .cache/composer .cache/coursier";

/// Variables can move these out of the home folder.
const BASE_FOLDERS: [&str; 4] = [".cache", ".config", ".local/share", ".local/state"];

/// Folders in Longarm's state.
pub(in crate::sandbox) struct Home {
    pub folder: PathBuf,
    pub caches: PathBuf,
}

impl Home {
    /// Comes before the workspace, which may take its place.
    pub fn place(&self, view: &mut View) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        if let Some(home) = std::env::home_dir().filter(|home| home.parent().is_some()) {
            let real = view.follow(&home).unwrap_or(home);
            view.place(&self.folder, &real);
        }
        Ok(())
    }

    /// `state` is what stays the sandbox's own even where the owner's is in view.
    pub fn place_parts(
        &self,
        view: &mut View,
        state: &[String],
        pnpm_store: Option<&Path>,
    ) -> io::Result<()> {
        for usual in BASE_FOLDERS.into_iter().chain(state.iter().map(String::as_str)) {
            let Some(at) = in_home(usual).map(|path| end_of(&path)) else { continue };
            let (ours, is_state) = (self.folder.join(usual), !BASE_FOLDERS.contains(&usual));
            if view.source_of(&at).is_none_or(|source| source != ours) && (is_state || !view.shows(&at)) {
                place(view, &self.folder, usual, &at)?;
            }
        }
        let caches = CACHES.split_whitespace().filter_map(|usual| Some((usual, in_home(usual)?)));
        for (usual, at) in caches.chain(pnpm_store.map(|at| ("pnpm-store", at.to_owned()))) {
            let real = view.follow(&at).unwrap_or_else(|| end_of(&at));
            // A cache that the owner keeps in the workspace is theirs.
            if !view.is_writable(&real) {
                place(view, &self.caches, &usual.trim_start_matches('.').replace('/', "-"), &real)?;
            }
        }
        Ok(())
    }
}

/// A sandbox can write `folder`, so the way to `name` is made through its handle.
fn place(view: &mut View, folder: &Path, name: &str, at: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let source = folder.join(name);
    if source.symlink_metadata().is_err() {
        cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority())?.create_dir_all(name)?;
    }
    if view.shows(at) && source.is_dir() {
        // Without something to mount on, the place stays as the owner has it.
        let _ = fs::create_dir_all(at);
    }
    if source.canonicalize().is_ok_and(|real| real == source) {
        view.place(&source, at);
    }
    Ok(())
}
