//! The `longarm` command.

// These panic when nobody reads.
#![deny(clippy::print_stdout, clippy::print_stderr)]

#[macro_use]
mod printing;

mod client;
mod commands;
mod database;
mod logging;
mod public_url;
mod settings;
mod signals;
mod url_argument;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Generator;
use commands::{account, call, device, doctor, postgres, ready, serve, token, up};
use etcetera::BaseStrategy;
use longarm_device::Home;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A self-hosted MCP gateway to the coding agents and local models on your own computers.
///
/// State is kept in the platform's data folder, or in LONGARM_HOME.
#[derive(Parser)]
#[command(name = "longarm", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Logging,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway and this computer in one process
    Up(up::Up),
    /// Run the gateway
    Serve(serve::Serve),
    /// Add, list, reset or remove accounts
    Account(account::Account),
    /// Create, list or revoke long-lived bearer tokens
    Token(token::Token),
    /// Print a one-use code that pairs a computer without a browser
    PairingCode(account::PairingCode),
    /// Sign access tokens with a new key
    RotateSigningKey(commands::signing_key::Rotate),
    /// Pair this computer, say what it allows, and run its daemon
    #[command(subcommand)]
    Device(device::Device),
    /// Call a tool, follow its task and stream the output
    Call(call::Call),
    /// Check each link from a host to an agent, and name the mend for each that fails
    Doctor(doctor::Doctor),
    /// Run one of PostgreSQL's programs on the embedded database, to back it up or restore it
    Postgres(postgres::Postgres),
    /// Print the tool reference as Markdown
    Tools,
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Succeed if the gateway on this computer is ready, for a container's health check
    Ready(ready::Ready),
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Up(command) => command.run().await?,
            Self::Serve(command) => command.run().await?,
            Self::Account(command) => command.run().await?,
            Self::Token(command) => command.run().await?,
            Self::PairingCode(command) => command.run().await?,
            Self::RotateSigningKey(command) => command.run().await?,
            Self::Device(command) => command.run().await?,
            Self::Call(command) => return command.run().await,
            Self::Doctor(command) => return command.run().await,
            Self::Postgres(command) => return command.run().await,
            Self::Tools => printing::write(format_args!("{}", longarm_calls::reference())),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                shell.try_generate(&completable(), &mut script)?;
                printing::write(format_args!("{}", String::from_utf8(script)?));
            }
            Self::Ready(command) => command.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn main() -> ExitCode {
    longarm_machine::run_if_helper();
    longarm_agents::relay_if_started_as_codex();
    start().unwrap_or_else(|error| {
        remark!("longarm: {error:#}");
        ExitCode::FAILURE
    })
}

/// What a daemon has on a main thread. A loop with several agents needs more than a worker's usual 2 MB.
const DAEMON_STACK_BYTES: usize = 8 << 20;

fn start() -> anyhow::Result<ExitCode> {
    let Cli { command, logging } = settings::read()?;
    logging.start();
    // A daemon mostly waits for its children, and is smaller and quicker on one thread.
    let mut builder = match command {
        Command::Up(_) | Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    if matches!(command, Command::Up(_)) {
        builder.thread_stack_size(DAEMON_STACK_BYTES);
    }
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(command.run());
    runtime.shutdown_background();
    longarm_machine::sandbox::finish_cleaning_up();
    outcome.and_then(|code| printing::check().map(|()| code))
}

fn completable() -> clap::Command {
    let mut command = Cli::command().bin_name("longarm");
    command.build();
    command
}

fn home() -> anyhow::Result<Home> {
    let path = match std::env::var_os("LONGARM_HOME").filter(|path| !path.is_empty()) {
        Some(path) => PathBuf::from(path),
        None => etcetera::base_strategy::choose_native_strategy()
            .context("there is no home folder; set LONGARM_HOME")?
            .data_dir()
            .join("longarm"),
    };
    Home::open(&path).inspect(longarm_device::distrust_exposed_folders)
}
