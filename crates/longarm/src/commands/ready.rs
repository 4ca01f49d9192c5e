//! `longarm ready`, since the image has no other HTTP client.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, ensure};

#[derive(clap::Args)]
pub struct Ready {
    /// The address that the gateway listens on
    #[arg(long, env = "LONGARM_LISTEN", default_value = "127.0.0.1:8750", value_name = "ADDRESS")]
    listen: SocketAddr,
}

impl Ready {
    pub async fn run(self) -> anyhow::Result<()> {
        let address = from_this_computer(self.listen);
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_secs(5))
            .build()?;
        let response = http.get(format!("http://{address}/readyz")).send().await;
        let response = response.ok().with_context(|| format!("no gateway answers on {address}"))?;
        ensure!(response.status().is_success(), "not ready: {}", response.text().await?.trim());
        Ok(())
    }
}

/// Where a program on this computer reaches a gateway that listens on `address`.
pub fn from_this_computer(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    address
}
