//! A small client for our own `/mcp`.

use std::time::Duration;

use anyhow::{Context, bail};
use longarm_device::identity::{accepted, client};
use longarm_protocol::Fields;
use serde_json::{Value, json};
use url::Url;

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: String,
}

impl Client {
    /// `url` may be the gateway's address or its MCP URL.
    pub fn new(url: &Url, token: String) -> anyhow::Result<Self> {
        Ok(Self { http: client(url)?, url: url.join("/mcp")?, token })
    }

    /// The tool's structured result.
    pub async fn call(&self, tool: &str, arguments: &Fields) -> anyhow::Result<Fields> {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } });
        let sent = self
            .http
            .post(self.url.clone())
            .bearer_auth(self.token.trim())
            .timeout(Duration::from_secs(3600))
            .json(&body)
            .send()
            .await;
        let mut answer: Value =
            accepted(&self.url, sent).await?.json().await.context("the answer was cut off")?;
        match answer.pointer_mut("/result/structuredContent").map(Value::take) {
            Some(Value::Object(result)) => Ok(result),
            _ => bail!("{}", answer["error"]["message"].as_str().unwrap_or("the gateway gave no result")),
        }
    }
}
