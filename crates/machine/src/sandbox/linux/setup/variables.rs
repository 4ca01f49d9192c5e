//! The environment inside a sandbox.

use std::{env, ffi::OsStr, path::Path};

use crate::environment::{self, Environment};

/// Above the ports that the system hands out, so that it is in no program's way.
pub(in crate::sandbox) const PROXY_PORT: u16 = 61080;

/// Variables that point at what the sandbox does not show.
const OUT_OF_REACH: &str = "
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NPM_CONFIG_CACHE
    DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK XDG_RUNTIME_DIR";

const FIXED: [(&str, &str); 11] = [
    // The sandbox has a loopback of its own, for the servers that its tasks start.
    ("NO_PROXY", "localhost,127.0.0.1,::1,0.0.0.0"),
    ("no_proxy", "localhost,127.0.0.1,::1,0.0.0.0"),
    ("NODE_USE_ENV_PROXY", "1"),
    // Package managers would give up long before a person has approved their host.
    ("CARGO_HTTP_TIMEOUT", "900"),
    ("PIP_DEFAULT_TIMEOUT", "900"),
    ("UV_HTTP_TIMEOUT", "900"),
    ("npm_config_fetch_timeout", "900000"),
    // These would ask for a host that the command has no need of.
    ("npm_config_update_notifier", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    // The cache is another mount, and uv would say so each time.
    ("UV_LINK_MODE", "copy"),
    ("TMPDIR", "/tmp"),
];

pub(in crate::sandbox) fn inside(
    mut env: Environment,
    granted: &[String],
    pnpm_store: Option<&Path>,
) -> Environment {
    env.retain(|name, _| !environment::listed(OUT_OF_REACH, &name.to_string_lossy()));
    if !granted.is_empty() {
        env.extend(environment::named(granted));
    }
    let owners_options = env.remove(OsStr::new("JAVA_TOOL_OPTIONS")).unwrap_or_default();
    let mut set = |name: &str, value: &OsStr| env.insert(name.into(), value.into());
    FIXED.iter().for_each(|(name, value)| drop(set(name, value.as_ref())));
    for name in
        ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"]
    {
        set(name, format!("http://127.0.0.1:{PROXY_PORT}").as_ref());
    }
    set("JAVA_TOOL_OPTIONS", format!("{} {}", java_options(), owners_options.display()).trim_end().as_ref());
    pnpm_store.map(|store| set("pnpm_config_store_dir", store.as_ref()));
    env
}

/// Java takes neither its proxy nor its home folder from the usual variables, and Maven must be told to use Java's.
fn java_options() -> String {
    let proxies = ["http", "https"]
        .map(|scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}"));
    format!(
        "{} -Daether.connector.http.useSystemProperties=true -Duser.home=\"{}\"",
        proxies.join(" "),
        env::home_dir().unwrap_or_default().display()
    )
}
