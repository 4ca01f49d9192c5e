//! What an operator sees of calls: logs, metrics and traces. None of them holds arguments or output.

mod metrics;
mod traces;

use std::{
    net::SocketAddr,
    time::{Duration, Instant, SystemTime},
};

use axum::http::request::Parts;
use clap::builder::BoolishValueParser;
use longarm_protocol::{AccountId, Fields};
pub use metrics::serve as serve_metrics;
use serde_json::Value;
use tracing::Instrument;
use url::Url;

use crate::Gateway;

/// A client may choose its request's id, and must not be able to fill the log with it.
const LONGEST_REQUEST_ID: usize = 64;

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
    #[arg(long, env = "LONGARM_OTLP_URL", hide_env_values = true, value_name = "URL", value_parser = traces::endpoint)]
    pub otlp_url: Option<Url>,
}

pub(crate) struct Observer {
    metrics: Option<metrics::Calls>,
    traces: Option<traces::Exporter>,
}

impl Observer {
    pub fn start(settings: &Monitoring) -> anyhow::Result<Self> {
        Ok(Self {
            metrics: settings.metrics_listen.map(|_| metrics::Calls::default()),
            traces: settings.otlp_url.clone().map(traces::Exporter::start).transpose()?,
        })
    }
}

/// Sends the spans that still wait. For a gateway that has stopped serving.
pub async fn flush(gateway: &Gateway) {
    if let Some(traces) = &gateway.observer.traces {
        traces.flush().await;
    }
}

/// A call that has ended.
struct Ended<'a> {
    tool: &'static str,
    request_id: &'a str,
    account: AccountId,
    task_id: Option<&'a str>,
    device_id: Option<&'a str>,
    status: Option<&'a str>,
    error: Option<&'a str>,
    ended_at: SystemTime,
    took: Duration,
}

/// Runs a tool call, with its request's id on whatever it logs, and reports how it ended.
pub async fn call(
    gateway: &Gateway,
    request: &Parts,
    account: AccountId,
    tool: &'static str,
    run: impl Future<Output = Fields>,
) -> Fields {
    let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let request_id = header("x-request-id");
    let request_id = request_id.get(..LONGEST_REQUEST_ID).unwrap_or(request_id);
    let started = Instant::now();
    let result = run.instrument(tracing::info_span!("call", request_id, tool)).await;

    let text = |name| result.get(name).and_then(Value::as_str);
    let call = Ended {
        tool,
        request_id,
        account,
        task_id: text("task_id"),
        device_id: text("device_id"),
        status: text("status"),
        error: result.get("error").and_then(|error| error["code"].as_str()),
        ended_at: SystemTime::now(),
        took: started.elapsed(),
    };
    if gateway.settings.monitoring.log_calls {
        let Ended { task_id, device_id, status, error, .. } = call;
        let ms = call.took.as_micros() as f64 / 1e3;
        tracing::info!(request_id, tool, account_id = %account, device_id, task_id, status, error, ms, "call");
    }
    if let Some(metrics) = &gateway.observer.metrics {
        metrics.record(&call);
    }
    if let Some(traces) = &gateway.observer.traces {
        traces.record(&call, header("traceparent"));
    }
    result
}
