//! Which of this computer's files a sandbox sees, as arguments for bubblewrap.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs, io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, fstat, openat2, stat};

use crate::protected;

const SYSTEM: &str = "/usr /etc /opt /bin /sbin /lib /lib32 /lib64 /libx32 /nix /gnu /snap \
    /home/linuxbrew/.linuxbrew /run/current-system/sw /sys/devices/system/cpu";

enum Entry {
    /// The same path as outside.
    Shown {
        writable: bool,
    },
    Placed {
        source: PathBuf,
        writable: bool,
    },
    Link(PathBuf),
    /// A file system that bubblewrap makes, by its option.
    Fresh(&'static str),
}

pub(super) struct View {
    /// In path order a folder comes before what it holds, which is the order to mount them in.
    entries: BTreeMap<PathBuf, Entry>,
    shared: Vec<(PathBuf, OwnedFd)>,
    /// No link leads into these.
    secrets: Vec<PathBuf>,
}

impl View {
    pub fn of_system(secrets: Vec<PathBuf>) -> Self {
        let fresh = [("/proc", "--proc"), ("/dev", "--dev"), ("/tmp", "--dir"), ("/var/tmp", "--dir")];
        let entries = fresh.into_iter().map(|(path, option)| (path.into(), Entry::Fresh(option))).collect();
        let mut view = Self { entries, shared: Vec::new(), secrets };
        SYSTEM.split_whitespace().for_each(|path| view.show(path.as_ref()));
        view
    }

    /// Shows a path read-only, if it exists.
    pub fn show(&mut self, path: &Path) {
        let Some(real) = self.link_to_real(path) else { return };
        // What lies in a secret needs a mount of its own, since the rest of that will be hidden.
        let mount = self.mount_of(&real).map(|(mount, _)| mount);
        if !self.shows(&real) || self.is_secret(&real) && !mount.is_some_and(|mount| self.is_secret(mount)) {
            self.entries.insert(real, Entry::Shown { writable: false });
        }
    }

    pub fn show_writable(&mut self, path: &Path) {
        if let Some(real) = self.link_to_real(path) {
            self.entries.insert(real, Entry::Shown { writable: true });
        }
    }

    /// Shows a folder with all that it holds. Another sandbox may be able to swap it for a link, so it
    /// is kept open for [`Self::verify`].
    pub fn share(&mut self, folder: &Path, writable: bool) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let handle =
            openat2(CWD, folder, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS).map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot open {} as a real folder: {error}", folder.display()),
                )
            })?;
        self.entries.retain(|path, entry| matches!(entry, Entry::Fresh(_)) || !path.starts_with(folder));
        self.entries.insert(folder.to_owned(), Entry::Shown { writable });
        self.shared.push((folder.to_owned(), handle));
        Ok(())
    }

    pub fn place(&mut self, source: &Path, at: &str, writable: bool) {
        self.entries.insert(at.into(), Entry::Placed { source: source.to_owned(), writable });
    }

    /// Puts an empty folder in the place of one that is shown.
    pub fn blank(&mut self, folder: &Path) {
        self.entries.insert(folder.to_owned(), Entry::Fresh("--tmpfs"));
    }

    pub fn make_folder(&mut self, folder: &Path) {
        if !self.shows(folder) && fs::symlink_metadata(folder).is_ok() {
            self.entries.entry(folder.to_owned()).or_insert(Entry::Fresh("--dir"));
        }
    }

    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.mount_of(path), Some((_, Entry::Shown { .. })))
    }

    /// The mount through which `path` could be changed.
    pub fn writable_mount_of(&self, path: &Path) -> Option<&Path> {
        match self.mount_of(path)? {
            (mount, Entry::Shown { writable: true }) => Some(mount),
            _ => None,
        }
    }

    /// Checks that the sandbox whose root is `root` got the very folders that were shared.
    pub fn verify(&self, root: &Path) -> io::Result<()> {
        for (folder, handle) in &self.shared {
            let (expected, mounted) = (fstat(handle)?, stat(under(root, folder))?);
            if (expected.st_dev, expected.st_ino) != (mounted.st_dev, mounted.st_ino) {
                return Err(io::Error::other(format!("{} was replaced meanwhile", folder.display())));
            }
        }
        Ok(())
    }

    pub fn arguments(&self) -> Vec<OsString> {
        let bind = |writable: &bool| OsStr::new(if *writable { "--bind" } else { "--ro-bind" });
        let mut arguments = Vec::new();
        for (path, entry) in &self.entries {
            let before_path = match entry {
                Entry::Shown { writable } => vec![bind(writable), path.as_ref()],
                Entry::Placed { source, writable } => vec![bind(writable), source.as_ref()],
                // A folder that is shown brings its own links.
                Entry::Link(_) if self.lies_in_something_shown(path) => continue,
                Entry::Link(target) => vec![OsStr::new("--symlink"), target.as_ref()],
                Entry::Fresh(option) => vec![OsStr::new(option)],
            };
            arguments.extend(before_path.into_iter().chain([path.as_ref()]).map(OsStr::to_owned));
        }
        arguments
    }

    fn lies_in_something_shown(&self, path: &Path) -> bool {
        let mount = path.parent().and_then(|parent| self.mount_of(parent));
        matches!(mount, Some((_, Entry::Shown { .. } | Entry::Link(_))))
    }

    fn mount_of(&self, path: &Path) -> Option<(&PathBuf, &Entry)> {
        let mut above = path.ancestors().filter_map(|ancestor| self.entries.get_key_value(ancestor));
        above.find(|(_, entry)| !matches!(entry, Entry::Fresh("--dir")))
    }

    fn is_secret(&self, path: &Path) -> bool {
        self.secrets.iter().any(|secret| path.starts_with(secret))
    }

    /// Whether the way to `path` passes through a shared folder, where any link may be a sandbox's work.
    fn passes_through_shared(&self, path: &Path) -> bool {
        let is_shared = |real: PathBuf| self.shared.iter().any(|(folder, _)| real.starts_with(folder));
        !self.shared.is_empty()
            && path.ancestors().skip(1).any(|folder| folder.canonicalize().is_ok_and(is_shared))
    }

    /// Whether links lead from `path` to a secret, or to the whole home folder, which it does not name.
    fn strays(&self, path: &Path, real: &Path) -> bool {
        let holds_home = || protected::home().is_some_and(|home| home.starts_with(real));
        (self.is_secret(real) || holds_home()) && {
            let named = with_real_folder(path);
            named != real && !self.is_secret(&named)
        }
    }

    /// The real path, which `path` will lead to inside as well, unless its links are not to be trusted.
    fn link_to_real(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok().filter(|_| path.is_absolute())?;
        if real != path && (self.passes_through_shared(path) || self.strays(path, &real)) {
            return None;
        }
        if real != path && !path.iter().any(|name| name == "..") {
            self.entries.entry(path.to_owned()).or_insert_with(|| Entry::Link(real.clone()));
        }
        Some(real)
    }
}

/// Resolves every link but one at the end.
pub(super) fn with_real_folder(path: &Path) -> PathBuf {
    let real_folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    real_folder.zip(path.file_name()).map_or(path.to_owned(), |(folder, name)| folder.join(name))
}

/// Where an absolute `path` lies when the root is at `root`.
pub(super) fn under(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}
