//! Where a model server listens.

use longarm_protocol::{Result, is_loopback, refuse};
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Address {
    pub url: Url,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_key: Option<String>,
    /// The LM Studio plugins that the owner lets sessions use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub integrations: Vec<String>,
}

impl Address {
    /// Reads an address as people copy it: with or without `http://`, a final slash or `/v1`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let url = if text.contains("://") { text.parse() } else { format!("http://{text}").parse::<Url>() };
        let Some(mut url) = url.ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            refuse!(
                InvalidArgument,
                "That is no model server's address. Give one like http://127.0.0.1:1234."
            );
        };
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            refuse!(
                InvalidArgument,
                "A model server's address takes no user, password or query. Leave them out."
            );
        }
        let path =
            url.path().trim_end_matches('/').trim_end_matches("/v1").trim_end_matches("/api").to_owned();
        url.set_path(&path);
        url.set_fragment(None);
        Ok(Self { url, api_key: None, integrations: Vec::new() })
    }

    pub fn base(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Its port, if it is on this computer.
    pub(crate) fn local_port(&self) -> Option<u16> {
        self.url.port_or_known_default().filter(|_| is_loopback(&self.url))
    }
}

/// Leaves out the key.
impl std::fmt::Debug for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.base())
    }
}
