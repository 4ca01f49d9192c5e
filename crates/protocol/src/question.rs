//! What a task can ask a person, how that is shown, and how they can answer.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ApprovalId, Fields, Permission, Registry};

#[derive(Clone, Debug)]
pub enum Question {
    RunUnsandboxed {
        line: String,
        folder: PathBuf,
    },
    /// `wanted_by` ends the sentence "It is wanted by …".
    Connect {
        host: String,
        wanted_by: String,
    },
    ReachLocalPort {
        port: u16,
        wanted_by: String,
    },
    /// Each file that was set aside, with what it holds.
    PutBack {
        files: Vec<(PathBuf, String)>,
    },
    Type {
        text: String,
        line: String,
    },
    /// `outgoing` lists what would leave.
    Push {
        branch: String,
        remote: String,
        address: String,
        repository: PathBuf,
        outgoing: String,
        pull_request: Option<Proposal>,
        /// A loop made the branch, and its name up.
        is_loops: bool,
    },
    /// From an address that a sandbox chose, or through a program that a repository names.
    Fetch {
        address: String,
        repository: PathBuf,
    },
    /// `place` is a pull request's address or a folder, and `detail` says what would be merged.
    Merge {
        branch: String,
        commit: String,
        base: String,
        place: String,
        detail: String,
    },
    SkipHooks {
        hooks: Vec<String>,
    },
    CallMcpTool {
        server: String,
        tool: String,
        arguments: Fields,
    },
    /// `change` shows what the file would become.
    ChangeProtectedFile {
        path: PathBuf,
        change: String,
    },
    /// An agent's own request, in its words. Only a command can be allowed for always.
    AgentAction {
        summary: String,
        detail: String,
        command: Option<Permission>,
    },
}

/// A pull request that a push would open.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub title: String,
    pub body: String,
    /// In words.
    pub target: String,
}

impl Question {
    pub fn summary(&self) -> String {
        match self {
            Self::RunUnsandboxed { line, .. } => format!("Run without a sandbox: {line}"),
            Self::Connect { host, .. } => match Registry::of(host) {
                Some(registry) => {
                    format!("Connect to {host}, and the rest of the package registry {}", registry.name)
                }
                None => format!("Connect to {host}"),
            },
            Self::ReachLocalPort { port, .. } => {
                format!("Reach port {port} of this computer from the sandbox")
            }
            Self::PutBack { files } => {
                let paths = Vec::from_iter(files.iter().map(|(path, _)| path.display().to_string()));
                format!("Keep what can run programs outside the sandbox: {}", paths.join(", "))
            }
            Self::Type { text, line } => format!("Type {text:?} into: {line}"),
            Self::Push { branch, address, pull_request, .. } => {
                format!("Push the branch {branch} to {}", with_proposal(address, pull_request.as_ref()))
            }
            Self::Fetch { address, .. } => format!("Fetch with your login from {address}"),
            Self::Merge { branch, commit, base, place, .. } => {
                format!("Merge {branch} at {commit:.12} into {base}: {place}")
            }
            Self::SkipHooks { hooks } => format!("Publish without running git's hooks: {}", hooks.join(", ")),
            Self::CallMcpTool { server, tool, arguments } => {
                format!("Call {tool} on the MCP server {server}: {}", serde_json::json!(arguments))
            }
            Self::ChangeProtectedFile { path, .. } => {
                format!(
                    "Change {}, which can make git, an editor, a shell or an agent run programs",
                    path.display()
                )
            }
            Self::AgentAction { summary, .. } => summary.clone(),
        }
    }

    /// The exact operation.
    pub fn detail(&self) -> String {
        match self {
            Self::RunUnsandboxed { line, folder } => {
                format!("Run in {}, without a sandbox:\n\n{line}", folder.display())
            }
            Self::Connect { host, wanted_by } => {
                let hosts = Registry::of(host).map_or(host.clone(), |registry| registry.hosts.join(", "));
                format!("Let the sandbox send to and receive from {hosts}. It is wanted by {wanted_by}")
            }
            Self::ReachLocalPort { port, wanted_by } => format!(
                "Let the sandbox use whatever listens on localhost:{port} of this computer. This covers all of the \
                 workspace's tasks while this one runs. It is wanted by {wanted_by}"
            ),
            Self::PutBack { files } => {
                let files = files.iter().map(|(path, text)| format!("\n\n--- {}\n{text}", path.display()));
                format!(
                    "These were written while sandboxed work ran, and were set aside. Git, an editor, a shell or an \
                     agent would act on them by itself. Allow puts them in their places.{}",
                    files.collect::<String>()
                )
            }
            Self::Type { text, line } => {
                format!("Type {text:?} into this command, which runs outside any sandbox:\n\n{line}")
            }
            Self::Push { remote, repository, outgoing, pull_request, .. } => {
                let proposal = pull_request
                    .iter()
                    .map(|it| format!("\n\nThe pull request says:\n{}\n\n{}", it.title, it.body));
                format!(
                    "{} ({remote}), from {}.\n\n{outgoing}{}",
                    self.summary(),
                    repository.display(),
                    String::from_iter(proposal)
                )
            }
            Self::Fetch { repository, .. } => format!(
                "{}, into {}. You are asked because sandboxed work made this repository, or its settings name a program.",
                self.summary(),
                repository.display()
            ),
            Self::Merge { commit, detail, .. } => {
                format!("{}\n\nOnly the commit {commit} is merged.\n\n{detail}", self.summary())
            }
            Self::SkipHooks { .. } => {
                format!("{}\n\nThey may be what keeps secrets and broken work out.", self.summary())
            }
            Self::CallMcpTool { server, tool, arguments } => format!(
                "Call the tool {tool:?} of the MCP server {server:?}, with:\n\n{:#}",
                serde_json::json!(arguments)
            ),
            Self::ChangeProtectedFile { path, change } => format!("{}\n\n{change}", path.display()),
            Self::AgentAction { detail, .. } => detail.clone(),
        }
    }

    /// What [`Decision::AllowAlways`] would cover. Without one, that answer counts once.
    pub fn permission(&self) -> Option<Permission> {
        match self.clone() {
            Self::RunUnsandboxed { line, .. } => Some(Permission::Command { line, options: None }),
            Self::Connect { host, .. } => Some(match Registry::of(&host) {
                Some(registry) => Permission::Registry { name: registry.name.into() },
                None => Permission::Host { host },
            }),
            Self::ReachLocalPort { port, .. } => Some(Permission::LocalPort { port }),
            Self::Type { text, line } => Some(Permission::Typing { text, line }),
            Self::Push { address, is_loops: true, .. } => Some(Permission::PushLoops { address }),
            Self::Push { branch, address, pull_request, .. } => {
                Some(Permission::Push { branch, address: with_proposal(&address, pull_request.as_ref()) })
            }
            Self::Fetch { address, .. } => Some(Permission::Fetch { address }),
            Self::CallMcpTool { server, tool, .. } => Some(Permission::McpTool { server, tool }),
            Self::ChangeProtectedFile { .. }
            | Self::PutBack { .. }
            | Self::Merge { .. }
            | Self::SkipHooks { .. } => None,
            Self::AgentAction { command, .. } => command,
        }
    }
}

fn with_proposal(address: &str, proposal: Option<&Proposal>) -> String {
    proposal
        .map_or(address.into(), |proposal| format!("{address}, with a pull request into {}", proposal.target))
}

/// A question as it travels and is stored. The device puts it into words, so any gateway can show any question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    /// One line, for results and notifications.
    pub summary: String,
    /// Uncut, for the page on which a person decides.
    pub detail: String,
    /// The question's [`Permission`], in words.
    pub always: Option<String>,
    /// The workspace in which it is asked, and in which `always` would hold. Absent, it is the task's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    /// With these, even none, it is an agent's question, which takes words for an answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "snake_case"))]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    AllowAlways,
    Deny,
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
