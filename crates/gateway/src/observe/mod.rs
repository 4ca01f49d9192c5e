//! What an operator sees of calls: logs, metrics and traces. None of them holds arguments or output.

mod call_metrics;
mod traces;

use std::time::{Duration, SystemTime};

use axum::http::HeaderMap;
use call_metrics::CallMetrics;
use longarm_calls::{Ended, Outcome};
use longarm_protocol::AccountId;
use longarm_store::Workers;
use traces::Exporter;
use tracing::Instrument;

use crate::settings::Monitoring;

/// A client may choose its request's id, and must not be able to fill the log with it.
const LONGEST_REQUEST_ID: usize = 64;

pub struct Observer {
    logs_calls: bool,
    pub metrics: Option<CallMetrics>,
    traces: Option<Exporter>,
}

/// A call that has ended, as text.
pub struct Observed<'a> {
    tool: &'static str,
    request_id: &'a str,
    account: AccountId,
    task_id: Option<String>,
    device_id: Option<String>,
    status: Option<String>,
    error: Option<String>,
    ended_at: SystemTime,
    took: Duration,
}

impl Observer {
    pub fn start(settings: &Monitoring, workers: &Workers) -> anyhow::Result<Self> {
        let traces = settings.otlp_url.clone().map(Exporter::new).transpose()?;
        traces.iter().for_each(|traces| workers.spawn("traces", traces, Exporter::keep_sending));
        let metrics = settings.metrics_listen.map(|_| CallMetrics::default());
        Ok(Self { logs_calls: settings.log_calls, metrics, traces })
    }

    /// Sends the spans that still wait.
    pub async fn flush(&self) {
        if let Some(traces) = &self.traces {
            traces.flush().await;
        }
    }

    /// Runs a tool call, with its request's id on whatever it logs, and reports how it ended.
    pub async fn call(
        &self,
        headers: &HeaderMap,
        account: AccountId,
        tool: &'static str,
        run: impl Future<Output = Ended>,
    ) -> Outcome {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let request_id = header("x-request-id");
        let request_id = request_id.get(..LONGEST_REQUEST_ID).unwrap_or(request_id);
        let Ended { outcome, device_id, took } =
            run.instrument(tracing::info_span!("call", request_id, tool)).await;
        if self.logs_calls || self.metrics.is_some() || self.traces.is_some() {
            let call = Observed {
                tool,
                request_id,
                account,
                task_id: outcome.task_id().map(|id| id.to_string()),
                device_id: device_id.map(|id| id.to_string()),
                status: outcome.task_status().map(|status| status.to_string()),
                error: outcome.error().map(|error| error.code.to_string()),
                ended_at: SystemTime::now(),
                took,
            };
            self.report(&call, header("traceparent"));
        }
        outcome
    }

    fn report(&self, call: &Observed, traceparent: &str) {
        if self.logs_calls {
            let Observed { request_id, tool, account, device_id, task_id, status, error, .. } = call;
            let ms = call.took.as_micros() as f64 / 1e3;
            tracing::info!(request_id, tool, account_id = %account, device_id, task_id, status, error, ms, "call");
        }
        if let Some(metrics) = &self.metrics {
            metrics.record(call);
        }
        if let Some(traces) = &self.traces {
            traces.record(call, traceparent);
        }
    }
}
