//! `longarm device pair` and `unpair`.

use std::io::{IsTerminal, stdout};

use anyhow::{Context, bail};
use longarm_device::{Home, identity::Identity};
use longarm_protocol::pairing::{Offered, Request};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use url::Url;

#[derive(clap::Args)]
pub struct Pair {
    /// The gateway's address
    #[arg(value_parser = crate::url_argument::http)]
    url: Url,
    /// What callers know this computer as [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// A code from `longarm pairing-code`, to pair without a browser
    #[arg(long)]
    code: Option<String>,
}

impl Pair {
    pub async fn run(self, home: &Home) -> anyhow::Result<()> {
        if let Some(known) = Identity::load(home)? {
            bail!(
                "this computer is already paired with {}; run `longarm device unpair` first",
                known.gateway
            );
        }
        let (gateway, name) = (self.url.join("/")?, self.name.unwrap_or_else(host_name));
        let identity = match self.code {
            Some(code) => Identity::pair(gateway, &Request { code, name }).await?,
            None => Identity::pair_in_browser(gateway, name, show).await?,
        };
        identity.save(home)?;
        say!("Paired as {:?}, for the account {}.", identity.paired.name, identity.paired.account);
        let start = if super::service::is_installed(home) { "install" } else { "run" };
        say!("Next: `longarm device allow FOLDER`, then `longarm device {start}`.");
        Ok(())
    }
}

fn show(offered: &Offered) {
    say!("Open this link, or scan the QR code, and sign in:\n\n  {}\n", offered.link);
    if let Ok(code) = QrCode::with_error_correction_level(&offered.link, EcLevel::L) {
        // Scanners want dark on light, whatever the terminal's own colours are.
        let (black_on_white, plain) =
            if stdout().is_terminal() { ("\x1b[30;107m", "\x1b[0m") } else { ("", "") };
        for line in code.render::<Dense1x2>().build().lines() {
            say!("  {black_on_white}{line}{plain}");
        }
    }
    say!("\nCheck that the page shows the code {}.", offered.short_code);
    say!("Waiting up to {} minutes for your answer.", offered.seconds / 60);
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
                say!("The gateway was not told. Remove this computer in its console too.")
            }
            told => told.context("still paired (--force forgets the pairing here alone)")?,
        }
        Identity::forget(home)?;
        say!("Unpaired. To pair again: `longarm device pair URL`.");
        Ok(())
    }
}

pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}
