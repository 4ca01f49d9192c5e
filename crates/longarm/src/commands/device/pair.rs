//! `longarm device pair` and `unpair`.

use anyhow::{Context, bail};
use longarm_device::{Home, identity::Identity};
use longarm_protocol::pairing::Request;
use url::Url;

#[derive(clap::Args)]
pub struct Pair {
    /// The gateway's address
    url: Url,
    /// What callers know this computer as [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// A code from `longarm pairing-code`
    #[arg(long)]
    code: String,
}

impl Pair {
    pub async fn run(self, home: &Home) -> anyhow::Result<()> {
        if let Some(known) = Identity::load(home)? {
            bail!(
                "this computer is already paired with {}; run `longarm device unpair` first",
                known.gateway
            );
        }
        let request = Request { code: self.code, name: self.name.unwrap_or_else(host_name) };
        let identity = Identity::pair(self.url.join("/")?, &request).await?;
        identity.save(home)?;
        println!("Paired as {:?}, for the account {}.", identity.paired.name, identity.paired.account);
        println!("Next: `longarm device allow FOLDER`, then `longarm device run`.");
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Unpair {
    /// Forget the pairing here even if the gateway cannot be told
    #[arg(long)]
    force: bool,
}

impl Unpair {
    pub async fn run(self, home: &Home) -> anyhow::Result<()> {
        match Identity::require(home)?.unpair().await {
            Err(_) if self.force => {
                println!("The gateway was not told. Remove this computer in its console too.")
            }
            told => told.context("still paired (--force forgets the pairing here alone)")?,
        }
        Identity::forget(home)?;
        println!("Unpaired. To pair again: `longarm device pair URL`.");
        Ok(())
    }
}

pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}
