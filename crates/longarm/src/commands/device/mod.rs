//! `longarm device`.

mod agent;
mod allow;
mod approvals;
mod mcp;
mod model_server;
mod pair;
mod service;
mod set_aside;

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use longarm_device::{
    Home, Options,
    config::Config,
    identity::{Identity, Unpaired},
    status,
};
use longarm_protocol::Inventory;
pub use pair::host_name;

use crate::{printing, signals};

pub const NO_AGENTS: &str =
    "none found; install Codex, Claude Code, OpenCode or Gemini CLI, or see `longarm device agent`";

#[derive(clap::Subcommand)]
pub enum Device {
    /// Pair this computer with a gateway
    Pair(pair::Pair),
    /// Let callers work in a folder
    Allow(allow::Allow),
    /// Stop allowing a folder, and stop the work in it
    Deny { folder: PathBuf },
    /// Add or remove an agent that speaks ACP
    #[command(subcommand)]
    Agent(agent::Agent),
    /// Add or remove a local MCP server
    #[command(subcommand)]
    Mcp(mcp::Mcp),
    /// List or forget what was allowed for always
    #[command(subcommand)]
    Approvals(approvals::Approvals),
    /// List or put back the files that the sandbox set aside
    #[command(subcommand)]
    SetAside(set_aside::SetAside),
    /// Add or remove a server of local models
    #[command(subcommand)]
    ModelServer(model_server::ModelServer),
    /// Run the daemon in the foreground
    Run {
        #[command(flatten)]
        flags: DaemonFlags,
        /// Exit with success if this computer is unpaired, so that a service manager stops restarting it
        #[arg(long)]
        service: bool,
    },
    /// Run the daemon in the background, now and at every login
    Install(DaemonFlags),
    /// Stop the background daemon, and remove its service
    Uninstall,
    /// Show the pairing, the link, and what this computer offers
    Status(DaemonFlags),
    /// End the pairing, on the gateway and here
    Unpair(pair::Unpair),
}

#[derive(clap::Args)]
pub struct DaemonFlags {
    /// Behave as on a system that has no sandbox
    #[arg(long, env = "LONGARM_NO_SANDBOX", value_parser = BoolishValueParser::new())]
    no_sandbox: bool,
    /// Use only the agents and model servers that were added by hand
    #[arg(long, env = "LONGARM_NO_DISCOVERY", value_parser = BoolishValueParser::new())]
    no_discovery: bool,
}

impl DaemonFlags {
    pub fn options(&self) -> Options {
        Options { no_sandbox: self.no_sandbox, no_discovery: self.no_discovery }
    }
}

impl Device {
    pub async fn run(self) -> anyhow::Result<()> {
        let home = crate::home()?;
        match self {
            Self::Pair(command) => command.run(&home).await?,
            Self::Allow(command) => command.run(&home)?,
            Self::Deny { folder } => {
                let path = Config::edit(&home, |config| config.deny(&folder))?;
                longarm_device::remove_denied_checkpoints(&home);
                say!("{} is no longer allowed. {}", path.display(), when_it_holds(&home)?);
            }
            Self::Agent(command) => command.run(&home)?,
            Self::Mcp(command) => command.run(&home)?,
            Self::Approvals(command) => command.run(&home)?,
            Self::SetAside(command) => command.run(&home)?,
            Self::ModelServer(command) => command.run(&home).await?,
            Self::Run { flags, service } => match run_daemon(home, flags.options()).await {
                // Success is the one status after which every service manager lets a program rest.
                Err(error) if service && error.is::<Unpaired>() => {
                    remark!(
                        "longarm: {error}. Once it is paired, `longarm device install` starts this service again."
                    );
                }
                outcome => outcome?,
            },
            Self::Install(flags) => service::install(&home, &flags.options()).await?,
            Self::Uninstall => service::uninstall(&home)?,
            Self::Status(flags) => {
                match Identity::load(&home)? {
                    Some(Identity { gateway, paired }) => say!(
                        "  Paired    as {:?} ({}), for {} on {gateway}",
                        paired.name,
                        paired.device_id,
                        paired.account
                    ),
                    None => say!("  Paired    no; run `longarm device pair URL`"),
                }
                say!(
                    "  Daemon    {}",
                    status::link(&home)?.unwrap_or("not running; start it with `longarm device run`".into())
                );
                printing::write(format_args!(
                    "{}",
                    describe(&longarm_device::inventory(&home, &flags.options()).await)
                ));
                // The table has named a config that cannot be read.
                for (folder, grants) in Config::load(&home).unwrap_or_default().grants {
                    say!(
                        "  Unasked   {} {}",
                        folder.display(),
                        Vec::from_iter(allow::in_words(&grants)).join(" ")
                    );
                }
            }
            Self::Unpair(command) => command.run(&home).await?,
        }
        Ok(())
    }
}

async fn run_daemon(home: Home, options: Options) -> anyhow::Result<()> {
    let (identity, stop) = (Identity::require(&home)?, signals::stop_requested()?);
    say!("Running as {:?}, for {} on {}", identity.paired.name, identity.paired.account, identity.gateway);
    printing::write(format_args!("{}", describe(&longarm_device::inventory(&home, &options).await)));
    longarm_device::run(home, identity, options, stop).await
}

/// What to say after a change to the config.
fn when_it_holds(home: &Home) -> anyhow::Result<&'static str> {
    Ok(match status::link(home)? {
        Some(_) => "The running daemon follows at once.",
        None => "Next: start the daemon with `longarm device run`.",
    })
}

/// What this computer offers, as lines of a table.
pub fn describe(inventory: &Inventory) -> String {
    let folders: Vec<_> =
        inventory.folders.iter().map(|folder| format!("{} ({})", folder.path, folder.access)).collect();
    let rows = [
        ("Folders", folders.join("\n            "), "none; allow one with `longarm device allow FOLDER`"),
        ("Agents", inventory.agents.join(", "), NO_AGENTS),
        ("Models", inventory.model_servers.join(", "), ""),
        ("MCP", inventory.mcp_servers.join(", "), ""),
        ("Sandbox", inventory.sandbox.clone(), ""),
        ("Problem", inventory.problem.clone().unwrap_or_default(), ""),
    ];
    let shown = rows
        .iter()
        .map(|(label, value, otherwise)| (label, if value.is_empty() { *otherwise } else { value }));
    shown.filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("  {label:<10}{text}\n")).collect()
}
