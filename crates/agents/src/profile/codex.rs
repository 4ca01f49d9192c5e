//! Codex.

use super::{AS_IT_IS, Adapter, BLANK, Keyring, Profile, Setup, mode};
use crate::store::{Conversations, Layout, Login};

pub(super) const PROFILE: Profile = Profile {
    name: "codex",
    login_command: "codex login",
    keyring: Some(Keyring {
        setting: Some("cli_auth_credentials_store"),
        advice: "Its login is in the system's keyring, which it cannot reach at this level. First set \
            cli_auth_credentials_store = \"file\" in ~/.codex/config.toml.",
    }),
    resume_command: Some("codex resume"),
    locks: Some(".codex/thread-writer-locks"),
    variables: &["CODEX_*", "OPENAI_*", "AZURE_OPENAI_*"],
    state: &[".codex"],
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
        ".agents/skills",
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
    conversations: Some(Conversations::Files(Layout::Codex)),
    hosts: &["api.openai.com", "auth.openai.com", "chatgpt.com"],
    local_providers: &[("lmstudio", "localhost:1234"), ("ollama", "localhost:11434")],
    mcp_settings: &[(".codex/config.toml", "mcp_servers")],
    needless_hosts: &["ab.chatgpt.com"],
    adapter: Some(Adapter {
        program: "codex-acp",
        package: "@agentclientprotocol/codex-acp",
        version: "2.14.1",
    }),
    // Without these it can neither ask a question nor show a plan.
    always: Setup {
        config: Some((
            "CODEX_CONFIG",
            r#"{"features":{"default_mode_request_user_input":true},"tools":{"update_plan":{"enabled":true}}}"#,
        )),
        ..AS_IT_IS
    },
    // Its apps are the owner's ChatGPT connectors, which it reaches through its provider's host.
    untrusted: Setup { config: Some(("CODEX_CONFIG", r#"{"features":{"apps":false}}"#)), ..AS_IT_IS },
    // Some of its models would otherwise hear of our tool only if they searched for it.
    sandboxed: Setup {
        config: Some((
            "CODEX_CONFIG",
            r#"{"features":{"code_mode":{"direct_only_tool_namespaces":["mcp__longarm"]}}}"#,
        )),
        ..AS_IT_IS
    },
    // Its default mode sends requests to a reviewing model instead of to us. Once it asks about every
    // command it cannot ask to leave its own sandbox, so what a person approves must run without that.
    asking: Setup { relay: Some("dangerFullAccess"), ..mode("read-only") },
    unasked: mode("agent-full-access"),
    read_only: Setup { relay: Some("readOnly"), ..mode("read-only") },
    ..BLANK
};
