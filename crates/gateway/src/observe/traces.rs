//! One OpenTelemetry span for each tool call, sent as OTLP/HTTP JSON.
//!
//! That is little enough to write down here, and the SDK would bring protobuf and a second tracing runtime.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::anyhow;
use parking_lot::Mutex;
use serde_json::{Value, json};
use url::Url;

use super::Observed;

const INTERVAL: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(3);
/// Past this, spans are dropped: a slow collector must cost neither time nor memory.
const MAX_WAITING: usize = 4096;
const KIND_SERVER: u8 = 2;
const STATUS_UNSET: u8 = 0;
const STATUS_ERROR: u8 = 2;

#[derive(Clone)]
pub struct Exporter {
    http: reqwest::Client,
    endpoint: Url,
    waiting: Arc<Mutex<Batch>>,
}

#[derive(Default)]
struct Batch {
    spans: Vec<Value>,
    dropped: usize,
}

impl Exporter {
    pub fn new(endpoint: Url) -> anyhow::Result<Self> {
        Ok(Self {
            http: reqwest::Client::builder().timeout(PATIENCE).build()?,
            endpoint,
            waiting: Arc::default(),
        })
    }

    /// Joins the caller's trace if `traceparent` names one.
    pub fn record(&self, call: &Observed, traceparent: &str) {
        let (trace_id, parent_id) = parent(traceparent).unwrap_or_else(|| (rand::random(), 0));
        let account = call.account.to_string();
        let attributes = [
            ("mcp.method.name", Some("tools/call")),
            ("gen_ai.tool.name", Some(call.tool)),
            ("error.type", call.error.as_deref()),
            ("longarm.request_id", Some(call.request_id)),
            ("longarm.account_id", Some(account.as_str())),
            ("longarm.device_id", call.device_id.as_deref()),
            ("longarm.task_id", call.task_id.as_deref()),
            ("longarm.task_status", call.status.as_deref()),
        ];
        let attributes: Vec<_> =
            attributes.into_iter().filter_map(|(key, value)| Some(attribute(key, value?))).collect();
        let span = json!({
            "traceId": format!("{trace_id:032x}"),
            "spanId": format!("{:016x}", rand::random::<u64>()),
            "parentSpanId": if parent_id == 0 { String::new() } else { format!("{parent_id:016x}") },
            "name": format!("tools/call {}", call.tool),
            "kind": KIND_SERVER,
            "startTimeUnixNano": nanoseconds(call.ended_at - call.took),
            "endTimeUnixNano": nanoseconds(call.ended_at),
            "attributes": attributes,
            "status": { "code": if call.error.is_some() { STATUS_ERROR } else { STATUS_UNSET } },
        });
        let mut waiting = self.waiting.lock();
        if waiting.spans.len() < MAX_WAITING { waiting.spans.push(span) } else { waiting.dropped += 1 }
    }

    pub async fn keep_sending(self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            if !self.flush().await {
                // This also keeps a collector that is down from filling the log.
                tokio::time::sleep(INTERVAL * 30).await;
            }
        }
    }

    /// Whether all that waited was taken.
    pub async fn flush(&self) -> bool {
        let Batch { spans, dropped } = std::mem::take(&mut *self.waiting.lock());
        if dropped > 0 {
            tracing::warn!(dropped, "spans came faster than the collector took them");
        }
        if spans.is_empty() {
            return true;
        }
        let (lost, version) = (spans.len(), env!("CARGO_PKG_VERSION"));
        let body = json!({ "resourceSpans": [{
            "resource": { "attributes": [attribute("service.name", "longarm"), attribute("service.version", version)] },
            "scopeSpans": [{ "scope": { "name": "longarm" }, "spans": spans }],
        }] });
        let sent = self.http.post(self.endpoint.clone()).json(&body).send().await;
        let Err(error) = sent.and_then(reqwest::Response::error_for_status) else { return true };
        tracing::warn!(lost, "cannot send spans: {:#}; check --otlp-url", anyhow!(error.without_url()));
        false
    }
}

/// The trace and span ids of a W3C `traceparent` header.
fn parent(header: &str) -> Option<(u128, u64)> {
    let mut parts = header.split('-').skip(1);
    let trace_id = u128::from_str_radix(parts.next()?, 16).ok().filter(|&id| id != 0)?;
    Some((trace_id, u64::from_str_radix(parts.next()?, 16).ok()?))
}

fn attribute(key: &str, value: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": value } })
}

fn nanoseconds(time: SystemTime) -> String {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string()
}
