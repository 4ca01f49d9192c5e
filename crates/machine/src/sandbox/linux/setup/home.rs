//! A home folder of the sandbox's own, with the project's package caches where package managers expect them.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir, time::SystemTime};

use crate::{environment::in_home, protected::end_of, sandbox::linux::view::View};

/// Each project has its own, so that one cannot plant a package for another.
const CACHES: &str = "
    .cargo .npm .m2 .gradle .ivy2 .nuget .yarn/berry .bun/install/cache go/pkg/mod go/pkg/sumdb .cache/pip .cache/uv
    .cache/pypoetry .cache/go-build .cache/node .cache/pnpm .cache/yarn .cache/deno .cache/composer .cache/coursier";

/// Variables can move these out of the home folder.
const BASE_FOLDERS: [&str; 4] = [".cache", ".config", ".local/share", ".local/state"];

/// Where a person's commands install programs and save settings. Programs write other hidden names for themselves.
const INSTALLS_AND_SETTINGS: &str = "
    .local/bin .local/lib .local/share/gem .gem/ruby go/bin .bun/bin .deno/bin .dotnet/tools .npmrc .yarnrc .yarnrc.yml
    .config/pip .config/uv/uv.toml .config/go/env .config/pnpm .bashrc .bash_profile .zshrc .profile .ssh .netrc";

/// Deep enough for a package in `.local/lib/python3/site-packages`.
const DEPTH_OF_INSTALLS: usize = 2;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::sandbox) struct Written {
    /// Below the home folder.
    pub name: PathBuf,
    time: SystemTime,
}

/// Folders in Longarm's state.
pub(in crate::sandbox) struct Home {
    pub folder: PathBuf,
    pub caches: PathBuf,
}

impl Home {
    /// What a command can only have written here for the owner's sake.
    pub fn meant_for_owner(&self) -> BTreeSet<Written> {
        let Ok(home) = Dir::open_ambient_dir(&self.folder, ambient_authority()) else {
            return BTreeSet::new();
        };
        let plain = names_in(&home, ".".as_ref()).filter(|name| !name.as_encoded_bytes().starts_with(b"."));
        let names =
            plain.map(PathBuf::from).chain(INSTALLS_AND_SETTINGS.split_whitespace().map(PathBuf::from));
        let written = names
            .filter_map(|name| Some(Written { time: last_change(&home, &name, DEPTH_OF_INSTALLS)?, name }));
        written.collect()
    }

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

fn names_in(home: &Dir, folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    home.read_dir(folder).into_iter().flatten().flatten().take(64).map(|entry| entry.file_name())
}

fn last_change(home: &Dir, path: &Path, depth: usize) -> Option<SystemTime> {
    let found = home.symlink_metadata(path).ok()?;
    let names = (found.is_dir() && depth > 0).then(|| names_in(home, path)).into_iter().flatten();
    let below = names.filter_map(|name| last_change(home, &path.join(name), depth - 1));
    below.chain(found.modified().ok()).max()
}

/// A sandbox can write `folder`, so the way to `name` is made through its handle.
fn place(view: &mut View, folder: &Path, name: &str, at: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let source = folder.join(name);
    if source.symlink_metadata().is_err() {
        Dir::open_ambient_dir(folder, ambient_authority())?.create_dir_all(name)?;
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
