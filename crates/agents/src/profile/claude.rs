//! Claude Code.

use super::{AS_IT_IS, Adapter, BLANK, Profile, Setup, mode};
use crate::store::{Conversations, Layout, Login};

pub(super) const PROFILE: Profile = Profile {
    name: "claude",
    login_command: "claude auth login",
    resume_command: Some("claude --resume"),
    planning_mode: Some("plan"),
    variables: &["ANTHROPIC_*", "CLAUDE_*", "DISABLE_*", "ENABLE_TOOL_SEARCH"],
    state: &[".claude"],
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
    // The second is read in place of the first if it exists, and the third under `CLAUDE_CONFIG_DIR`.
    given_in_part: &[".claude.json", ".claude/.config.json", ".claude/.claude.json"],
    conversations: Some(Conversations::Files(Layout::Claude)),
    hosts: &["api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai"],
    mcp_settings: &[(".claude.json", "mcpServers")],
    needless_hosts: &[
        "mcp-proxy.anthropic.com",
        "statsig.anthropic.com",
        "http-intake.logs.us5.datadoghq.com",
    ],
    adapter: Some(Adapter {
        program: "claude-agent-acp",
        package: "@agentclientprotocol/claude-agent-acp",
        version: "0.117.1",
    }),
    // These messages alone tell when it works by itself, and what it has left running.
    always: Setup {
        env: &[("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1")],
        meta: Some(
            r#"{"claudeCode":{"emitRawSDKMessages":[{"type":"system","subtype":"session_state_changed"},
            {"type":"system","subtype":"background_tasks_changed"}]}}"#,
        ),
        ..AS_IT_IS
    },
    // The owner's claude.ai connectors. A project's settings could turn the variable back, but not ours.
    untrusted: Setup {
        env: &[("ENABLE_CLAUDEAI_MCP_SERVERS", "false")],
        meta: Some(
            r#"{"claudeCode":{"options":{"settings":{"env":{"ENABLE_CLAUDEAI_MCP_SERVERS":"false"}}}}}"#,
        ),
        ..AS_IT_IS
    },
    // Its own sandbox cannot start inside ours.
    sandboxed: Setup {
        meta: Some(r#"{"claudeCode":{"options":{"settings":{"sandbox":{"enabled":false}}}}}"#),
        ..AS_IT_IS
    },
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
    ..BLANK
};
