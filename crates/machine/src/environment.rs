//! Which of the daemon's environment variables a child gets.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use parking_lot::RwLock;

use crate::exposure;

pub type Environment = BTreeMap<OsString, OsString>;

/// Variables that can carry Longarm's credentials. A `*` at the end matches the rest of a name.
const LONGARMS: &str = "LONGARM_* DATABASE_URL PGPASSWORD PGPASSFILE NATS_*";

/// Variables that say where things are and how to behave. Secrets go by any name, so only a list of
/// what is harmless can keep them out.
const HARMLESS: &str = "
    PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TMPDIR XDG_* DO_NOT_TRACK
    DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO CARGO_HTTP_CAINFO PIP_CERT
    CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH SDKROOT
    DEVELOPER_DIR HOMEBREW_PREFIX ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS GOROOT GOPATH GOFLAGS GOPROXY
    JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT
    NVM_DIR NODE_PATH VOLTA_HOME PNPM_HOME BUN_INSTALL NPM_CONFIG_REGISTRY
    PYENV_ROOT PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PIP_INDEX_URL UV_DEFAULT_INDEX
    PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL COREPACK_NPM_REGISTRY GRADLE_USER_HOME
    GOPRIVATE GONOPROXY GONOSUMDB GOSUMDB GOTOOLCHAIN GOMODCACHE PLAYWRIGHT_BROWSERS_PATH
    GIT_AUTHOR_* GIT_COMMITTER_* GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP OS USERNAME USERPROFILE HOMEDRIVE HOMEPATH
    APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES* PROGRAMW6432 COMMONPROGRAMFILES* PSMODULEPATH
    COMPUTERNAME NUMBER_OF_PROCESSORS PROCESSOR_*";

/// Variables that list folders from which programs and libraries are loaded.
const SEARCH_PATHS: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "NODE_PATH"];

/// Variables that move a folder out of its usual place in the home folder.
const MOVED_BY: [(&str, &str); 13] = [
    (".codex", "CODEX_HOME"),
    (".claude", "CLAUDE_CONFIG_DIR"),
    (".cargo", "CARGO_HOME"),
    (".rustup", "RUSTUP_HOME"),
    (".gradle", "GRADLE_USER_HOME"),
    (".bun", "BUN_INSTALL"),
    (".local/share/pnpm", "PNPM_HOME"),
    ("go/pkg/mod", "GOMODCACHE"),
    ("go", "GOPATH"),
    (".cache", "XDG_CACHE_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share", "XDG_DATA_HOME"),
    (".local/state", "XDG_STATE_HOME"),
];

/// A search path's entries, each with the exposed folder that it lies in. One that is relative is left out, since it
/// would load programs from the workspace.
type SearchPath = (&'static str, Vec<(PathBuf, Option<PathBuf>)>);

static SORTED: LazyLock<RwLock<Vec<SearchPath>>> = LazyLock::new(|| RwLock::new(search_paths()));

fn search_paths() -> Vec<SearchPath> {
    let with_exposure = |entry: PathBuf| {
        let exposed = exposure::folder_on_the_way_to(&entry);
        (entry, exposed)
    };
    let entries =
        |value: &OsStr| env::split_paths(value).filter(|it| it.is_absolute()).map(with_exposure).collect();
    SEARCH_PATHS.into_iter().filter_map(|name| Some((name, entries(&env::var_os(name)?)))).collect()
}

pub(crate) fn sort_search_paths() {
    let sorted = search_paths();
    *SORTED.write() = sorted;
}

/// Sets the search paths, without their entries in exposed folders unless `keeps` that folder.
pub(crate) fn with_search_paths(mut environment: Environment, keeps: impl Fn(&Path) -> bool) -> Environment {
    for (name, entries) in &*SORTED.read() {
        let kept = entries.iter().filter(|(_, exposed)| exposed.as_deref().is_none_or(&keeps));
        if let Some(value) = environment.get_mut(OsStr::new(name)) {
            *value = env::join_paths(kept.map(|(entry, _)| entry)).unwrap_or_default();
        }
    }
    // An empty one stands for the working folder.
    environment.retain(|name, value| !value.is_empty() || !SEARCH_PATHS.iter().any(|known| name == known));
    environment
}

/// Gives the `PATH` its entries in exposed folders back, at its end.
#[cfg(target_os = "linux")]
pub(crate) fn with_exposed_last(mut environment: Environment) -> Environment {
    let mut entries = Vec::from_iter(
        SORTED.read().iter().filter(|(name, _)| *name == "PATH").flat_map(|(_, all)| all.clone()),
    );
    entries.sort_by_key(|(_, exposed)| exposed.is_some());
    environment.extend(
        env::join_paths(entries.into_iter().map(|(entry, _)| entry)).map(|path| ("PATH".into(), path)),
    );
    environment
}

/// Work that a caller asked for finds its own project's programs, as in the owner's terminal, and no other's.
pub fn for_work_in(workspace: &Path, environment: Environment) -> Environment {
    with_search_paths(environment, |exposed| workspace.starts_with(exposed))
}

/// Looks on the `PATH`, except where a sandbox or a file tool could have put the program.
pub fn find_program(name: impl AsRef<OsStr>) -> Option<PathBuf> {
    which::which_in(name, trusted_path(), "/").ok()
}

/// The `PATH` on which [`find_program`] looks.
pub fn trusted_path() -> Option<OsString> {
    with_search_paths(Environment::from([("PATH".into(), OsString::new())]), |_| false).into_values().next()
}

/// Where the user has what is usually at this path in the home folder.
pub fn in_home(usual: &str) -> Option<PathBuf> {
    let moved = MOVED_BY.iter().find_map(|(start, variable)| {
        let rest = Path::new(usual).strip_prefix(start).ok()?;
        let folder = env::split_paths(&env::var_os(variable)?).next()?;
        folder.is_absolute().then(|| folder.iter().chain(rest).collect())
    });
    moved.or_else(|| Some(env::home_dir()?.join(usual)))
}

/// For commands: paths, locale and toolchain settings, and no secret.
pub fn without_secrets() -> Environment {
    without_secrets_but(&[""; 0])
}

/// [`without_secrets`], and the variables that `wanted` names, such as an agent's `ANTHROPIC_*`.
pub fn without_secrets_but(wanted: &[impl AsRef<str>]) -> Environment {
    let mut environment = inherited();
    environment.retain(|name, value| {
        let name = name.to_string_lossy();
        if wanted.iter().any(|pattern| matches(pattern.as_ref(), &name)) {
            return true;
        }
        // Without a private registry's address, a package manager would turn to the public one.
        if let Some(text) = value.to_str().filter(|text| text.contains('@')) {
            *value = without_logins(text).into();
        }
        listed(HARMLESS, &name)
    });
    environment
}

/// For programs that the owner chose and that need the owner's logins: all but Longarm's own variables.
pub fn inherited() -> Environment {
    let environment = env::vars_os().filter(|(name, _)| !listed(LONGARMS, &name.to_string_lossy())).collect();
    with_search_paths(environment, |_| false)
}

/// Whether `name` is in a list of patterns that white space separates.
pub(crate) fn listed(patterns: &str, name: &str) -> bool {
    patterns.split_ascii_whitespace().any(|pattern| matches(pattern, name))
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.get(..start.len()).is_some_and(|name| name.eq_ignore_ascii_case(start)),
        None => name.eq_ignore_ascii_case(pattern),
    }
}

/// Takes `user:password@` out of each web address in a text. The user's name in an SSH address is no secret.
pub(crate) fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let host = piece.split(['/', ' ', '\n', '"', '\'', '<']).next().unwrap_or_default();
        let login = host.rfind('@').filter(|&at| !kept.ends_with("ssh") || host[..at].contains(':'));
        kept.extend(["://", &piece[login.map_or(0, |at| at + 1)..]]);
    }
    kept
}

/// The daemon's own variables of these names, Longarm's among them: a project may have a `DATABASE_URL` too.
#[cfg(target_os = "linux")]
pub(crate) fn named(names: &[String]) -> impl Iterator<Item = (OsString, OsString)> {
    names.iter().filter_map(|name| Some((name.into(), env::var_os(name)?)))
}
