//! Which of the daemon's environment variables a child gets.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
};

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
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT TEMP TMP OS USERNAME USERPROFILE HOMEDRIVE HOMEPATH
    APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES* PROGRAMW6432 COMMONPROGRAMFILES* PSMODULEPATH
    COMPUTERNAME NUMBER_OF_PROCESSORS PROCESSOR_*";

/// For commands: paths, locale and toolchain settings, and no secret.
pub fn without_secrets() -> Environment {
    without_secrets_but(&[""; 0])
}

/// [`without_secrets`], and the variables that `wanted` names, such as an agent's `ANTHROPIC_*`.
pub fn without_secrets_but(wanted: &[impl AsRef<str>]) -> Environment {
    let mut environment = inherited();
    environment.retain(|name, value| {
        let name = name.to_string_lossy();
        wanted.iter().any(|pattern| matches(pattern.as_ref(), &name))
            || listed(HARMLESS, &name) && !holds_login(&value.to_string_lossy())
    });
    environment
}

/// For programs that the owner chose and that need the owner's logins: all but Longarm's own variables.
pub fn inherited() -> Environment {
    let mut environment: Environment =
        std::env::vars_os().filter(|(name, _)| !listed(LONGARMS, &name.to_string_lossy())).collect();
    // A relative or empty entry would load programs and libraries from the workspace, unasked.
    for search_path in ["PATH", "LD_LIBRARY_PATH"] {
        if let Some(value) = environment.get_mut(OsStr::new(search_path)) {
            let absolute = std::env::split_paths(value).filter(|folder| folder.is_absolute());
            *value = std::env::join_paths(absolute).unwrap_or_default();
        }
    }
    environment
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

/// Whether a value holds an address like `https://user:password@host`.
fn holds_login(value: &str) -> bool {
    value.split("://").skip(1).any(|rest| rest.split('/').next().is_some_and(|host| host.contains('@')))
}
