//! The paths that get special care, for the file tools and the sandbox alike.
//!
//! A *protected* path decides what runs later, outside any sandbox, so changing it takes a person's
//! approval. A *credential store* is never shown at all.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use crate::process::Launch;

/// Git's hooks and config, and agents' settings, relative to a project. A folder ends in `/`.
pub const IN_PROJECT: &[&str] = &[
    ".git/hooks/",
    ".git/config",
    ".git/config.worktree",
    ".claude/",
    ".mcp.json",
    ".codex/",
    ".gemini/",
    ".opencode/",
    "opencode.json",
    "opencode.jsonc",
];

/// Their counterparts in the home folder, and the folders that an agent's sandbox is given, which must
/// not become links. They count when an allowed folder contains them.
pub const IN_HOME: &[&str] = &[
    ".gitconfig",
    ".config/git/",
    ".claude.json",
    ".config/opencode/",
    ".local/share/opencode/",
    ".local/state/opencode/",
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

/// A protected path, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protected {
    pub path: PathBuf,
    pub is_folder: bool,
}

/// The protected paths of a workspace, given by its real path. Links among them are not followed.
pub fn inside(workspace: &Path) -> impl Iterator<Item = Protected> {
    let entry = |base: &Path, name: &str| Protected {
        path: base.join(name.trim_end_matches('/')),
        is_folder: name.ends_with('/'),
    };
    let in_home = HOME.iter().flat_map(move |home| IN_HOME.iter().map(move |name| entry(home, name)));
    let in_project = IN_PROJECT.iter().map(move |name| entry(workspace, name));
    let hooks = moved_hooks(workspace).map(|path| Protected { path, is_folder: true });
    in_project.chain(hooks).chain(in_home.filter(move |protected| protected.path.starts_with(workspace)))
}

/// The folder inside a project that its `core.hooksPath` names, as husky and its like set it.
fn moved_hooks(project: &Path) -> Option<PathBuf> {
    let config = project.join(".git/config");
    config.metadata().ok().filter(|file| file.is_file() && file.len() < 1 << 20)?;
    let config = std::fs::read(config).ok()?;
    let config = String::from_utf8_lossy(&config);
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, value) = settings.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("hooksPath"))?;
    let mut hooks: PathBuf = project.join(value.trim().trim_matches('"')).components().collect();
    // Husky's hooks are in `_`, and each runs its namesake in the folder above.
    if hooks.ends_with("_") {
        hooks.pop();
    }
    let inside = hooks.strip_prefix(project).ok()?;
    (inside.iter().next().is_some() && inside.iter().all(|name| name != "..")).then_some(hooks)
}

/// Whether a name is protected at any depth, since a nested project is a project too. All of `.git`
/// counts, because several of its files can send git to other hooks and config.
pub fn is_protected_name(name: &OsStr) -> bool {
    IN_PROJECT.iter().filter_map(|path| path.split('/').next()).any(|first| same_name(name, first.as_ref()))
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
    let folded = |name: &OsStr| {
        let invisible = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
        name.to_string_lossy().replace(invisible, "").to_uppercase().to_lowercase()
    };
    folded(one) == folded(other)
}
