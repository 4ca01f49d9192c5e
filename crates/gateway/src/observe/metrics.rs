//! Prometheus metrics, on a listener of their own so that the public one never shows them.

use std::time::Duration;

use axum::{Router, extract::State, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use longarm_protocol::Status;
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::Histogram,
    },
    registry::Registry,
};
use tokio::net::TcpListener;

use super::Ended;
use crate::Gateway;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// From a cached answer to the longest wait.
const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0];
/// Shorter than a scrape's usual time-out, so that a stuck database shows as such.
const DATABASE_PATIENCE: Duration = Duration::from_secs(4);

pub struct Calls {
    count: Family<[(&'static str, String); 2], Counter>,
    seconds: Family<[(&'static str, &'static str); 1], Histogram>,
}

impl Default for Calls {
    fn default() -> Self {
        Self { count: Family::default(), seconds: Family::new_with_constructor(|| Histogram::new(BUCKETS)) }
    }
}

impl Calls {
    pub fn record(&self, call: &Ended) {
        let outcome = call.error.unwrap_or("ok");
        self.count.get_or_create(&[("tool", call.tool.into()), ("outcome", outcome.into())]).inc();
        self.seconds.get_or_create(&[("tool", call.tool)]).observe(call.took.as_secs_f64());
    }
}

pub async fn serve(gateway: Gateway, listener: TcpListener) -> std::io::Result<()> {
    axum::serve(listener, Router::new().route("/metrics", get(scrape)).with_state(gateway)).await
}

async fn scrape(State(gateway): State<Gateway>) -> impl IntoResponse {
    let unfinished = tokio::time::timeout(DATABASE_PATIENCE, unfinished_tasks(&gateway)).await;
    let unfinished = unfinished.ok().and_then(Result::ok);

    let mut registry = Registry::with_prefix("longarm");
    let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
    gauge("start_time_seconds", "When this gateway started", gateway.started_at.timestamp());
    gauge("devices_connected", "Devices linked to this gateway", gateway.links.all().len() as i64);
    gauge("database_up", "Whether the database answered this scrape", unfinished.is_some().into());
    gauge("database_connections", "Open connections to the database", gateway.db.size().into());
    if let Some(unfinished) = unfinished {
        registry.register(
            "tasks_unfinished",
            "Unfinished tasks in the database, of all replicas",
            unfinished,
        );
    }
    if let Some(calls) = &gateway.observer.metrics {
        registry.register("calls", "Tool calls, by ok or their error code", calls.count.clone());
        registry.register(
            "call_duration_seconds",
            "Time to answer a tool call, with its wait",
            calls.seconds.clone(),
        );
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a string cannot fail");
    ([(CONTENT_TYPE, OPEN_METRICS)], text)
}

async fn unfinished_tasks(gateway: &Gateway) -> sqlx::Result<Family<[(&'static str, String); 1], Gauge>> {
    let counts: (i64, i64, i64) = sqlx::query_as(
        "SELECT count(*) FILTER (WHERE status = 'queued'),
                count(*) FILTER (WHERE status = 'running' AND approval IS NULL),
                count(*) FILTER (WHERE status = 'running' AND approval IS NOT NULL)
         FROM tasks WHERE status IN ('queued', 'running')",
    )
    .fetch_one(&gateway.db)
    .await?;
    let tasks = Family::<_, Gauge>::default();
    for (status, count) in
        [(Status::Queued, counts.0), (Status::Running, counts.1), (Status::NeedsApproval, counts.2)]
    {
        tasks.get_or_create(&[("status", status.to_string())]).set(count);
    }
    Ok(tasks)
}
