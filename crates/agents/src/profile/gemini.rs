//! Gemini CLI.

use super::{BLANK, Keyring, Profile, Setup, SetupFile, mode};
use crate::store::{Conversations, Layout, Login};

pub(super) const PROFILE: Profile = Profile {
    name: "gemini",
    login_command: "gemini",
    sign_in_prompt: Some("Please visit the following URL to authorize the application"),
    keyring: Some(Keyring {
        setting: None,
        advice: "At this level it cannot reach a login in the system's keyring, so first set GEMINI_FORCE_FILE_STORAGE=true \
            in that terminal.",
    }),
    resume_command: Some("gemini --resume"),
    variables: &["GEMINI_*", "GOOGLE_*"],
    state: &[".gemini"],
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
    conversations: Some(Conversations::Files(Layout::Gemini)),
    hosts: &[
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "oauth2.googleapis.com",
        "www.googleapis.com",
    ],
    mcp_settings: &[(".gemini/settings.json", "mcpServers")],
    needless_hosts: &["play.googleapis.com"],
    args: &["--acp"],
    asking: GEMINI_ASKING,
    // It reads GEMINI.md only in a folder that it trusts. Trust also runs the project's hooks, unasked.
    unasked: Setup { env: &[("GEMINI_CLI_TRUST_WORKSPACE", "true")], ..mode("default") },
    read_only: GEMINI_ASKING,
    ..BLANK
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
