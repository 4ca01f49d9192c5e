//! Notes the hosts from which a browser has kept a preview's page.

use axum::body::{Body, to_bytes};
use longarm_protocol::{Result, is_plain_host, usual_host};
use serde_json::Value;
use url::{Position, Url};

use super::door::Pass;
use crate::state::Gateway;

const MAX_REPORT_BYTES: usize = 64 << 10;

/// The page can make up a report, so its host is only ever a suggestion to the person.
pub async fn note(gateway: &Gateway, pass: &Pass, report: Body) -> Result<()> {
    let report = to_bytes(report, MAX_REPORT_BYTES).await.unwrap_or_default();
    match host_in(&report, [&gateway.public_url, &pass.origin]) {
        Some(host) => gateway.ledger.previews.note_blocked(pass.preview, &host).await,
        None => Ok(()),
    }
}

fn host_in(report: &[u8], own_origins: [&String; 2]) -> Option<String> {
    let report: Value = serde_json::from_slice(report).ok()?;
    let url = Url::parse(report["csp-report"]["blocked-uri"].as_str()?).ok()?;
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let is_own =
        own_origins.iter().any(|origin| origin.split_once("://").is_some_and(|(_, own)| own == host));
    Some(usual_host(host)).filter(|host| !is_own && is_plain_host(host) && !host.starts_with('*'))
}
