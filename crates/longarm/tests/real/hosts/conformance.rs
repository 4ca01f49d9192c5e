//! The official conformance suite.

use std::fs;

use longarm_testkit::harness::{ACCOUNT, App, Gateway, free_port, text, until};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Running, node};
use crate::rig::{isolated, tool};

const ERAS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// The server scenarios that apply in each era. docs/hosts.md says why the others do not.
const SCENARIOS: [&[&str]; 2] = [
    &["server-initialize", "ping", "tools-list", "resources-list", "dns-rebinding-protection"],
    &[
        "server-stateless",
        "tools-list",
        "dns-rebinding-protection",
        "http-header-validation",
        "caching",
        "resources-list",
        "sep-2164-resource-not-found",
        "server-sse-multiple-streams",
    ],
];

/// Checks within those that need the suite's own sample tools, or prompts.
const CHECKS_THAT_DO_NOT_APPLY: [&str; 5] = [
    "sep-2549-prompts-list-caching-hints",
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
];

fn suite(args: &[&str]) -> Command {
    let mut command = Command::new(tool("conformance/node_modules/.bin/conformance"));
    command.args(args);
    command
}

#[test]
fn authorization_server() {
    isolated(async {
        let (gateway, port) = (Gateway::start(&[]).await, free_port().to_string());
        let app =
            App::register(&gateway.url, json!({ "redirect_uris": ["http://127.0.0.1/callback"] })).await;
        for era in ERAS {
            let mut command = suite(&["authorization", "--url", &gateway.url, "--spec-version", era]);
            command.args([
                "--client-id",
                &app.client_id,
                "--port",
                &port,
                "--resource",
                &format!("{}/mcp", gateway.url),
            ]);
            let mut running = Running::start(&mut command);
            running.sign_in(&gateway.url).await;
            assert!(running.succeed().await.contains("3 passed, 0 failed"));
        }
    });
}

#[test]
fn server() {
    isolated(async {
        let port = free_port().to_string();
        let url = format!("http://127.0.0.1:{port}");
        let gateway = Gateway::start(&["--public-url", &url]).await;
        let (mut proxy, token) =
            (node("conformance", include_str!("add_bearer.mjs")), gateway.client(ACCOUNT).await.token);
        let proxy =
            Running::start(proxy.envs([("PORT", &port), ("GATEWAY", &gateway.url), ("TOKEN", &token)]));
        until("the proxy listens", async || proxy.output().contains("listening")).await;
        for (era, scenarios) in ERAS.into_iter().zip(SCENARIOS) {
            let mut all = suite(&[
                "server",
                "--url",
                &format!("{url}/mcp"),
                "--suite",
                "all",
                "--spec-version",
                era,
                "-o",
                era,
            ]);
            all.output().await.unwrap();
            for scenario in scenarios {
                let checks = checks_of(era, scenario);
                assert!(checks.iter().any(|check| check["status"] == "SUCCESS"), "{era} {scenario}");
                for check in checks.iter().filter(|check| check["status"] == "FAILURE") {
                    assert!(
                        CHECKS_THAT_DO_NOT_APPLY.contains(&&*text(&check["id"])),
                        "{era} {scenario}: {check}"
                    );
                }
            }
        }
    });
}

fn checks_of(results: &str, scenario: &str) -> Vec<Value> {
    let mut folders = fs::read_dir(results).unwrap().flatten();
    let folder = folders
        .find(|folder| folder.file_name().to_string_lossy().starts_with(&format!("server-{scenario}-2")));
    serde_json::from_slice(&fs::read(folder.expect(scenario).path().join("checks.json")).unwrap()).unwrap()
}
