//! Agents run a message that starts with a slash as one of their own commands, unasked.

use std::time::Duration;

use longarm_machine::time_limit::within;

use crate::Conversation;

/// They sign in or out, install things, change the owner's settings, or hand the conversation to another service.
const REFUSED: [&str; 16] = [
    "auth",
    "config",
    "connect",
    "extensions",
    "install-github-app",
    "login",
    "logout",
    "mcp",
    "permissions",
    "plugin",
    "plugins",
    "remote-control",
    "restore",
    "share",
    "skill-installer",
    "upgrade",
];

/// It needs no listing, and runs nothing.
const ALWAYS: &str = "compact";

/// An agent lists its commands just after it has opened a conversation, if at all.
const LISTING_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
pub enum Slash {
    /// The message as the agent takes it.
    Command {
        message: String,
        may_run_programs: bool,
    },
    Refused,
    Unknown,
}

impl Conversation {
    /// `None` for an ordinary message, also one that starts with a path.
    pub async fn slash(&mut self, message: &str) -> Option<Slash> {
        let line = message.trim().strip_prefix('/')?;
        let name = line.split_whitespace().next().filter(|name| !name.contains('/'))?;
        if REFUSED.contains(&name.to_lowercase().as_str()) {
            return Some(Slash::Refused);
        }
        if name == ALWAYS {
            return Some(Slash::Command { message: format!("/{line}"), may_run_programs: false });
        }
        let _ = within(LISTING_PATIENCE, self.hear_until(|listener| listener.commands.is_some())).await;
        let is_listed = |spelt: String| self.listener.commands.iter().flatten().any(|known| *known == spelt);
        // Codex's skills take a dollar sign.
        let mark =
            [("", "/"), ("$", "$")].into_iter().find(|(listed, _)| is_listed(format!("{listed}{name}")));
        Some(mark.map_or(Slash::Unknown, |(_, mark)| Slash::Command {
            message: format!("{mark}{line}"),
            may_run_programs: true,
        }))
    }
}

/// The message in a form that no agent takes for a command.
pub(crate) fn as_text(message: &str) -> std::borrow::Cow<'_, str> {
    match message.trim() {
        slashed if slashed.starts_with('/') => format!("Message: {slashed}").into(),
        _ => message.into(),
    }
}
