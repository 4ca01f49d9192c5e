//! Opens the WebSocket through the HTTP client, which brings TLS and the system's proxy settings.

use std::time::Duration;

use longarm_protocol::{frames::Goodbye, pairing::LINK_PATH, wire::MAX_MESSAGE};
use reqwest::{Client, StatusCode, Upgraded, header};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        handshake::client::generate_key,
        protocol::{Role, WebSocketConfig},
    },
};

use super::End;
use crate::identity::Identity;

pub type Socket = WebSocketStream<Upgraded>;

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn dial(client: &Client, identity: &Identity) -> Result<Socket, End> {
    let lost = |error: reqwest::Error| End::Lost(anyhow::anyhow!(error).root_cause().to_string());
    let mut url = identity.gateway.clone();
    url.set_path(LINK_PATH);
    let request = client
        .get(url)
        .bearer_auth(&identity.paired.credential)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key())
        .timeout(PATIENCE);
    let response = request.send().await.map_err(lost)?;
    match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => {
            let config =
                WebSocketConfig::default().read_buffer_size(MAX_MESSAGE).max_message_size(Some(MAX_MESSAGE));
            Ok(WebSocketStream::from_raw_socket(
                response.upgrade().await.map_err(lost)?,
                Role::Client,
                Some(config),
            )
            .await)
        }
        StatusCode::GONE => Err(End::Told(Goodbye::Removed)),
        status => Err(End::Lost(format!("the gateway answered {status}"))),
    }
}
