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
    pub async fn run(mut self) -> anyhow::Result<()> {
        if self.listen.ip().is_unspecified() {
            self.listen.set_ip(if self.listen.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_secs(5))
            .build()?;
        let response = http.get(format!("http://{}/readyz", self.listen)).send().await;
        let response = response.ok().with_context(|| format!("no gateway answers on {}", self.listen))?;
        ensure!(response.status().is_success(), "not ready: {}", response.text().await?.trim());
        Ok(())
    }
}
