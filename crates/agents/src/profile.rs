//! All that differs between agents, as data.

use crate::store::{Conversations, Layout, Login};

/// How much an agent is told to ask. The caller answers what it does ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    /// It asks before each edit and command.
    Asking,
    /// It is held by our sandbox, or trusted with the whole computer.
    Unasked,
    /// It changes nothing, provided that its requests are denied.
    ReadOnly,
}

/// Paths are relative to the home folder.
#[derive(Debug)]
pub struct Profile {
    /// Also the name of its own command.
    pub name: &'static str,
    pub(crate) login_command: &'static str,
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
    /// Where it sends statistics and looks for updates. Nobody should be asked about those.
    pub needless_hosts: &'static [&'static str],
    pub(crate) args: &'static [&'static str],
    pub(crate) adapter: Option<Adapter>,
    /// It opens a local port, which anyone could use unless this variable holds a password.
    pub(crate) password_variable: Option<&'static str>,
    /// It tells of a failed turn only in words, and by this value at this JSON pointer in an update's `_meta`.
    pub(crate) failure_mark: Option<(&'static str, &'static str)>,
    asking: Setup,
    unasked: Setup,
    read_only: Setup,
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
    /// JSON, sent as `_meta` when a conversation is opened.
    pub meta: Option<&'static str>,
    pub file: Option<SetupFile>,
    /// Puts [`crate::codex_relay`] in front of Codex, with this sandbox policy for what is approved.
    pub relay: Option<&'static str>,
}

/// Settings that an agent takes only from a file, named on its command line after `flag`.
#[derive(Debug)]
pub(crate) struct SetupFile {
    pub flag: &'static str,
    pub name: &'static str,
    pub content: &'static str,
}

const AS_IT_IS: Setup = Setup { mode: None, env: &[], meta: None, file: None, relay: None };

const fn mode(id: &'static str) -> Setup {
    Setup { mode: Some(id), ..AS_IT_IS }
}

impl Profile {
    pub(crate) fn setup(&self, stance: Stance) -> &Setup {
        match stance {
            Stance::Asking => &self.asking,
            Stance::Unasked => &self.unasked,
            Stance::ReadOnly => &self.read_only,
        }
    }
}

/// Where the known agents keep logins and conversations, relative to the home folder.
pub fn state_paths() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().flat_map(|profile| profile.state.iter().chain(profile.given_in_part)).copied()
}

pub(crate) static KNOWN: [Profile; 4] = [CODEX, CLAUDE, OPENCODE, GEMINI];

pub(crate) static GENERIC: Profile = Profile {
    name: "",
    login_command: "",
    variables: &[],
    state: &[],
    adds_to: &[],
    settings: &[],
    logins: &[],
    given: &[],
    given_in_part: &[],
    conversations: None,
    hosts: &[],
    needless_hosts: &[],
    args: &[],
    adapter: None,
    password_variable: None,
    failure_mark: None,
    asking: AS_IT_IS,
    unasked: AS_IT_IS,
    read_only: AS_IT_IS,
};

const CODEX: Profile = Profile {
    name: "codex",
    login_command: "codex login",
    variables: &["CODEX_*", "OPENAI_*", "AZURE_OPENAI_*"],
    state: &[".codex"],
    adds_to: &[],
    settings: &[
        ".codex/config.toml",
        ".codex/hooks.json",
        ".codex/.env",
        ".codex/hooks",
        ".codex/packages",
        ".codex/plugins",
        ".codex/rules",
        ".codex/AGENTS.md",
        ".codex/skills",
    ],
    logins: &[
        Login {
            path: ".codex/auth.json",
            refreshed: &["id_token", "access_token", "refresh_token", "last_refresh"],
        },
        Login {
            path: ".codex/.credentials.json",
            refreshed: &["access_token", "refresh_token", "expires_at"],
        },
    ],
    given: &[".codex/installation_id"],
    given_in_part: &[],
    conversations: Some(Conversations::Files(Layout::Codex)),
    hosts: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
    needless_hosts: &["ab.chatgpt.com"],
    args: &[],
    adapter: Some(Adapter {
        program: "codex-acp",
        package: "@agentclientprotocol/codex-acp",
        version: "2.14.1",
    }),
    password_variable: None,
    failure_mark: Some(("/codex/threadStatus/type", "systemError")),
    // Its default mode sends requests to a reviewing model instead of to us. Once it asks about every
    // command it cannot ask to leave its own sandbox, so what a person approves must run without that.
    asking: Setup { relay: Some("dangerFullAccess"), ..mode("read-only") },
    unasked: mode("agent-full-access"),
    read_only: Setup { relay: Some("readOnly"), ..mode("read-only") },
};

const CLAUDE: Profile = Profile {
    name: "claude",
    login_command: "claude auth login",
    variables: &["ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "ENABLE_TOOL_SEARCH"],
    state: &[".claude"],
    adds_to: &[],
    settings: &[
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".claude/CLAUDE.md",
        ".claude/agents",
        ".claude/commands",
        ".claude/hooks",
        ".claude/local",
        ".claude/plugins",
        ".claude/rules",
        ".claude/scripts",
        ".claude/skills",
    ],
    logins: &[Login {
        path: ".claude/.credentials.json",
        refreshed: &["accessToken", "refreshToken", "expiresAt", "refreshTokenExpiresAt"],
    }],
    given: &[],
    // The second is read in place of the first if it exists, and the third under `CLAUDE_CONFIG_DIR`.
    given_in_part: &[".claude.json", ".claude/.config.json", ".claude/.claude.json"],
    conversations: Some(Conversations::Files(Layout::Claude)),
    hosts: &["api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai"],
    needless_hosts: &["statsig.anthropic.com", "http-intake.logs.us5.datadoghq.com"],
    args: &[],
    adapter: Some(Adapter {
        program: "claude-agent-acp",
        package: "@agentclientprotocol/claude-agent-acp",
        version: "0.117.1",
    }),
    password_variable: None,
    failure_mark: None,
    // These rules outrank what the user's or the project's settings allow.
    asking: Setup {
        // Its requests do not say where a command runs, so an earlier `cd` must not count.
        env: &[("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1")],
        meta: Some(
            r#"{"claudeCode":{"options":{"settings":{"sandbox":{"autoAllowBashIfSandboxed":false},
            "permissions":{"ask":["Bash","PowerShell","Edit","Write","NotebookEdit","WebFetch"]}}}}}"#,
        ),
        ..mode("default")
    },
    // Root is refused the mode that never asks.
    unasked: mode("acceptEdits"),
    read_only: Setup {
        meta: Some(
            r#"{"claudeCode":{"options":{"disallowedTools":["Bash","PowerShell","Edit","Write","NotebookEdit"]}}}"#,
        ),
        ..mode("default")
    },
};

const OPENCODE: Profile = Profile {
    name: "opencode",
    login_command: "opencode auth login",
    variables: &[
        "OPENCODE_*",
        "ANTHROPIC_*",
        "OPENAI_*",
        "OPENROUTER_*",
        "GEMINI_*",
        "GOOGLE_GENERATIVE_AI_*",
    ],
    state: &[".local/share/opencode", ".local/state/opencode"],
    adds_to: &[".opencode"],
    // It does not start unless it can add files beside its settings, so it gets that folder's entries alone.
    settings: &[".config/opencode/*", ".local/share/opencode/bin"],
    logins: &[
        Login { path: ".local/share/opencode/auth.json", refreshed: &["access", "refresh", "expires"] },
        Login {
            path: ".local/share/opencode/mcp-auth.json",
            refreshed: &["accessToken", "refreshToken", "expiresAt"],
        },
    ],
    given: &[".local/state/opencode/model.json"],
    given_in_part: &[],
    conversations: Some(Conversations::Database(".local/share/opencode/opencode.db")),
    hosts: &[
        "opencode.ai",
        "models.opencode.ai",
        "models.dev",
        "api.anthropic.com",
        "api.openai.com",
        "auth.openai.com",
        "chatgpt.com",
        "openrouter.ai",
        "api.githubcopilot.com",
        "generativelanguage.googleapis.com",
    ],
    needless_hosts: &[],
    args: &["acp"],
    adapter: None,
    password_variable: Some("OPENCODE_SERVER_PASSWORD"),
    failure_mark: None,
    // The user's rules for one mode outrank the general ones, so both are replaced.
    asking: Setup {
        env: &[
            ("OPENCODE_PERMISSION", r#"{"edit":"ask","bash":"ask","webfetch":"ask"}"#),
            (
                "OPENCODE_CONFIG_CONTENT",
                r#"{"agent":{"build":{"permission":{"edit":"ask","bash":"ask","webfetch":"ask"}}}}"#,
            ),
        ],
        ..mode("build")
    },
    unasked: mode("build"),
    // Its plan mode runs commands unasked.
    read_only: Setup {
        env: &[
            ("OPENCODE_PERMISSION", r#"{"edit":"deny","bash":"deny","webfetch":"ask"}"#),
            (
                "OPENCODE_CONFIG_CONTENT",
                r#"{"agent":{"build":{"permission":{"edit":"deny","bash":"deny","webfetch":"ask"}}}}"#,
            ),
        ],
        ..mode("build")
    },
};

const GEMINI: Profile = Profile {
    name: "gemini",
    login_command: "gemini",
    variables: &["GEMINI_*", "GOOGLE_*"],
    state: &[".gemini"],
    adds_to: &[],
    settings: &[
        ".gemini/settings.json",
        ".gemini/trustedFolders.json",
        ".gemini/.env",
        ".gemini/GEMINI.md",
        ".gemini/commands",
        ".gemini/extensions",
        ".gemini/hooks",
        ".gemini/policies",
        ".gemini/skills",
    ],
    logins: &[Login {
        path: ".gemini/oauth_creds.json",
        refreshed: &["id_token", "access_token", "refresh_token", "expiry_date"],
    }],
    given: &[
        ".gemini/installation_id",
        ".gemini/google_accounts.json",
        ".gemini/gemini-credentials.json",
        ".gemini/mcp-oauth-tokens.json",
    ],
    given_in_part: &[],
    conversations: Some(Conversations::Files(Layout::Gemini)),
    hosts: &[
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "oauth2.googleapis.com",
        "www.googleapis.com",
    ],
    needless_hosts: &["play.googleapis.com"],
    args: &["--acp"],
    adapter: None,
    password_variable: None,
    failure_mark: None,
    asking: GEMINI_ASKING,
    // Its other modes are refused in a folder that the user has not marked as trusted.
    unasked: mode("default"),
    read_only: GEMINI_ASKING,
};

/// Only a rule with a pattern stops it from running the commands that it takes for safe.
const GEMINI_ASKING: Setup = Setup {
    file: Some(SetupFile {
        flag: "--admin-policy",
        name: "gemini-asking.toml",
        content: r#"[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "web_fetch"]
argsPattern = "."
decision = "ask_user"
priority = 999
"#,
    }),
    ..mode("default")
};
