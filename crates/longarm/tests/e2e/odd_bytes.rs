//! Whatever a child or a server sends, its call ends.

use std::sync::Arc;

use axum::{Json, Router, http::StatusCode, response::IntoResponse, routing::post};
use longarm_testkit::{
    harness::{Stack, code, text, until},
    mcp_server,
    model_servers::{CHAT, ModelServer, NOT_UNICODE, Step},
};
use serde_json::{Value, json};

/// Results that hold text, and that text.
const READABLE: [(&[u8], &str); 3] = [
    (b"{\"content\":[{\"type\":\"text\",\"text\":\"caf\xe9 \xf0\x9f\"}]}", "caf� �"),
    (br#"{"content":[{"type":"text","text":"\ud800 \uDC00\ud83d\ud83d\ude00"}]}"#, "� ��😀"),
    (br#"{"content":[{"type":"text","text":"\\ud800"}],"_meta":{"\ud800":1}}"#, r"\ud800"),
];

const UNREADABLE: [&[u8]; 4] =
    [br#"{"content":[{"type":"#, br#"{"content":[],"n":NaN}"#, b"{\"text\":\"a\x01\nb\"}", br#"{"n":1e999}"#];

async fn call(stack: &Stack, tool: &str, wait_seconds: u32) -> Value {
    let arguments = json!({ "server": "local", "tool": tool, "wait_seconds": wait_seconds });
    stack.client.call("mcp_call_tool", arguments).await
}

#[track_caller]
fn assert_unreadable(ended: &Value) {
    assert!(ended["status"] == "failed" && code(ended) == "unavailable", "{ended}");
    assert!(text(&ended["error"]["message"]).contains("could not be read"), "{ended}");
}

async fn assert_each_call_ends(stack: &Stack) {
    for (result, expected) in READABLE {
        stack.device.write("result.json", result);
        let ended = call(stack, "greet", 50).await;
        assert_eq!([&ended["status"], &ended["output"]], ["completed", expected], "{ended}");
    }
    for result in UNREADABLE {
        stack.device.write("result.json", result);
        assert_unreadable(&call(stack, "greet", 50).await);
    }
    mcp_server::answer(&stack.device, json!({ "content": [{ "type": "text", "text": "well" }] }));
    assert_eq!(call(stack, "greet", 50).await["output"], "well");
}

#[tokio::test]
async fn an_mcp_server_on_stdio() {
    let stack = Stack::start().await;
    mcp_server::offer(&stack.device, ["greet", "hang"].map(String::from));
    mcp_server::add(&stack.device, &["--trusted"]).await;
    let bystander = call(&stack, "hang", 0).await;
    until("the call arrives", async || !stack.device.lines("calls").is_empty()).await;
    assert_each_call_ends(&stack).await;

    let noise = "{}}\nplain words\n{'a': 1}\n{\"level\":\"info\",\"id\":1}\n{\"a\":{}";
    let result = r#"{"content":[{"type":"text","text":"heard"}]}"#;
    stack.device.write("result.json", format!("{result}}}\n{noise}"));
    assert_eq!(call(&stack, "greet", 50).await["output"], "heard");
    assert_eq!(stack.client.status(&bystander).await["status"], "running");

    // This answer breaks off before its id.
    stack.device.write("result.json", format!("{result}}}\n{{\"result\":{{broken"));
    call(&stack, "greet", 50).await;
    assert_eq!(code(&stack.client.finish(&bystander).await), "unavailable");
}

/// A server whose tool answers with the file `result.json`, between `before` and `after`. An object is wrapped
/// as a result.
async fn over_http(content_type: &'static str, before: &'static str, after: &'static str) -> Stack {
    let stack = Stack::start().await;
    let file = Arc::new(stack.device.folder.join("result.json"));
    let answer = async move |Json(request): Json<Value>| {
        let result = match request["method"].as_str() {
            Some("initialize") => {
                br#"{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}"#.to_vec()
            }
            Some("tools/list") => br#"{"tools":[{"name":"greet","description":"\ud800","inputSchema":{}}]}"#.to_vec(),
            Some("tools/call") => std::fs::read(&*file).unwrap(),
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        let id = format!(r#","id":{}}}"#, request["id"]);
        let (start, end) =
            if result.starts_with(b"{") { (r#"{"jsonrpc":"2.0","result":"#, &*id) } else { ("", "") };
        let body = [before.as_bytes(), start.as_bytes(), &result, end.as_bytes(), after.as_bytes()].concat();
        ([("content-type", content_type)], body).into_response()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(answer))).into_future());
    stack.device.home.run(&["device", "mcp", "add", "local", "--trusted", "--url", &url]).await;
    stack
}

#[tokio::test]
async fn an_mcp_server_that_answers_with_json() {
    assert_each_call_ends(&over_http("application/json", "", "").await).await;
}

#[tokio::test]
async fn an_mcp_server_that_answers_with_events() {
    let stack = over_http("text/event-stream", "id: 1\ndata:\n\nid: 2\ndata: ", "\n\n").await;
    assert_each_call_ends(&stack).await;
    for no_message in ["plain words".to_owned(), "x".repeat(17 << 20)] {
        stack.device.write("result.json", no_message);
        assert_unreadable(&call(&stack, "greet", 50).await);
    }
}

#[tokio::test]
async fn an_agent() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let chunk = r#"{"method":"session/update","params":{"sessionId":"SESSION","update":{"sessionUpdate":"agent_message_chunk","content":{"text":"aBAD_BYTEb\ud800c"}}}}"#;
    let noise = [
        "Loaded BAD_BYTE credentials.",
        "42",
        "{'a': 1}",
        r#"{"level":"info","error":"none"}"#,
        r#"sent {"jsonrpc":"#,
    ];
    let script: String = noise.iter().chain([&chunk]).map(|line| format!("[[raw {line}]]")).collect();
    let turn = stack.send(&peer, &format!("{script}[[raw \u{1b}]0;title\u{7}{chunk}]]")).await;
    assert_eq!([&turn["status"], &turn["output"]], ["completed", "a�b�ca�b�c"], "{turn}");

    let refusal = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#;
    let turn = stack.send(&peer, &format!("[[raw {refusal}]][[wait never]]")).await;
    assert!(text(&turn["error"]["message"]).contains("Parse error"), "{turn}");
}

#[tokio::test]
async fn a_model_server() {
    for double in [ModelServer::lm_studio(), ModelServer::ollama()] {
        let stack = Stack::start().await;
        stack.device.home.run(&["device", "model-server", "add", &double.url()]).await;
        double.engine().steps.push_back(Step::Stream(vec!["é".into(), NOT_UNICODE.into(), "✓".into()]));
        let task = stack.client.call("chat", json!({ "model": CHAT, "prompt": "Hello" })).await;
        let ended = stack.client.finish(&task).await;
        assert_eq!([&ended["status"], &ended["output"]], ["completed", "é��✓"], "{ended}");
    }
}
