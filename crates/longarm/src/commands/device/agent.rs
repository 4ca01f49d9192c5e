//! `longarm device agent`.

use anyhow::{Context, anyhow};
use longarm_device::{Home, config::Config};

#[derive(clap::Subcommand)]
pub enum Agent {
    /// Add an agent; Codex, Claude Code, OpenCode and Gemini CLI are found without this
    Add {
        name: String,
        /// The command that starts it, speaking ACP on standard input and output
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Remove an agent that was added
    Remove { name: String },
}

impl Agent {
    pub fn run(self, home: &Home) -> anyhow::Result<()> {
        let done = Config::edit(home, |config| match self {
            Self::Add { name, command } => {
                config.agents.insert(name.clone(), with_full_path(command)?);
                Ok(format!("Added the agent {name}."))
            }
            Self::Remove { name } => {
                let removed = config.agents.remove(&name).map(|_| format!("Removed the agent {name}."));
                removed.with_context(|| {
                    format!("no agent {name:?} was added; `longarm device status` lists the agents")
                })
            }
        })?;
        println!("{done} {}", super::when_it_holds(home)?);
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
