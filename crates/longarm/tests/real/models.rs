//! Real Ollama and real llama-server, with SmolLM2 and MiniLM.

#[path = "../e2e/models/suite.rs"]
mod suite;

use std::process::Stdio;

use longarm_testkit::harness::{Stack, until};
use serde_json::json;
use suite::{Suite, assert_error, completes, run, stack_with};
use tokio::process::Command;

use crate::rig;

/// The server ends with the test's namespace.
async fn serve(command: &mut Command, port: u16, ready_path: &str) -> String {
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (url, http) = (format!("http://127.0.0.1:{port}"), reqwest::Client::new());
    let is_ready =
        async || http.get(format!("{url}{ready_path}")).send().await.is_ok_and(|reply| reply.status() == 200);
    until("the model server is ready", is_ready).await;
    url
}

async fn ollama() -> String {
    let mut command = Command::new(rig::tool("model-servers/ollama/bin/ollama"));
    command.arg("serve").env("OLLAMA_MODELS", rig::tool("model-servers/store")).env("OLLAMA_NOPRUNE", "1");
    serve(&mut command, 11434, "/api/version").await
}

/// With one thread, which a busy machine slows the least.
async fn llama_server(port: u16, arguments: &[&str]) -> String {
    let mut command = Command::new(rig::tool("model-servers/llama.cpp/bin/llama-server"));
    command.current_dir(rig::tool("model-servers")).args(arguments);
    serve(command.args(["--port", &port.to_string(), "--ctx-size", "512", "--threads", "1"]), port, "/health")
        .await
}

#[test]
fn ollama_holds_a_conversation() {
    rig::isolated(async {
        let mut suite = Suite::start(&ollama().await, "smollm2").await;
        suite.converse().await;
        suite.reload().await;
        let stack = &suite.stack;
        suite::embeddings(stack, "minilm").await;

        let estimate =
            run(stack, "estimate_load", json!({ "model": "smollm2", "context_length": 1024 })).await;
        assert!(
            (290_000_000..300_000_000).contains(&estimate["total_bytes"].as_u64().unwrap()),
            "{estimate}"
        );
        assert_error(&run(stack, "server_stop", json!({})).await, "unavailable", &["only LM Studio"]);
    });
}

#[test]
fn llama_server_holds_a_conversation() {
    rig::isolated(async {
        let url = llama_server(8080, &["--model", "smollm2-q8.gguf", "--alias", "smollm2"]).await;
        let mut suite = Suite::start(&url, "smollm2").await;
        suite.converse().await;
        let (stack, model) = (&suite.stack, json!({ "model": "smollm2" }));
        let reloading = json!({ "model": "smollm2", "prompt": "word ".repeat(600), "reload": true });
        assert_error(
            &run(stack, "chat", reloading).await,
            "context_overflow",
            &["needs 631 tokens", "--ctx-size"],
        );
        assert_error(&run(stack, "unload_model", model.clone()).await, "model_failed", &["started with"]);
        assert_error(&run(stack, "estimate_load", model.clone()).await, "unavailable", &["cannot estimate"]);
        assert_error(&run(stack, "download_model", model).await, "unavailable", &["no downloads"]);

        let url = llama_server(8081, &["--model", "minilm.gguf", "--embeddings"]).await;
        suite::embeddings(&stack_with(&url).await, "minilm.gguf").await;
    });
}

#[test]
fn servers_on_the_usual_ports_are_found_and_a_router_loads_on_demand() {
    rig::isolated(async {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(
            rig::tool("model-servers/smollm2-q8.gguf"),
            folder.path().join("routed.gguf"),
        )
        .unwrap();
        ollama().await;
        llama_server(8080, &["--models-dir", folder.path().to_str().unwrap()]).await;
        let mut stack = Stack::start().await;
        assert_error(&run(&stack, "list_models", json!({})).await, "unavailable", &["No model server"]);

        stack.take_device_offline().await;
        stack.device.flags.retain(|&flag| flag != "--no-discovery");
        stack.bring_device_online().await;
        assert_eq!(
            stack.client.device(&stack.device.id).await["model_servers"],
            json!(["Ollama at http://127.0.0.1:11434", "llama-server at http://127.0.0.1:8080"])
        );
        let listed = run(&stack, "list_models", json!({})).await;
        let mut names: Vec<_> =
            listed["models"].as_array().unwrap().iter().map(|row| row["model"].as_str().unwrap()).collect();
        names.sort();
        assert_eq!(names, ["minilm:latest", "routed", "smollm2:latest"]);

        let question = json!({ "model": "routed", "prompt": "Hello.", "max_output_tokens": 4 });
        assert_eq!(completes(&stack, "chat", question).await["context"]["size"], 512);
        assert_eq!(completes(&stack, "unload_model", json!({ "model": "routed" })).await["changed"], true);
    });
}
