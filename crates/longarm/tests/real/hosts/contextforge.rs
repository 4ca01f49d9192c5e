//! ContextForge as an MCP gateway in front of ours, holding a long-lived token.

use longarm_testkit::harness::{ACCOUNT, Browser, Client, Stack, free_port, json_answer, text, until};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{MESSAGE, Running};
use crate::rig::{isolated, tool};

const ADMIN: &str = "admin@example.com";

#[test]
#[ignore = "slow; needs LONGARM_SLOW_TESTS=1 .ci/install"]
fn lists_our_tools_and_sends() {
    isolated(async {
        let (stack, port) = (Stack::start().await, free_port().to_string());
        let (url, ours) = (format!("http://127.0.0.1:{port}"), stack.gateway.client(ACCOUNT).await);
        let secret = || format!("Aa1!{}", &ours.token[4..]);
        let python = |args: &[&str]| {
            let mut command = Command::new(tool("contextforge/bin/python"));
            command
                .arg("-m")
                .args(args)
                .env("SSRF_ALLOW_LOCALHOST", "true")
                .env("PLATFORM_ADMIN_EMAIL", ADMIN);
            let secrets = [
                "JWT_SECRET_KEY",
                "AUTH_ENCRYPTION_SECRET",
                "PLATFORM_ADMIN_PASSWORD",
                "BASIC_AUTH_PASSWORD",
                "DEFAULT_USER_PASSWORD",
            ];
            command.envs(secrets.map(|name| (name, format!("{}{}", secret(), name.len()))));
            command
        };
        let _forge = Running::start(&mut python(&[
            "uvicorn",
            "mcpgateway.main:app",
            "--host",
            "127.0.0.1",
            "--port",
            &port,
        ]));
        let minted =
            python(&["mcpgateway.utils.create_jwt_token", "--username", ADMIN, "--admin", "--exp", "60"])
                .output()
                .await
                .unwrap();
        let admin = Client::new(
            &url,
            String::from_utf8_lossy(&minted.stdout).lines().last().unwrap_or_else(|| panic!("{minted:?}")),
        );
        let http = Browser::new(&url);
        until("ContextForge is up", async || http.request("GET", "/health").send().await.is_ok()).await;

        let entry = json!({ "name": "longarm", "url": ours.url, "transport": "STREAMABLEHTTP", "auth_type": "bearer", "auth_token": ours.token });
        let (status, added) =
            json_answer(http.request("POST", "/gateways").bearer_auth(&admin.token).json(&entry)).await;
        assert_eq!(status, 200, "{added}");
        let rpc = async |method, params: Value| {
            let (_, mut answer) = json_answer(
                admin.request(method, params).header("accept", "application/json, text/event-stream"),
            )
            .await;
            assert!(answer["result"].is_object(), "{answer}");
            answer["result"].take()
        };
        let names = |listed: &Value| {
            Vec::from_iter(listed["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"])))
        };
        let theirs = names(&rpc("tools/list", json!({})).await);
        for name in names(&ours.rpc("tools/list", json!({})).await["result"]) {
            assert!(
                theirs.contains(&format!("longarm-{}", name.replace('_', "-"))),
                "{name} is not among {theirs:?}"
            );
        }

        let call = async |name: &str, arguments: Value| {
            rpc("tools/call", json!({ "name": name, "arguments": arguments })).await
        };
        let created = call("longarm-agent-create-peer", json!({ "workspace_id": stack.workspace_id })).await;
        let turn = json!({ "workspace_id": stack.workspace_id, "peer_id": created["structuredContent"]["peer_id"], "message": MESSAGE });
        let sent = call("longarm-agent-send-peer", turn).await;
        assert!(
            sent["structuredContent"]["output"].to_string().contains("hello from the agent"),
            "{created} {sent}"
        );
        assert_eq!(stack.device.lines("sent.txt"), ["arrived"]);
    });
}
