//! The paths that get special care, for the file tools and the sandbox alike.
//!
//! A *protected* path decides what runs later, outside any sandbox, so changing it takes a person's
//! approval. A *credential store* is never shown at all.

mod launchers;
mod links;
mod named;

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::LazyLock,
};

pub use self::links::end_of;
pub(crate) use self::{launchers::launcher_at, links::way_to, named::Named};
use crate::{exposure, process::Launch};

/// Every sandbox shows these, read-only.
pub(crate) const SYSTEM_FOLDERS: &[&str] = &[
    "/usr",
    "/etc",
    "/opt",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix",
    "/gnu",
    "/snap",
    "/home/linuxbrew/.linuxbrew",
    "/run/current-system/sw",
    "/sys/devices/system/cpu",
];

/// Names that hold credentials wherever they are, such as in a backup of a home folder.
pub(crate) const STORES_ANYWHERE: &[&str] =
    &[".ssh", ".gnupg", ".netrc", "_netrc", ".git-credentials", ".pgpass"];

const STORES_IN_HOME: &[&str] = &[
    ".aws",
    ".azure",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/BraveSoftware",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".docker/config.json",
    ".gem/credentials",
    ".gemini/oauth_creds.json",
    ".kube",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".mozilla",
    ".npmrc",
    ".password-store",
    ".pypirc",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    "AppData/Local/Google/Chrome/User Data",
    "AppData/Local/Microsoft/Credentials",
    "AppData/Local/Microsoft/Edge/User Data",
    "AppData/Roaming/GitHub CLI",
    "AppData/Roaming/Microsoft/Credentials",
    "AppData/Roaming/Mozilla",
    "AppData/Roaming/gcloud",
    "Library/Application Support/Firefox",
    "Library/Application Support/Google/Chrome",
    "Library/Cookies",
    "Library/Keychains",
];

static HOME: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::home_dir().map(|home| crate::folder::real_path(&home).unwrap_or(home)));

/// The real path of the user's home folder.
pub fn home() -> Option<&'static Path> {
    HOME.as_deref()
}

/// Makes git pass over a bare repository that it merely finds itself in. Such a one needs no protected
/// name, so a file tool could write it, with a config that names a program.
pub fn distrust_bare_repositories(launch: Launch) -> Launch {
    let count = launch.env.get(OsStr::new("GIT_CONFIG_COUNT"));
    let index: u32 = count.and_then(|count| count.to_str()?.parse().ok()).unwrap_or(0);
    launch
        .env(format!("GIT_CONFIG_KEY_{index}"), "safe.bareRepository")
        .env(format!("GIT_CONFIG_VALUE_{index}"), "explicit")
        .env("GIT_CONFIG_COUNT", (index + 1).to_string())
}

/// Whether a real path in the allowed folder `root` is protected from the file tools. That is all that a sandbox's
/// guard would set aside, all of any `.git`, and what a sandbox gets read-only. This blocks.
pub(crate) fn covers(root: &Path, path: &Path, may_be_link: bool) -> bool {
    let is_named_by = |project: &Path| {
        let is_project = project == root || project.join(".git").symlink_metadata().is_ok();
        is_project && Named::of(project).paths.iter().any(|named| is_within(path, named))
    };
    // A bare repository, too, has a config and hooks.
    let is_in_repository = |folder: &Path| {
        let is_guarded = ["config", "hooks"].iter().any(|name| is_within(path, &folder.join(name)));
        is_guarded && folder.join("HEAD").is_file()
    };
    let mut steps = path.ancestors().take_while(|step| step.starts_with(root));
    let outer = root.parent().and_then(crate::git::top_of);
    launcher_at(root, path, may_be_link).is_some()
        || outer.is_some_and(is_named_by)
        || steps.any(|step| {
            step != root && step.file_name().is_some_and(|name| same_name(name, ".git".as_ref()))
                || exposure::is_kept_from(root, step)
                || step != path && (is_in_repository(step) || is_named_by(step))
        })
}

/// The user's credential stores, present or not, and the real places of those that are links.
pub fn credential_stores() -> &'static [PathBuf] {
    static STORES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let names = STORES_ANYWHERE.iter().chain(STORES_IN_HOME);
        let named = HOME.iter().flat_map(|home| names.clone().map(|name| home.join(name)));
        let with_target = |path: PathBuf| {
            let target = crate::folder::real_path(&path).ok().filter(|real| *real != path);
            std::iter::once(path).chain(target)
        };
        named.flat_map(with_target).collect()
    });
    &STORES
}

/// The credential stores that hold `path` or lie in it. Every file call asks, so their names are split only once.
pub(crate) fn stores_meeting(path: &Path) -> impl Iterator<Item = &PathBuf> {
    static NAMES: LazyLock<Vec<Vec<&OsStr>>> =
        LazyLock::new(|| credential_stores().iter().map(|store| store.iter().collect()).collect());
    let names: Vec<_> = path.iter().collect();
    let meets =
        move |store: &[&OsStr]| store.iter().zip(&names).rev().all(|(one, other)| same_name(one, other));
    credential_stores()
        .iter()
        .zip(NAMES.iter())
        .filter_map(move |(store, names)| meets(names).then_some(store))
}

pub(crate) fn is_store_name(name: &OsStr) -> bool {
    STORES_ANYWHERE.iter().any(|store| same_name(name, store.as_ref()))
}

/// Whether `path` is `base` or lies under it, on the most lenient of file systems.
pub fn is_within(path: &Path, base: &Path) -> bool {
    let mut names = path.iter();
    base.iter().all(|expected| names.next().is_some_and(|name| same_name(name, expected)))
}

/// macOS and Windows ignore case, beyond ASCII too, and HFS+ skips invisible characters.
fn same_name(one: &OsStr, other: &OsStr) -> bool {
    if one.is_ascii() && other.is_ascii() {
        return one.eq_ignore_ascii_case(other);
    }
    folded(one) == folded(other)
}

fn folded(name: &OsStr) -> String {
    let name = name.to_string_lossy();
    let invisible = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        name.replace(invisible, "").to_uppercase().to_lowercase()
    }
}
