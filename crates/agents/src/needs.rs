//! What an agent needs from this computer when it is kept from the rest.

use std::{
    fs,
    path::{Path, PathBuf},
};

use longarm_machine::environment::{self, Environment, in_home};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Agent;

/// In lower case, what comes before a provider's address or the name of its key's variable in agents' settings.
const BEFORE_ADDRESS: [&str; 2] = ["base_url", "baseurl"];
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
        let settings: Vec<_> =
            profile.settings.iter().filter_map(|path| in_home(path)).flat_map(expand).collect();
        let text =
            settings.iter().filter_map(|path| fs::read_to_string(path).ok()).collect::<Vec<_>>().join("\n");

        let named = words_after(&text, &BEFORE_VARIABLE).filter(|name| !name.contains('*'));
        needs.variables.extend(profile.variables.iter().copied().chain(named).map(str::to_owned));
        let environment = needs.environment();
        let from_variables = environment
            .iter()
            .filter_map(|(name, value)| name.to_str()?.ends_with("_BASE_URL").then_some(value.to_str()?));
        needs.hosts.extend(from_variables.chain(words_after(&text, &BEFORE_ADDRESS)).filter_map(host));
        needs.hosts.extend(profile.hosts.iter().map(|&host| host.to_owned()));

        needs.readable.extend(self.program_files(support));
        needs.readable.extend(settings);
        needs.readable.extend(profile.state.iter().filter_map(|path| in_home(path)).flat_map(scripts_in));
        needs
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

fn host(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
}
