//! `longarm device agent`.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use longarm_device::{
    Home,
    config::{Config, Needs},
};

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Add an agent; Codex, Claude Code, OpenCode and Gemini CLI are found without this
    Add {
        name: String,
        /// A file or folder that it may read in the sandbox, such as its settings
        #[arg(long, value_name = "PATH")]
        readable: Vec<PathBuf>,
        /// A file or folder that it may change in the sandbox, such as its conversations
        #[arg(long, value_name = "PATH")]
        writable: Vec<PathBuf>,
        /// A host that it may reach from the sandbox unasked, such as its model provider
        #[arg(long = "host", value_name = "HOST[:PORT]", value_parser = super::allow::host)]
        hosts: Vec<String>,
        /// A variable of the daemon's that it gets at the level ask, such as its API key
        #[arg(long = "env", value_name = "NAME", value_parser = super::allow::variable)]
        variables: Vec<String>,
        /// The command that starts it, speaking ACP on standard input and output
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Remove an agent that was added
    Remove { name: String },
    /// Choose the agent for a project that has not had one, where a call names none
    Default { name: String },
}

impl Agent {
    pub fn run(self, home: &Home) -> anyhow::Result<()> {
        let done = Config::edit(home, |config| match self {
            Self::Add { name, readable, writable, hosts, variables, command } => {
                ensure!(
                    !name.is_empty() && name.trim() == name,
                    "give the agent a name, with no space around it"
                );
                let absolute =
                    |paths: Vec<PathBuf>| paths.iter().map(std::path::absolute).collect::<Result<_, _>>();
                let needs =
                    Needs { readable: absolute(readable)?, writable: absolute(writable)?, hosts, variables };
                config.agent_needs.insert(name.clone(), needs);
                config.agent_needs.retain(|_, needs| *needs != Needs::default());
                config.agents.insert(name.clone(), with_full_path(command)?);
                Ok(format!("Added the agent {name}."))
            }
            Self::Default { name } => {
                ensure!(
                    config.agents.contains_key(&name) || longarm_device::is_known_agent(&name),
                    "there is no agent {name:?}; `longarm device status` lists the agents"
                );
                Ok(format!("The default agent is {}.", config.default_agent.insert(name)))
            }
            Self::Remove { name } => {
                config.agent_needs.remove(&name);
                let removed = config.agents.remove(&name).map(|_| format!("Removed the agent {name}."));
                removed.with_context(|| {
                    format!("no agent {name:?} was added; `longarm device status` lists the agents")
                })
            }
        })?;
        say!("{done} {}", super::when_it_holds(home)?);
        Ok(())
    }
}

/// The daemon runs in another folder, and as a service with another PATH, so the program is found now.
pub fn with_full_path(mut command: Vec<String>) -> anyhow::Result<Vec<String>> {
    let program = which::which(&command[0])
        .map_err(|_| anyhow!("cannot find the program {:?}; install it, or give its path", command[0]))?;
    command[0] = std::path::absolute(program)?.display().to_string();
    Ok(command)
}
