use std::sync::{Arc, Mutex};

use axum::{Json, Router, routing::post};
use longarm_testkit::harness::{Client, Home, Stack, eventually, free_port, with};
use serde_json::{Value, json};

async fn get(url: String) -> reqwest::Response {
    reqwest::Client::builder().no_proxy().build().unwrap().get(url).send().await.unwrap()
}

pub async fn scrape(address: &str) -> String {
    get(format!("http://{address}/metrics")).await.text().await.unwrap()
}

/// A double for an OpenTelemetry collector: its URL, and the spans that it has been sent.
async fn collector() -> (String, Arc<Mutex<Vec<Value>>>) {
    let spans = Arc::<Mutex<Vec<Value>>>::default();
    let received = spans.clone();
    let receive = async move |Json(export): Json<Value>| {
        let spans = export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
        received.lock().unwrap().extend_from_slice(spans);
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(receive))).into_future());
    (url, spans)
}

#[tokio::test]
async fn a_call_shows_in_the_log_the_metrics_and_a_trace_and_its_text_in_none() {
    let ((otlp, spans), metrics) = (collector().await, format!("127.0.0.1:{}", free_port()));
    let flags = [
        "--log=debug",
        "--log-format=json",
        "--log-calls",
        "--metrics-listen",
        &metrics,
        "--otlp-url",
        &otlp,
    ];
    let stack = Stack::with_flags(&flags).await;
    let arguments = with(&stack.peer().await, json!({ "message": "a private prompt", "wait_seconds": 50 }));
    let request =
        stack.client.request("tools/call", json!({ "name": "agent_send_peer", "arguments": arguments }));
    let trace_id = "0af7651916cd43dd8448eb211c80319c";
    let response =
        request.header("traceparent", format!("00-{trace_id}-b7ad6b7169203331-01")).send().await.unwrap();
    let request_id = response.headers()["x-request-id"].to_str().unwrap().to_owned();
    let task = response.json::<Value>().await.unwrap()["result"]["structuredContent"].take();
    stack.call("agent_send_peer", json!({})).await;

    let log = stack.gateway.process.log();
    let line: Value =
        serde_json::from_str(log.lines().find(|line| line.contains(&request_id)).unwrap()).unwrap();
    assert_eq!((&line["tool"], &line["task_id"]), (&json!("agent_send_peer"), &task["task_id"]), "{line}");

    let scraped = scrape(&metrics).await;
    for sample in [
        r#"longarm_calls_total{tool="agent_send_peer",outcome="ok"} 1"#,
        r#"longarm_calls_total{tool="agent_send_peer",outcome="invalid_argument"} 1"#,
        r#"longarm_call_duration_seconds_count{tool="agent_send_peer"} 2"#,
        r#"longarm_tasks_unfinished{status="queued"} 0"#,
        "longarm_devices_connected 1",
        "longarm_database_up 1",
    ] {
        assert!(scraped.lines().any(|line| line == sample), "{sample} is not in {scraped}");
    }
    assert_eq!(get(format!("{}/metrics", stack.gateway.url)).await.status(), 404);

    let in_trace = async || spans.lock().unwrap().iter().find(|span| span["traceId"] == trace_id).cloned();
    let span = eventually("the span arrives", in_trace).await;
    assert_eq!(span["parentSpanId"], "b7ad6b7169203331");
    let task_id = json!({ "key": "longarm.task_id", "value": { "stringValue": task["task_id"] } });
    assert!(span["attributes"].as_array().unwrap().contains(&task_id), "{span}");

    let everything = format!("{log}{scraped}{span}");
    assert!(!everything.contains("private prompt") && !everything.contains(&stack.client.token));
}

#[tokio::test]
async fn up_sends_its_last_spans_when_it_stops() {
    let ((otlp, spans), home) = (collector().await, Home::default());
    let address = format!("127.0.0.1:{}", free_port());
    let mut up =
        home.spawn(&["up", "--listen", &address, "--no-discovery", "--no-sandbox", "--otlp-url", &otlp]);
    assert!(up.prints("Next:").await);
    let token = home.run(&["token", "create", "--account", "owner"]).await;
    Client::new(&format!("http://{address}"), &token).call("list_devices", json!({})).await;
    assert!(up.terminate().await.success());
    assert_eq!(spans.lock().unwrap().len(), 1);
}
