//! `longarm device model-server`.

use anyhow::{Context, ensure};
use longarm_device::{Home, config::Config};
use longarm_models::{Address, Registry};

#[derive(clap::Subcommand)]
pub enum ModelServer {
    /// Add a server; LM Studio, Ollama and llama-server on their usual ports are found without this
    Add {
        /// Such as http://127.0.0.1:1234. Adding it again replaces its key and integrations
        url: String,
        /// Read its API key from standard input
        #[arg(long)]
        api_key_stdin: bool,
        /// An LM Studio plugin that sessions may use, such as mcp/playwright. Its tools run without asking
        #[arg(long = "integration", value_name = "ID")]
        integrations: Vec<String>,
    },
    /// Remove a server that was added
    Remove { url: String },
}

impl ModelServer {
    pub async fn run(self, home: &Home) -> anyhow::Result<()> {
        let done = match self {
            Self::Add { url, api_key_stdin, integrations } => {
                let address = Address { integrations, ..Address::parse(&url)? };
                let api_key = api_key_stdin.then(read_key).transpose()?;
                add(home, Address { api_key, ..address }).await?
            }
            Self::Remove { url } => {
                let address = Address::parse(&url)?;
                Config::edit(home, |config| {
                    let removed =
                        config.model_servers.extract_if(.., |added| added.url == address.url).count();
                    ensure!(
                        removed > 0,
                        "{} was not added; `longarm device status` lists the servers",
                        address.base()
                    );
                    Ok(format!("Removed {}.", address.base()))
                })?
            }
        };
        say!("{done} {}", super::when_it_holds(home)?);
        Ok(())
    }
}

/// A server that does not answer is added all the same: it may be started later.
async fn add(home: &Home, address: Address) -> anyhow::Result<String> {
    Config::edit(home, |config| {
        config.model_servers.retain(|added| added.url != address.url);
        config.model_servers.push(address.clone());
        Ok(())
    })?;
    let server = Registry::default().fleet(&[address], false).servers.remove(0);
    Ok(match server.models().await {
        Ok((_, models)) => format!("Added {server}. Models: {}.", models.len()),
        Err(problem) => format!("Added {}, which cannot be used yet. {problem}", server.address.base()),
    })
}

fn read_key() -> anyhow::Result<String> {
    let line =
        std::io::stdin().lines().next().transpose().context("cannot read the API key; give it as UTF-8")?;
    let key = line.unwrap_or_default().trim_start_matches('\u{feff}').trim().to_owned();
    ensure!(
        !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()),
        "standard input held no API key; give the key alone, on one line"
    );
    Ok(key)
}
