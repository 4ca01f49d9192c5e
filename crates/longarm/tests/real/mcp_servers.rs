//! The official MCP servers, through `mcp_call_tool`.

use std::process::Stdio;

use longarm_testkit::harness::{Stack, code, free_port, text, until};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::rig::{isolated, tool};

fn program(name: &str) -> String {
    tool(&format!("mcp-servers/node_modules/.bin/mcp-server-{name}")).display().to_string()
}

async fn add(stack: &Stack, how: &[&str]) {
    stack.device.home.run(&[&["device", "mcp", "add", "official", "--trusted"], how].concat()).await;
}

fn arguments(tool: &str, arguments: Value) -> Value {
    json!({ "server": "official", "tool": tool, "arguments": arguments, "wait_seconds": 50 })
}

async fn call(stack: &Stack, tool: &str, given: Value) -> Value {
    stack.client.call("mcp_call_tool", arguments(tool, given)).await
}

#[test]
fn the_filesystem_server_writes_reads_and_refuses() {
    isolated(async {
        let stack = Stack::start().await;
        add(&stack, &["--", &program("filesystem"), "project"]).await;
        let listed = stack.client.call("mcp_list_tools", json!({ "server": "official" })).await;
        assert_eq!(listed["servers"][0]["tools"][0]["input_schema"]["required"], json!(["path"]), "{listed}");

        let path = stack.device.folder.join("nöte.txt");
        assert_eq!(
            call(&stack, "write_file", json!({ "path": path, "content": "héllo" })).await["status"],
            "completed"
        );
        assert_eq!(stack.device.lines("nöte.txt"), ["héllo"]);
        let read = call(&stack, "read_text_file", json!({ "path": path })).await;
        assert_eq!([&read["output"], &read["structured_content"]["content"]], ["héllo", "héllo"]);
        let outside =
            call(&stack, "read_text_file", json!({ "path": stack.device.home.path().join("log") })).await;
        assert!(text(&outside["error"]["message"]).contains("Access denied"), "{outside}");
    });
}

async fn try_everything(stack: &Stack) {
    assert_eq!(call(stack, "echo", json!({ "message": "hi" })).await["output"], "Echo: hi");
    let weather = call(stack, "get-structured-content", json!({ "location": "Chicago" })).await;
    assert!(weather["structured_content"]["temperature"].is_number(), "{weather}");
    let pictured = stack.client.call_whole("mcp_call_tool", arguments("get-tiny-image", json!({}))).await;
    assert_eq!(pictured["content"][1]["mimeType"], "image/png", "{pictured}");
    assert!(text(&pictured["content"][1]["data"]).starts_with("iVBORw0KGgo"));
    let links = call(stack, "get-resource-links", json!({ "count": 1 })).await;
    assert!(text(&links["output"]).contains("demo://"), "{links}");
    assert_eq!(code(&call(stack, "get-sum", json!({ "a": "one" })).await), "invalid_argument");
}

#[test]
fn the_everything_server_works_over_stdio() {
    isolated(async {
        let stack = Stack::start().await;
        add(&stack, &["--", &program("everything")]).await;
        try_everything(&stack).await;
        assert!(!text(&call(&stack, "get-env", json!({})).await["output"]).contains("LONGARM_"));
    });
}

async fn serve_http(port: u16) -> Child {
    let mut command = Command::new(program("everything"));
    command.arg("streamableHttp").env("PORT", port.to_string()).stdout(Stdio::null()).kill_on_drop(true);
    let server = command.spawn().unwrap();
    until("it listens", async || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()).await;
    server
}

#[test]
fn the_everything_server_works_over_http_and_after_a_restart() {
    isolated(async {
        let (stack, port) = (Stack::start().await, free_port());
        add(&stack, &["--url", &format!("http://127.0.0.1:{port}/mcp?key=hush")]).await;
        let absent = call(&stack, "echo", json!({ "message": "hi" })).await;

        let message = text(&absent["error"]["message"]);
        assert!(message.contains("Connection refused") && !message.contains("hush"), "{message}");
        let mut server = serve_http(port).await;
        try_everything(&stack).await;
        server.kill().await.unwrap();
        let _server = serve_http(port).await;
        try_everything(&stack).await;
    });
}
