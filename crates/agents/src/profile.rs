//! All that differs between agents, as data.

mod claude;
mod codex;
mod gemini;
mod opencode;

use crate::store::{Conversations, Login};

/// How much an agent is told to ask. The caller answers what it does ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    /// It asks before each edit and command.
    Asking,
    /// It works unasked, held by our sandbox.
    Sandboxed,
    /// It works unasked, with the whole computer and the owner's cloud connectors.
    Trusted,
    /// It changes nothing, provided that its requests are denied.
    ReadOnly,
}

impl Stance {
    pub fn is_unasked(self) -> bool {
        matches!(self, Self::Sandboxed | Self::Trusted)
    }
}

/// Paths are relative to the home folder.
#[derive(Debug)]
pub struct Profile {
    /// Also the name of its own command.
    pub name: &'static str,
    pub(crate) login_command: &'static str,
    /// What it prints on its standard output while it waits for a person to sign in.
    pub(crate) sign_in_prompt: Option<&'static str>,
    pub(crate) keyring: Option<Keyring>,
    /// A conversation's id goes after it.
    pub(crate) resume_command: Option<&'static str>,
    /// Has a locked file for each conversation that is open, which no other process can then open.
    pub(crate) locks: Option<&'static str>,
    pub(crate) planning_mode: Option<&'static str>,
    /// The environment variables that it needs. A `*` at the end matches the rest of a name.
    pub(crate) variables: &'static [&'static str],
    /// Where it keeps its login and conversations. No sandbox reaches these.
    pub state: &'static [&'static str],
    /// It does not start unless it can add files to a project's folders of these names.
    pub adds_to: &'static [&'static str],
    /// What it obeys or runs in a terminal too, and so must not be changed from inside the sandbox.
    pub(crate) settings: &'static [&'static str],
    pub(crate) logins: &'static [Login],
    /// Small files that a private home gets a copy of, and never gives back.
    pub(crate) given: &'static [&'static str],
    /// The same for JSON files that tell of other projects too, which are filtered.
    pub(crate) given_in_part: &'static [&'static str],
    pub(crate) conversations: Option<Conversations>,
    /// Its model provider.
    pub(crate) hosts: &'static [&'static str],
    /// Those that it knows by name alone, each with its host.
    pub(crate) local_providers: &'static [(&'static str, &'static str)],
    /// When its provider has no key, it turns to this one without a word.
    pub(crate) fallback_provider: Option<&'static str>,
    /// Each file that lists its MCP servers, with the key under which they stand.
    pub(crate) mcp_settings: &'static [(&'static str, &'static str)],
    /// Where it sends statistics, looks for updates or reaches cloud connectors. Nobody should be asked about those.
    pub needless_hosts: &'static [&'static str],
    pub(crate) args: &'static [&'static str],
    pub(crate) adapter: Option<Adapter>,
    /// It opens a local port, which anyone could use unless this variable holds a password.
    pub(crate) password_variable: Option<&'static str>,
    always: Setup,
    /// Added for every stance but [`Stance::Trusted`].
    untrusted: Setup,
    /// Added for [`Stance::Sandboxed`].
    sandboxed: Setup,
    asking: Setup,
    unasked: Setup,
    read_only: Setup,
}

/// Only a trusted agent reaches the system's keyring.
#[derive(Debug)]
pub(crate) struct Keyring {
    /// The setting whose value `keyring` or `auto` puts its login there. Without one, it may always be there.
    pub setting: Option<&'static str>,
    pub advice: &'static str,
}

/// The npm package that speaks ACP for an agent that does not.
#[derive(Debug)]
pub(crate) struct Adapter {
    pub program: &'static str,
    pub package: &'static str,
    pub version: &'static str,
}

#[derive(Debug)]
pub(crate) struct Setup {
    pub mode: Option<&'static str>,
    pub env: &'static [(&'static str, &'static str)],
    /// A variable that holds its settings as JSON, and what is merged into the owner's value.
    pub config: Option<(&'static str, &'static str)>,
    /// JSON, sent as `_meta` when a conversation is opened.
    pub meta: Option<&'static str>,
    pub file: Option<SetupFile>,
    /// Has [`crate::codex_relay`] make Codex ask, with this sandbox policy for what is approved.
    pub relay: Option<&'static str>,
}

/// Settings that an agent takes only from a file, named on its command line after `flag`.
#[derive(Debug)]
pub(crate) struct SetupFile {
    pub flag: &'static str,
    pub name: &'static str,
    pub content: &'static str,
}

const AS_IT_IS: Setup = Setup { mode: None, env: &[], config: None, meta: None, file: None, relay: None };

const fn mode(id: &'static str) -> Setup {
    Setup { mode: Some(id), ..AS_IT_IS }
}

impl Profile {
    /// Each adds to those before it.
    pub(crate) fn setups(&self, stance: Stance) -> Vec<&Setup> {
        match stance {
            Stance::Trusted => vec![&self.always, &self.unasked],
            Stance::Sandboxed => vec![&self.always, &self.untrusted, &self.unasked, &self.sandboxed],
            Stance::Asking => vec![&self.always, &self.untrusted, &self.asking],
            Stance::ReadOnly => vec![&self.always, &self.untrusted, &self.read_only],
        }
    }
}

pub fn is_known(name: &str) -> bool {
    KNOWN.iter().any(|profile| profile.name == name)
}

/// Where the known agents keep logins and conversations, relative to the home folder.
pub fn state_paths() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().flat_map(|profile| profile.state.iter().chain(profile.given_in_part)).copied()
}

pub(crate) static KNOWN: [Profile; 4] = [codex::PROFILE, claude::PROFILE, opencode::PROFILE, gemini::PROFILE];

pub(crate) static GENERIC: Profile = BLANK;

const BLANK: Profile = Profile {
    name: "",
    login_command: "",
    sign_in_prompt: None,
    keyring: None,
    resume_command: None,
    locks: None,
    planning_mode: None,
    variables: &[],
    state: &[],
    adds_to: &[],
    settings: &[],
    logins: &[],
    given: &[],
    given_in_part: &[],
    conversations: None,
    hosts: &[],
    local_providers: &[],
    fallback_provider: None,
    mcp_settings: &[],
    needless_hosts: &[],
    args: &[],
    adapter: None,
    password_variable: None,
    always: AS_IT_IS,
    untrusted: AS_IT_IS,
    sandboxed: AS_IT_IS,
    asking: AS_IT_IS,
    unasked: AS_IT_IS,
    read_only: AS_IT_IS,
};
