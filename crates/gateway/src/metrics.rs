//! Prometheus metrics, on a listener of their own so that the public one never shows them.

use std::time::Duration;

use axum::{Router, extract::State, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use longarm_protocol::{Result, Status};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use tokio::net::TcpListener;

use crate::state::Gateway;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Shorter than a scrape's usual time-out, so that a stuck database shows as such.
const DATABASE_PATIENCE: Duration = Duration::from_secs(4);

pub async fn serve(gateway: Gateway, listener: TcpListener) -> std::io::Result<()> {
    axum::serve(listener, Router::new().route("/metrics", get(scrape)).with_state(gateway)).await
}

async fn scrape(State(gateway): State<Gateway>) -> impl IntoResponse {
    let unfinished = tokio::time::timeout(DATABASE_PATIENCE, unfinished_tasks(&gateway)).await;
    let unfinished = unfinished.ok().and_then(Result::ok);

    let mut registry = Registry::with_prefix("longarm");
    let mut gauge = |name, help, value: i64| registry.register(name, help, ConstGauge::new(value));
    gauge("start_time_seconds", "When this gateway started", gateway.started_at.timestamp());
    gauge("devices_connected", "Devices linked to this gateway", gateway.ledger.links.count() as i64);
    gauge("database_up", "Whether the database answered this scrape", unfinished.is_some().into());
    gauge("database_connections", "Open connections to the database", gateway.db.size().into());
    if let Some(unfinished) = unfinished {
        registry.register(
            "tasks_unfinished",
            "Unfinished tasks in the database, of all replicas",
            unfinished,
        );
    }
    let drops = &gateway.ledger.drops;
    registry.register("links_ended", "Device links that ended", counters("reason", drops.links.counts()));
    registry.register(
        "frames_dropped",
        "Frames that were passed over",
        counters("reason", drops.frames.counts()),
    );
    registry.register(
        "worker_deaths",
        "Background workers that died",
        counters("worker", gateway.workers.deaths()),
    );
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

fn counters(
    label: &'static str,
    counts: Vec<(impl Into<String>, u64)>,
) -> Family<[(&'static str, String); 1], Counter> {
    let family = Family::<_, Counter>::default();
    for (name, count) in counts {
        family.get_or_create(&[(label, name.into())]).inc_by(count);
    }
    family
}

async fn unfinished_tasks(gateway: &Gateway) -> Result<Family<[(&'static str, String); 1], Gauge>> {
    let load = gateway.ledger.tasks.load().await?;
    let tasks = Family::<_, Gauge>::default();
    for (status, count) in [
        (Status::Queued, load.queued),
        (Status::Running, load.running),
        (Status::NeedsApproval, load.needs_approval),
        (Status::NeedsInput, load.needs_input),
    ] {
        tasks.get_or_create(&[("status", status.to_string())]).set(count);
    }
    Ok(tasks)
}
