//! What an agent needs from this computer when it is kept from the rest.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use longarm_machine::environment::{self, Environment, in_home};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::Agent;

/// In lower case, what comes before a provider's address or the name of its key's variable in agents' settings.
const BEFORE_ADDRESS: [&str; 2] = ["base_url", "baseurl"];
const BEFORE_PROVIDER: [&str; 2] = ["model_provider", "oss_provider"];
const BEFORE_VARIABLE: [&str; 2] = ["env_key", "{env:"];

/// Settings can name any file beside them as a hook or a status line.
const SCRIPT_EXTENSIONS: [&str; 8] = ["sh", "bash", "zsh", "py", "js", "mjs", "ts", "toml"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    /// Its programs and settings.
    pub readable: Vec<PathBuf>,
    /// What the owner lets it change outside the workspace.
    pub writable: Vec<PathBuf>,
    /// Its model provider.
    pub hosts: Vec<String>,
    /// Environment variables. A `*` at the end matches the rest of a name.
    pub variables: Vec<String>,
}

impl Needs {
    /// The daemon's environment, with no secret but the agent's own.
    pub fn environment(&self) -> Environment {
        environment::without_secrets_but(&self.variables)
    }
}

impl Agent {
    /// Adds what its profile and its settings call for to what the owner `granted`. This blocks briefly.
    pub fn needs(&self, support: &Path, granted: Needs) -> Needs {
        let (profile, mut needs) = (self.profile, granted);
        let (settings, text) = self.settings();

        let named = words_after(&text, &BEFORE_VARIABLE).filter(|name| !name.contains('*'));
        needs.variables.extend(profile.variables.iter().copied().chain(named).map(str::to_owned));
        needs.variables.extend(self.key_of_owners_provider());
        let environment = needs.environment();
        let from_variables = environment
            .iter()
            .filter_map(|(name, value)| name.to_str()?.ends_with("_BASE_URL").then_some(value.to_str()?));
        needs.hosts.extend(from_variables.chain(words_after(&text, &BEFORE_ADDRESS)).filter_map(host));
        needs.hosts.extend(profile.hosts.iter().map(|&host| host.to_owned()));
        let is_named = |provider| words_after(&text, &BEFORE_PROVIDER).any(|name| name == provider);
        let local = profile.local_providers.iter().filter(|(provider, _)| is_named(*provider));
        needs.hosts.extend(local.map(|&(_, host)| host.to_owned()));

        needs.readable.extend(self.program_files(support));
        needs.readable.extend(settings);
        needs.readable.extend(profile.state.iter().filter_map(|path| in_home(path)).flat_map(scripts_in));
        needs
    }

    /// The hosts of the MCP servers in the owner's settings, to which it connects as it starts. This blocks briefly.
    pub fn mcp_hosts(&self) -> BTreeSet<String> {
        let files = self.profile.mcp_settings.iter();
        let lists: Vec<_> = files
            .filter_map(|(path, key)| Some(read_settings(&in_home(path)?)?.get_mut(key)?.take()))
            .collect();
        let servers = lists.iter().filter_map(Value::as_object).flat_map(Map::values);
        let addresses =
            servers.filter(|server| server["enabled"] != false).flat_map(|it| [&it["url"], &it["httpUrl"]]);
        addresses.filter_map(|address| host(address.as_str()?)).collect()
    }

    /// What to tell an owner whose login may be in the system's keyring.
    pub(crate) fn keyring_advice(&self) -> Option<&'static str> {
        let keyring = self.profile.keyring.as_ref()?;
        let is_chosen =
            |key| words_after(&self.settings().1, &[key]).any(|store| ["keyring", "auto"].contains(&store));
        keyring.setting.is_none_or(is_chosen).then_some(keyring.advice)
    }

    /// Their paths, and all their text.
    fn settings(&self) -> (Vec<PathBuf>, String) {
        let paths: Vec<_> =
            self.profile.settings.iter().filter_map(|path| in_home(path)).flat_map(expand).collect();
        let texts: Vec<_> = paths.iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
        (paths, texts.join("\n"))
    }

    /// The files that its command names, each with the npm packages that it was installed among.
    fn program_files(&self, support: &Path) -> Vec<PathBuf> {
        let Some(program) = &self.program else {
            return self.profile.adapter.iter().map(|adapter| adapter.folder(support)).collect();
        };
        let named = environment::find_program(program).into_iter().chain(self.args.iter().map(PathBuf::from));
        let with_packages = |file: PathBuf| {
            let real = file.canonicalize().unwrap_or_default();
            let packages = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
            packages.map(Path::to_owned).into_iter().chain([file])
        };
        named.filter(|path| path.is_absolute() && path.is_file()).flat_map(with_packages).collect()
    }
}

/// TOML, or JSON with comments.
pub(crate) fn read_settings(path: &Path) -> Option<Value> {
    let text = fs::read_to_string(Some(path).filter(|path| path.is_file())?).ok()?;
    let text = text.trim_start_matches('\u{feff}');
    match path.extension()?.to_str()? {
        "toml" => toml::from_str(text).ok(),
        _ => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
    }
}

/// A last name of `*` stands for each entry of its folder.
fn expand(path: PathBuf) -> Vec<PathBuf> {
    path.parent()
        .filter(|_| path.ends_with("*"))
        .map_or_else(|| vec![path.clone()], |folder| entries(folder).collect())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A link is left out, since whoever could write in the folder chose where it leads.
fn scripts_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    entries(&folder)
        .filter(|path| path.symlink_metadata().is_ok_and(|found| found.is_file()))
        .filter(|path| path.extension().is_some_and(|found| SCRIPT_EXTENSIONS.iter().any(|it| found == *it)))
}

/// The value after each of `keys`, in TOML and JSON alike.
fn words_after<'a>(text: &'a str, keys: &[&str]) -> impl Iterator<Item = &'a str> {
    let lower = text.to_ascii_lowercase();
    let starts: Vec<_> =
        keys.iter().flat_map(|key| lower.match_indices(key).map(|(at, key)| at + key.len())).collect();
    starts.into_iter().filter_map(|start| {
        text[start..].trim_start_matches([' ', '=', ':', '"', '\'']).split(['"', '\'', '}', '\n']).next()
    })
}

/// Spelt as the sandbox's proxy names it.
fn host(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    let host = url.host_str()?;
    Some(url.port().map_or(host.into(), |port| format!("{host}:{port}")))
}
