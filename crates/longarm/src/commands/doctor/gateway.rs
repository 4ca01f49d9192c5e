//! The database, and the gateway as a host meets it.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use longarm_identity::accounts;
use longarm_store::settings;
use reqwest::{Client, RequestBuilder, Response, StatusCode, header::WWW_AUTHENTICATE, redirect::Policy};
use serde_json::Value;
use url::Url;

use super::Report;
use crate::{database, public_url};

/// Returns the public URL of the gateway that last ran on the database.
pub async fn check_database(database: &database::Choice, report: &mut Report) -> Option<Url> {
    let read =
        database.visit(async |db| Ok((accounts::list(db).await?, settings::public_url(db).await?))).await;
    let (accounts, url) = read.inspect_err(|error| report.fail("Database", error)).ok()?;
    report.ok("Database", "answers, and its schema is current");
    if accounts.is_empty() {
        report.fail("Account", "there is none; run `longarm account add NAME`");
    } else if accounts.iter().all(|account| !account.has_password) {
        let name = &accounts[0].name;
        report.note(
            "Account",
            format!("{name} has no password, so cannot sign in; open the link that the gateway printed"),
        );
    }
    url.parse().ok()
}

pub async fn check_address(url: &Url, report: &mut Report) -> anyhow::Result<()> {
    // A host loses its token at a redirect, so none is followed here.
    let http = Client::builder().redirect(Policy::none()).timeout(Duration::from_secs(10));
    let http = if longarm_protocol::is_loopback(url) { http.no_proxy() } else { http }.build()?;
    let origin = url.origin().ascii_serialization();
    if let Err(error) = is_ready(&http, &origin).await {
        report.fail("Gateway", error);
        return Ok(());
    }
    report.ok("Gateway", format!("{origin} is ready"));

    let mcp_url = match discover(&http, &origin).await {
        Ok(mcp_url) => mcp_url,
        Err(error) => {
            report.fail("OAuth", error);
            return Ok(());
        }
    };
    report.ok("OAuth", "/mcp asks for a sign-in, and the documents say where");
    match public_url::obstacle(&mcp_url) {
        Some(obstacle) => report.note("MCP URL", format!("{mcp_url}: {obstacle}. {}", public_url::MEND)),
        None if mcp_url.origin() == url.origin() => report.ok("MCP URL", mcp_url),
        None => report.note(
            "MCP URL",
            format!("hosts must use {mcp_url}; if that is wrong, mend the gateway's --public-url"),
        ),
    }
    Ok(())
}

async fn is_ready(http: &Client, origin: &str) -> anyhow::Result<()> {
    let response = send(http.get(format!("{origin}/readyz")), origin).await?;
    let (status, text) = (response.status(), response.text().await.unwrap_or_default());
    ensure!(
        status != StatusCode::SERVICE_UNAVAILABLE,
        "{origin} is not ready; read the gateway's log for the cause"
    );
    ensure!(
        status.is_success() && text.trim() == "ready",
        "{origin} answers {status}, and not as a Longarm gateway; point the proxy or tunnel at the gateway, \
         with no sign-in page or redirect in front"
    );
    Ok(())
}

/// Follows the steps by which a host learns where to sign in, and returns the MCP URL that the gateway claims.
async fn discover(http: &Client, origin: &str) -> anyhow::Result<Url> {
    let probe = send(http.post(format!("{origin}/mcp")), origin).await?;
    let challenge =
        probe.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    ensure!(
        probe.status() == StatusCode::UNAUTHORIZED && challenge.contains("resource_metadata"),
        "/mcp answers {} with no OAuth challenge; have the proxy pass it on with all its headers",
        probe.status()
    );
    let resource = document(http, origin, "oauth-protected-resource/mcp").await?;
    let server = document(http, origin, "oauth-authorization-server").await?;
    let mcp_url = resource["resource"].as_str().and_then(|url| url.parse().ok());
    let agree = server["issuer"].is_string() && server["issuer"] == resource["authorization_servers"][0];
    mcp_url
        .filter(|_| agree)
        .context("the OAuth documents disagree; give every replica the same --public-url")
}

async fn document(http: &Client, origin: &str, name: &str) -> anyhow::Result<Value> {
    let response = send(http.get(format!("{origin}/.well-known/{name}")), origin).await?;
    let status = response.status();
    response.json().await.ok().filter(|_| status.is_success()).with_context(|| {
        format!("/.well-known/{name} answers {status} with no document; have the proxy pass on all of /.well-known")
    })
}

async fn send(request: RequestBuilder, origin: &str) -> anyhow::Result<Response> {
    request.send().await.map_err(|error| {
        anyhow!(
            "cannot reach {origin}: {}; start the gateway, and check its DNS name, certificate and proxy or tunnel",
            anyhow!(error).root_cause()
        )
    })
}
