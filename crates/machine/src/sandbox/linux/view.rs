//! Which of this computer's files a sandbox sees. Where paths nest, the deeper one decides.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use super::{
    disk,
    launcher::{Mount, Source},
};
use crate::{
    exposure,
    protected::{self, way_to},
    stamp::Inputs,
};

#[derive(Clone)]
enum Entry {
    /// The same path as outside.
    Shown {
        writable: bool,
    },
    /// Something of ours.
    Placed {
        source: PathBuf,
        writable: bool,
        is_cover: bool,
    },
    Link(PathBuf),
    EmptyFolder,
}

#[derive(Clone)]
pub(super) struct View {
    /// In path order a folder comes before what it holds, which is the order to mount them in.
    entries: BTreeMap<PathBuf, Entry>,
    secrets: Vec<PathBuf>,
    /// Those of the secrets into which not even the owner's links lead.
    logins: Vec<PathBuf>,
    /// Holds the files that are shown in place of others.
    copies: PathBuf,
    pub inputs: Inputs,
}

impl View {
    pub fn of_system(logins: Vec<PathBuf>, hidden: &[PathBuf], copies: PathBuf) -> Self {
        let secrets = [&logins, hidden].concat();
        let mut view = Self { entries: BTreeMap::new(), secrets, logins, copies, inputs: Inputs::default() };
        protected::SYSTEM_FOLDERS.iter().for_each(|path| view.show(path.as_ref()));
        view
    }

    /// Shows a path read-only, if it exists and nothing else shows it.
    pub fn show(&mut self, path: &Path) {
        let Some(real) = self.follow(path) else { return };
        // What lies in a secret needs a mount of its own, since the rest of that will be hidden.
        let mount = self.mount_of(&real).map(|(mount, _)| mount);
        if !self.shows(&real) || self.is_secret(&real) && !mount.is_some_and(|mount| self.is_secret(mount)) {
            // A mount stays on a file that an editor has replaced.
            if real.is_file() {
                self.inputs.note(path);
            }
            self.entries.insert(real, Entry::Shown { writable: false });
        }
    }

    /// The same, and also once it has come to exist or has changed.
    pub fn watch_and_show(&mut self, path: &Path) {
        self.inputs.note(path);
        self.show(path);
    }

    pub fn show_writable(&mut self, path: &Path) {
        if let Some(real) = self.follow(path) {
            self.entries.insert(real, Entry::Shown { writable: true });
        }
    }

    /// Shows a real path as it is, in place of whatever was planned in it.
    pub fn share(&mut self, real: &Path, writable: bool) {
        let is_systems =
            |path: &Path| protected::SYSTEM_FOLDERS.iter().any(|folder| path == Path::new(folder));
        self.entries.retain(|path, _| !path.starts_with(real) || is_systems(path));
        self.entries.insert(real.to_owned(), Entry::Shown { writable });
    }

    /// Makes a real path read-only, and keeps it where it is.
    pub fn freeze(&mut self, real: &Path) {
        if self.is_writable(real) && real.symlink_metadata().is_ok_and(|found| !found.is_symlink()) {
            self.pin(real);
            self.entries.insert(real.to_owned(), Entry::Shown { writable: false });
        }
    }

    /// Puts a folder or file of ours at a path.
    pub fn place(&mut self, source: &Path, at: &Path) {
        self.entries
            .insert(at.into(), Entry::Placed { source: source.into(), writable: true, is_cover: false });
    }

    /// The same, where it stands for something of the owner's.
    pub fn cover(&mut self, source: &Path, at: &Path, writable: bool) {
        self.entries.insert(at.into(), Entry::Placed { source: source.into(), writable, is_cover: true });
    }

    /// Shows a file with the content that `edit` makes of it.
    pub fn show_edited(&mut self, path: &Path, edit: impl FnOnce(&[u8]) -> Vec<u8>) -> io::Result<()> {
        self.inputs.note(path);
        let Some(real) = self.follow(path) else { return Ok(()) };
        let content =
            disk::open_parent(&real).and_then(|(dir, name)| disk::read(&dir, name.as_ref(), 4 << 20));
        let Ok((content, _)) = content else { return Ok(()) };
        let edited = edit(&content);
        if edited != content || !self.shows(&real) || self.is_secret(&real) {
            self.cover(&self.copy_of(&edited)?, &real, false);
        }
        Ok(())
    }

    /// Shows a file whether or not the owner has one there.
    pub fn show_text(&mut self, path: &Path, content: &[u8]) -> io::Result<()> {
        let real = self.follow(path).unwrap_or_else(|| protected::end_of(path));
        self.cover(&self.copy_of(content)?, &real, false);
        Ok(())
    }

    /// Puts something empty in the place of a real path that is shown.
    pub fn hide(&mut self, real: &Path) -> io::Result<()> {
        match real.symlink_metadata() {
            _ if !self.shows(real) => {}
            Ok(found) if found.is_dir() => self.blank(real),
            Ok(found) if !found.is_symlink() => self.cover(&self.copy_of(b"")?, real, false),
            // The sandbox could change the mode of the folder that refuses us.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return real.parent().map_or(Ok(()), |parent| self.hide(parent));
            }
            _ => {}
        }
        Ok(())
    }

    /// Hides each secret that was not itself asked for. This comes last, whatever has brought it into view.
    pub fn hide_secrets(&mut self, asked_for: &[PathBuf]) -> io::Result<()> {
        let asked_for: Vec<_> = asked_for.iter().filter(|path| self.secrets.contains(path)).collect();
        for secret in self.secrets.clone() {
            if self.shows(&secret) && !asked_for.iter().any(|path| protected::end_of(path) == secret) {
                // Its folder changes too often to be watched through its own stamp.
                if !secret.is_dir() {
                    self.inputs.note(&secret);
                }
                self.pin(&secret);
                self.hide(&secret)?;
            }
        }
        Ok(())
    }

    /// Puts a folder there that holds only the way to what lies deeper, and takes no files.
    pub fn blank(&mut self, folder: &Path) {
        self.entries.insert(folder.to_owned(), Entry::EmptyFolder);
    }

    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.mount_of(path), Some((_, Entry::Shown { .. })))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        matches!(self.mount_of(path), Some((_, Entry::Shown { writable: true })))
    }

    /// Where the file at `path` inside lies outside, if it is one of ours.
    pub fn source_of(&self, path: &Path) -> Option<PathBuf> {
        match self.mount_of(path)? {
            (mount, Entry::Placed { source, .. }) => Some(source.join(path.strip_prefix(mount).ok()?)),
            _ => None,
        }
    }

    /// Whether anything is mounted at or below `path`.
    pub fn leads_through(&self, path: &Path) -> bool {
        self.entries.range(path.to_owned()..).next().is_some_and(|(next, _)| next.starts_with(path))
    }

    /// Whether the path passes through a link, or is a file that is shown edited.
    pub fn leads_to_shown(&self, path: &Path) -> bool {
        matches!(self.mount_of(path), Some((_, Entry::Link(_) | Entry::Placed { is_cover: true, .. })))
    }

    /// What has gone meanwhile is left out.
    pub fn mounts(&self) -> Vec<Mount> {
        let mount = |(at, entry): (&PathBuf, &Entry)| {
            let around = at.parent().and_then(|parent| self.mount_of(parent));
            let makes_way = !matches!(around, Some((_, Entry::Shown { .. } | Entry::Link(_))));
            let from = |path: &Path, writable: bool| {
                let inode = path.symlink_metadata().ok()?.ino();
                Some(Source::Path { path: path.into(), inode, writable })
            };
            let source = match entry {
                // A folder that is shown brings its own links.
                Entry::Link(target) => Source::Link(Some(target).filter(|_| makes_way)?.into()),
                _ if !makes_way && at.symlink_metadata().is_err() => return None,
                Entry::Shown { writable } => from(at, *writable)?,
                Entry::Placed { source, writable, .. } => from(source, *writable)?,
                Entry::EmptyFolder => Source::EmptyFolder,
            };
            let is_cover = matches!(entry, Entry::Placed { is_cover: true, .. });
            Some(Mount { at: at.into(), source, makes_way, is_cover })
        };
        self.entries.iter().filter_map(mount).collect()
    }

    /// The real path, which `path` will lead to inside as well, unless its links are not to be believed.
    pub fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut links = Some(way_to(path)).filter(|_| path.is_absolute() && path.exists())?;
        let real = links.pop()?;
        // A sandbox may have made such a link, so it leads to nothing beyond what that sandbox had.
        let leaves_exposed =
            |link: &PathBuf| exposure::folder_of(link).is_some_and(|it| !real.starts_with(it));
        let holds_home = protected::home().is_some_and(|home| home.starts_with(&real));
        let is_login = |path: &Path| self.logins.iter().any(|login| path.starts_with(login));
        let names_login = links.iter().any(|link| is_login(link) && exposure::folder_of(link).is_none());
        let is_direct = links.iter().all(|link| Some(&**link) == std::env::home_dir().as_deref());
        if links.iter().any(leaves_exposed) || !is_direct && (holds_home || is_login(&real) && !names_login) {
            return None;
        }
        for link in links {
            let target = link.read_link().ok()?;
            self.entries.entry(link).or_insert(Entry::Link(target));
        }
        Some(real)
    }

    /// Under a renamed folder, the next sandbox would not know what to keep from this one.
    fn pin(&mut self, real: &Path) {
        let movable: Vec<_> = real.ancestors().skip(1).filter(|folder| self.is_writable(folder)).collect();
        movable
            .into_iter()
            .for_each(|folder| drop(self.entries.insert(folder.into(), Entry::Shown { writable: true })));
    }

    fn copy_of(&self, content: &[u8]) -> io::Result<PathBuf> {
        let copy = self.copies.join(disk::name_for(OsStr::from_bytes(content)));
        if !copy.exists() {
            fs::create_dir_all(&self.copies)?;
            disk::replace(&copy, content)?;
        }
        Ok(copy)
    }

    fn mount_of(&self, path: &Path) -> Option<(&PathBuf, &Entry)> {
        path.ancestors().find_map(|ancestor| self.entries.get_key_value(ancestor))
    }

    fn is_secret(&self, path: &Path) -> bool {
        self.secrets.iter().any(|secret| path.starts_with(secret))
    }
}
