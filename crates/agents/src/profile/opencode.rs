//! OpenCode.

use super::{BLANK, Profile, Setup, mode};
use crate::store::{Conversations, Login};

pub(super) const PROFILE: Profile = Profile {
    name: "opencode",
    login_command: "opencode auth login",
    resume_command: Some("opencode --session"),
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
    fallback_provider: Some("opencode"),
    mcp_settings: &[(".config/opencode/opencode.json", "mcp"), (".config/opencode/opencode.jsonc", "mcp")],
    args: &["acp"],
    password_variable: Some("OPENCODE_SERVER_PASSWORD"),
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
    ..BLANK
};
