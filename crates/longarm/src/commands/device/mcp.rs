//! `longarm device mcp`.

use anyhow::Context;
use longarm_device::{Home, McpServer, McpTransport, config::Config};
use reqwest::header::{HeaderName, HeaderValue};
use url::Url;

#[derive(clap::Subcommand)]
pub enum Mcp {
    /// Add an MCP server, or replace the one of that name
    Add(Add),
    /// Remove an MCP server, and stop it
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// Let callers use its tools without your approval
    #[arg(long)]
    trusted: bool,
    /// The address of a Streamable HTTP server
    #[arg(long, conflicts_with = "command", value_parser = crate::url_argument::http)]
    url: Option<Url>,
    /// A header for each request, as 'NAME: VALUE'
    #[arg(long = "header", value_name = "HEADER", conflicts_with = "command")]
    headers: Vec<String>,
    /// A variable for the command, as NAME=VALUE, or as NAME for its value here and now
    #[arg(long = "env", value_name = "VARIABLE", conflicts_with = "url")]
    variables: Vec<String>,
    /// The command that starts it, speaking MCP on standard input and output; it runs in this folder
    #[arg(last = true, required_unless_present = "url")]
    command: Vec<String>,
}

impl Mcp {
    pub fn run(self, home: &Home) -> anyhow::Result<()> {
        let done = Config::edit(home, |config| match self {
            Self::Add(add) => {
                let (name, trusted) = (add.name.trim().to_owned(), add.trusted);
                anyhow::ensure!((1..=64).contains(&name.len()), "give the server a name of 1 to 64 bytes");
                config.mcp_servers.insert(name.clone(), McpServer { trusted, transport: add.transport()? });
                let calls = if trusted { "Its tools run unasked" } else { "You approve each call" };
                Ok(format!("Added the MCP server {name}. {calls}."))
            }
            Self::Remove { name } => {
                let removed =
                    config.mcp_servers.remove(&name).map(|_| format!("Removed the MCP server {name}."));
                removed.with_context(|| {
                    format!("no MCP server {name:?} was added; `longarm device status` lists them")
                })
            }
        })?;
        say!("{done} {}", super::when_it_holds(home)?);
        Ok(())
    }
}

impl Add {
    fn transport(self) -> anyhow::Result<McpTransport> {
        Ok(match self.url {
            Some(url) => McpTransport::Http {
                url,
                headers: self.headers.iter().map(|it| header(it)).collect::<Result<_, _>>()?,
            },
            None => McpTransport::Stdio {
                command: super::agent::with_full_path(self.command)?,
                folder: std::env::current_dir()?,
                env: self.variables.iter().map(|it| variable(it)).collect::<Result<_, _>>()?,
            },
        })
    }
}

fn header(text: &str) -> anyhow::Result<(String, String)> {
    let parts = text.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
    let valid = parts
        .filter(|(name, value)| name.parse::<HeaderName>().is_ok() && value.parse::<HeaderValue>().is_ok());
    valid.map(|(name, value)| (name.into(), value.into())).context("write each --header as 'NAME: VALUE'")
}

fn variable(text: &str) -> anyhow::Result<(String, String)> {
    match text.split_once('=') {
        Some((name, value)) => Ok((name.into(), value.into())),
        None => {
            let value = std::env::var(text)
                .ok()
                .with_context(|| format!("{text} is not set; write --env {text}=VALUE"))?;
            Ok((text.into(), value))
        }
    }
}
