//! Keeps OpenCode with the owner's model provider. Where that has no key, it would send the prompt to another.

use std::path::{Path, PathBuf};

use longarm_machine::environment::{self, Environment, in_home};
use longarm_protocol::Result;
use serde_json::Value;

use crate::{Agent, Conversation, Knob, needs::read_settings};

const NAMES: [&str; 2] = ["opencode.jsonc", "opencode.json"];
const OWNERS_FOLDER: &str = ".config/opencode";
const LAST_USED: &str = ".local/state/opencode/model.json";
const KEY_ENDINGS: [&str; 3] = ["_API_KEY", "_API_TOKEN", "HF_TOKEN"];

/// What the agent would use in the owner's terminal.
pub enum Provider {
    Named(String),
    /// Its settings name none, and it was not given this variable, by which it may have chosen.
    ChosenBy(String),
}

impl Agent {
    /// `None` if nothing speaks against whichever it picks. `given` is its environment. This blocks briefly.
    pub fn provider(&self, cwd: &Path, given: &Environment) -> Option<Provider> {
        self.profile.fallback_provider?;
        let folders = cwd.ancestors().flat_map(|folder| [folder.join(".opencode"), folder.to_owned()]);
        if let Some(named) = named_in(folders).or_else(owners_provider) {
            return Some(Provider::Named(named));
        }
        let withheld = environment::inherited().into_keys().filter(|name| !given.contains_key(name));
        let mut names = withheld.filter_map(|name| name.into_string().ok());
        names.find(|name| KEY_ENDINGS.iter().any(|end| name.ends_with(end))).map(Provider::ChosenBy)
    }

    /// A project's settings cannot name one, since sandboxed work writes those.
    pub(crate) fn key_of_owners_provider(&self) -> Option<String> {
        self.profile.fallback_provider?;
        let provider = owners_provider()?.to_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        Some(format!("{provider}_API_KEY"))
    }
}

impl Conversation {
    /// For a conversation whose model the caller has not chosen.
    pub fn check_provider(&self, provider: &Provider) -> Result<()> {
        let knobs = &self.listener.knobs;
        let picked = knobs.current(Knob::Model).and_then(provider_of);
        let is_offered = |name: &str| knobs.ids(Knob::Model).iter().any(|id| provider_of(id) == Some(name));
        let lack = match provider {
            Provider::Named(name) if picked.is_some() && !is_offered(name) => {
                format!("It has no key for its provider {name}")
            }
            Provider::ChosenBy(variable) if picked == self.runtime.profile.fallback_provider => {
                format!("It is not given {variable} at this level")
            }
            _ => return Ok(()),
        };
        Err(self.runtime.signed_out(&format!(
            "{lack}, and would have sent the message to {} instead. `longarm device allow FOLDER --env NAME` gives it a \
             key from the daemon's environment, and model chooses another provider.",
            picked.unwrap_or_default()
        )))
    }
}

fn owners_provider() -> Option<String> {
    named_in(in_home(OWNERS_FOLDER).into_iter()).or_else(|| {
        Some(read_settings(&in_home(LAST_USED)?)?["recent"][0]["providerID"].as_str()?.to_owned())
    })
}

/// The provider of the first model that the settings in `folders` choose.
fn named_in(folders: impl Iterator<Item = PathBuf>) -> Option<String> {
    let named = |settings: Value| {
        let model = settings["agent"]["build"]["model"].as_str().or(settings["model"].as_str())?;
        provider_of(model).filter(|name| !name.contains('{')).map(str::to_owned)
    };
    let files = folders.flat_map(|folder| NAMES.map(|name| folder.join(name)));
    files.filter_map(|file| read_settings(&file)).find_map(named)
}

fn provider_of(model: &str) -> Option<&str> {
    Some(model.split_once('/')?.0)
}
