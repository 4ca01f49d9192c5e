//! What the owner allows on this computer. Only they change it; nothing from the gateway does.

use std::{
    collections::BTreeMap,
    fs, io,
    num::NonZeroU32,
    path::{Component, Path, PathBuf},
};

use anyhow::{anyhow, bail};
pub use longarm_agents::Needs;
use longarm_machine::folder::{Folder, real_path};
use longarm_protocol::Access;
use serde::{Deserialize, Serialize};

use crate::{grants::Grants, home::Home};

pub(crate) const FILE: &str = "config.toml";

/// An unknown key is an error, since a misspelt `access` would otherwise allow more than was meant.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The most that one workspace's checkpoints may take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_megabytes: Option<NonZeroU32>,
    /// For a project that has not had an agent yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_agent: Option<String>,
    /// Real paths.
    pub folders: BTreeMap<PathBuf, Access>,
    /// By allowed folder. They hold for all that lies in it, and for its worktrees.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub grants: BTreeMap<PathBuf, Grants>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// Each agent's command.
    pub agents: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub model_servers: Vec<longarm_models::Address>,
    /// What an agent gets at the level `ask`, beside what its profile gives it.
    pub agent_needs: BTreeMap<String, Needs>,
}

/// An MCP server, as the owner added it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// Its tools run without a person's approval.
    #[serde(default)]
    pub trusted: bool,
    pub transport: McpTransport,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum McpTransport {
    Stdio {
        command: Vec<String>,
        folder: PathBuf,
        #[serde(default)]
        env: BTreeMap<String, String>,
    },
    Http {
        url: url::Url,
        #[serde(default)]
        headers: BTreeMap<String, String>,
    },
}

impl Config {
    pub fn load(home: &Home) -> anyhow::Result<Self> {
        let path = home.device(FILE);
        let unreadable = |cause: &dyn std::fmt::Display| {
            anyhow!("cannot read {}: {cause}; nothing is allowed until it is mended", path.display())
        };
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            text => text.map_err(|error| unreadable(&error))?,
        };
        let config: Self = toml::from_str(&text).map_err(|error| {
            let line = 1 + error.span().map_or(0, |span| text[..span.start].matches('\n').count());
            unreadable(&format_args!("line {line}: {}", error.message()))
        })?;
        // No real path would ever match it, so a level that it was meant to lower would stay high.
        let is_unmatchable = |folder: &&PathBuf| {
            !folder.is_absolute() || folder.components().any(|name| name == Component::ParentDir)
        };
        match config.folders.keys().chain(config.grants.keys()).find(is_unmatchable) {
            Some(folder) => Err(unreadable(&format_args!(
                "write the folder {} as its full path, with no ~ or ..",
                folder.display()
            ))),
            None => Ok(config),
        }
    }

    /// Changes the stored config. Two commands at once lose neither's change.
    pub fn edit<T>(home: &Home, change: impl FnOnce(&mut Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let lock = home.lock_file("config.lock")?;
        lock.lock()?;
        let mut config = Self::load(home)?;
        let outcome = change(&mut config)?;
        home.replace(FILE, toml::to_string(&config)?.as_bytes())?;
        Ok(outcome)
    }

    /// Allows a folder, at the level that it has already if none is given. Returns its real path and its level.
    pub fn allow(
        &mut self,
        home: &Home,
        folder: &Path,
        access: Option<Access>,
    ) -> anyhow::Result<(PathBuf, Access)> {
        let path = match real_path(folder) {
            Ok(path) if path.is_dir() => path,
            Ok(_) => bail!("{} is a file; name the folder that holds it", folder.display()),
            Err(error) => {
                bail!("cannot allow {}: {error}; create the folder, or mend the path", folder.display())
            }
        };
        if path.to_str().is_none() {
            bail!("{} has a name that is not Unicode; rename it", path.display());
        }
        Folder::open(&path, "", &[home.path().to_owned()])?;
        let level = self.folders.entry(path.clone()).or_default();
        *level = access.unwrap_or(*level);
        Ok((path, *level))
    }

    /// Stops allowing a folder, which need not exist any more. Returns its path.
    pub fn deny(&mut self, folder: &Path) -> anyhow::Result<PathBuf> {
        let named = std::path::absolute(folder)?;
        let path = real_path(folder).unwrap_or_else(|_| named.clone());
        // A link may have taken its place since it was allowed.
        let was_allowed = self.folders.extract_if(.., |key, _| *key == path || *key == named).count() > 0;
        self.grants.retain(|key, _| *key != path && *key != named);
        match self.root_of(&path) {
            Some((root, _)) => bail!(
                "{} lies inside {}, which is allowed; deny that, and allow its parts",
                path.display(),
                root.display()
            ),
            None if !was_allowed => {
                bail!("{} is not an allowed folder; `longarm device status` lists them", path.display())
            }
            None => Ok(path),
        }
    }

    /// In bytes.
    pub(crate) fn checkpoint_cap(&self) -> u64 {
        u64::from(self.checkpoint_megabytes.map_or(4_096, NonZeroU32::get)) << 20
    }

    pub(crate) fn grants_at(&self, path: &Path) -> Grants {
        let mut all = Grants::default();
        path.ancestors()
            .filter_map(|folder| self.grants.get(folder))
            .for_each(|grants| all.add(grants.clone()));
        all
    }

    /// The innermost allowed folder that holds `path`.
    pub(crate) fn root_of<'a>(&self, path: &'a Path) -> Option<(&'a Path, Access)> {
        path.ancestors().find_map(|ancestor| Some((ancestor, *self.folders.get(ancestor)?)))
    }
}
