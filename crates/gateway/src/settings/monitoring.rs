//! What an operator can set about logs, metrics and traces.

use std::net::SocketAddr;

use clap::builder::BoolishValueParser;
use url::Url;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Monitoring")]
pub struct Monitoring {
    /// Log a line for each tool call, with its request and task ids
    #[arg(long, env = "LONGARM_LOG_CALLS", value_parser = BoolishValueParser::new())]
    pub log_calls: bool,
    /// Serve Prometheus metrics at /metrics on this address, to anyone who can reach it
    #[arg(long, env = "LONGARM_METRICS_LISTEN", value_name = "ADDRESS")]
    pub metrics_listen: Option<SocketAddr>,
    /// Send a span for each tool call to this OTLP/HTTP collector, such as http://localhost:4318
    #[arg(long, env = "LONGARM_OTLP_URL", hide_env_values = true, value_name = "URL", value_parser = collector)]
    pub otlp_url: Option<Url>,
}

/// Parses `--otlp-url`. One without a path gets the standard path.
fn collector(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("give the collector's OTLP/HTTP address, such as http://localhost:4318")?;
    if url.path() == "/" {
        url.set_path("/v1/traces");
    }
    Ok(url)
}
