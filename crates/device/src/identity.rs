//! Who this computer is to its gateway, and the requests that make and end that.

use std::{
    fs, io,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail};
use longarm_protocol::{
    is_loopback,
    pairing::{OFFER_PATH, Offer, Offered, PAIR_PATH, Paired, Request},
};
use reqwest::{Client, Response, StatusCode, redirect::Policy};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;

use crate::home::Home;

const FILE: &str = "identity.json";
const PATIENCE: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub gateway: Url,
    #[serde(flatten)]
    pub paired: Paired,
}

/// What no second try can mend.
#[derive(Debug, thiserror::Error)]
pub enum Unpaired {
    #[error("this computer is not paired; run `longarm device pair URL` first")]
    Here,
    #[error("{0} no longer knows this computer; run `longarm device unpair`, then pair it again")]
    OnGateway(Url),
}

impl Identity {
    pub fn load(home: &Home) -> anyhow::Result<Option<Self>> {
        let unreadable = || format!("cannot read {}; delete it and pair again", home.device(FILE).display());
        match fs::read(home.device(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => serde_json::from_slice(&read.with_context(unreadable)?).with_context(unreadable),
        }
    }

    pub fn require(home: &Home) -> anyhow::Result<Self> {
        Ok(Self::load(home)?.ok_or(Unpaired::Here)?)
    }

    pub fn save(&self, home: &Home) -> anyhow::Result<()> {
        home.replace(FILE, &serde_json::to_vec_pretty(self)?)
    }

    /// Trades a one-use code for a credential.
    pub async fn pair(gateway: Url, request: &Request) -> anyhow::Result<Self> {
        let sent =
            client(&gateway)?.post(gateway.join(PAIR_PATH)?).json(request).timeout(PATIENCE).send().await;
        Ok(Self { paired: read(&gateway, sent).await?, gateway })
    }

    /// Asks to be paired in a browser: `show`s the offer, and waits for the person's answer.
    pub async fn pair_in_browser(
        gateway: Url,
        name: String,
        show: impl FnOnce(&Offered),
    ) -> anyhow::Result<Self> {
        let (client, offer) = (client(&gateway)?, Offer { name });
        let sent = client.post(gateway.join(OFFER_PATH)?).json(&offer).timeout(PATIENCE).send().await;
        let offered: Offered = read(&gateway, sent).await?;
        show(&offered);
        let (started, request) = (Instant::now(), Request { code: offered.code, name: offer.name });
        while started.elapsed().as_secs() + 1 < offered.seconds {
            // The offer outlasts a restart of the gateway or a break in the network.
            if let Ok(answer) =
                client.post(gateway.join(PAIR_PATH)?).json(&request).timeout(PATIENCE).send().await
                && answer.status() != StatusCode::ACCEPTED
                && !answer.status().is_server_error()
            {
                return Ok(Self { paired: read(&gateway, Ok(answer)).await?, gateway });
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        bail!("nobody answered in {} minutes; run the command again", offered.seconds / 60)
    }

    /// Has the gateway forget this computer.
    pub async fn unpair(&self) -> anyhow::Result<()> {
        let request =
            client(&self.gateway)?.delete(self.gateway.join(PAIR_PATH)?).bearer_auth(&self.paired.credential);
        match request.send().await {
            Ok(response) if response.status() == StatusCode::GONE => Ok(()),
            sent => accepted(&self.gateway, sent).await.map(drop),
        }
    }

    pub fn forget(home: &Home) -> io::Result<()> {
        fs::remove_file(home.device(FILE))
    }
}

/// A client for requests that carry a secret to `gateway`. Plain HTTP is for loopback only.
pub fn client(gateway: &Url) -> anyhow::Result<Client> {
    let builder =
        Client::builder().http1_only().redirect(Policy::none()).connect_timeout(Duration::from_secs(10));
    let builder = match gateway.scheme() {
        "https" if is_loopback(gateway) => builder.no_proxy(),
        "https" => builder,
        // With no TLS there is no need to load the system's certificates.
        "http" if is_loopback(gateway) => builder.no_proxy().tls_certs_only([]),
        _ => bail!("{gateway} would carry secrets unencrypted; use the gateway's https:// address"),
    };
    Ok(builder.build()?)
}

/// The response if it is a success, and otherwise one line that says what went wrong.
pub async fn accepted(gateway: &Url, sent: reqwest::Result<Response>) -> anyhow::Result<Response> {
    let response = sent.map_err(|error| {
        anyhow!(
            "cannot reach {gateway}: {}; check the address, and that the gateway runs",
            anyhow!(error).root_cause()
        )
    })?;
    if response.status().is_success() {
        return Ok(response);
    }
    Err(response.json::<longarm_protocol::Error>().await.map_or_else(|_| not_a_gateway(gateway), Into::into))
}

async fn read<T: DeserializeOwned>(gateway: &Url, sent: reqwest::Result<Response>) -> anyhow::Result<T> {
    accepted(gateway, sent).await?.json().await.map_err(|_| not_a_gateway(gateway))
}

fn not_a_gateway(url: &Url) -> anyhow::Error {
    anyhow!("{url} did not answer as a Longarm gateway; check the address")
}
