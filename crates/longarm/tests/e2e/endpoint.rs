use longarm_testkit::harness::{ACCOUNT, Client, Gateway, Stack, code, eventually, text, with};
use serde_json::{Value, json};

const BOTH: &str = "application/json, text/event-stream";

/// A request of the 2026-07-28 revision, from a client that declares the tasks extension.
pub async fn modern(client: &Client, method: &str, params: Value) -> Value {
    let meta = json!({ "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        "io.modelcontextprotocol/clientCapabilities": { "extensions": { "io.modelcontextprotocol/tasks": {} } },
    } });
    let mut request = client
        .request(method, with(&params, meta))
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", method);
    if let Some(name) = params["name"].as_str().or(params["taskId"].as_str()) {
        request = request.header("mcp-name", name);
    }
    request.send().await.unwrap().json().await.unwrap()
}

#[tokio::test]
async fn both_protocol_eras_are_served_and_foreign_hosts_and_origins_are_not() {
    let gateway = Gateway::start(&["--public-url", "https://longarm.example"]).await;
    let client = gateway.client(ACCOUNT).await;
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    assert_eq!(client.rpc("initialize", hello).await["result"]["protocolVersion"], "2025-06-18");
    assert!(
        modern(&client, "server/discover", json!({})).await["result"]["supportedVersions"]
            .to_string()
            .contains("2026-07-28")
    );
    let listed = modern(&client, "tools/list", json!({})).await["result"].take();
    assert_eq!((&listed["resultType"], &listed["cacheScope"]), (&json!("complete"), &json!("private")));
    assert_eq!(listed["tools"], client.rpc("tools/list", json!({})).await["result"]["tools"]);

    for (header, value, status) in [
        ("host", "longarm.example", 200),
        ("host", "other.example", 403),
        ("origin", "https://longarm.example", 200),
        ("origin", "https://other.example", 403),
        ("origin", "https://longarm.example:8443", 403),
    ] {
        assert_eq!(
            client.request("ping", json!({})).header(header, value).send().await.unwrap().status(),
            status,
            "{value}"
        );
    }
    assert_eq!(client.rpc("tools/call", json!({ "name": "nothing" })).await["error"]["code"], -32602);
}

#[tokio::test]
async fn the_tool_list_stays_within_what_every_host_accepts() {
    let gateway = Gateway::start(&[]).await;
    let list = async |client: Client| {
        client.rpc("tools/list", json!({})).await["result"]["tools"].as_array().unwrap().clone()
    };
    let default = list(gateway.client(ACCOUNT).await).await;
    let size = json!(default).to_string().len();
    assert!(default.len() <= 42 && size <= 42_000, "{} tools, {size} bytes", default.len());
    assert!(default.iter().all(|tool| tool["name"] != "task_approve"));

    for tool in
        list(gateway.client_with(ACCOUNT, "agents,read,write,shell,mcp,models,model-admin,approve").await)
            .await
    {
        let (name, description, schema) =
            (text(&tool["name"]), text(&tool["description"]), &tool["inputSchema"]);
        assert!(name.len() <= 30 && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'));
        assert!(
            !description.is_empty() && description.len() < 2000 && schema.to_string().len() < 4000,
            "{name}"
        );
        assert!(["&&", "||", "$("].iter().all(|banned| !tool.to_string().contains(banned)), "{name}");
        assert!(
            tool["title"].is_string()
                && tool["securitySchemes"].is_array()
                && tool["securitySchemes"] == tool["_meta"]["securitySchemes"]
        );
        assert!(
            ["readOnly", "destructive", "idempotent", "openWorld"]
                .iter()
                .all(|hint| tool["annotations"][format!("{hint}Hint")].is_boolean())
        );
        assert_eq!(schema["type"], "object");
        let is_file = |key: &str| {
            tool["_meta"]["openai/fileParams"].as_array().is_some_and(|files| files.contains(&json!(key)))
        };
        for (key, property) in schema["properties"].as_object().unwrap() {
            assert!(property["type"].is_string(), "{name}");
            let is_plain = |word: &String| ["type", "enum", "items", "description"].contains(&word.as_str());
            assert!(is_file(key) || property.as_object().unwrap().keys().all(is_plain), "{name}");
        }
    }
}

#[tokio::test]
async fn sloppy_arguments_are_forgiven_and_wrong_ones_are_named() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let sloppy = json!({
        "peer_id": format!(" {} ", text(&peer["peer_id"]).to_uppercase()), "message": 42, "wait_seconds": "500", "device_id": "null",
        "device_name": "", "ai_session_id": null, "workflow_id": "null", "files": "", "images": "[]",
    });
    assert_eq!(stack.call("agent_send_peer", sloppy).await["output"], "42");

    for (wrong, named) in [
        (json!({ "message": "hi", "device": "Laptop" }), "device_name"),
        (json!({}), "message is required"),
        (json!({ "message": ["hi"] }), "message must be a string"),
        (json!({ "message": "hi", "peer_id": "my-peer" }), "peer_id must be an id"),
        (json!({ "message": "hi", "wait_seconds": "soon" }), "wait_seconds must be a number"),
        (json!({ "message": "hi", "wait_seconds": -1 }), "wait_seconds must be 0 or more"),
    ] {
        let refused = stack.client.call("agent_send_peer", with(&peer, wrong)).await;
        assert!(
            code(&refused) == "invalid_argument" && text(&refused["error"]["message"]).contains(named),
            "{refused}"
        );
    }
}

#[tokio::test]
async fn a_token_reaches_only_the_tools_and_tasks_of_its_scopes() {
    let stack = Stack::start().await;
    let peer = stack.peer().await;
    let task = stack.submit(&peer, "[[wait never]]").await;
    let (reader, agents) = (
        stack.gateway.client_with(ACCOUNT, "read").await,
        stack.gateway.client_with(ACCOUNT, "agents").await,
    );
    assert!(!reader.rpc("tools/list", json!({})).await.to_string().contains(r#""name":"agent_send_peer""#));
    assert_eq!(
        code(&reader.call("agent_send_peer", with(&peer, json!({ "message": "[[wait never]]" }))).await),
        "not_allowed"
    );
    for tool in ["task_status", "task_cancel"] {
        assert_eq!(code(&reader.call(tool, json!({ "task_id": task["task_id"] })).await), "not_allowed");
    }
    assert_eq!(reader.call("task_status", json!({})).await["tasks"], json!([]));
    assert_eq!(agents.call("task_status", json!({})).await["tasks"][0]["task_id"], task["task_id"]);
    assert_eq!(
        code(&agents.call("agent_send_peer", with(&peer, json!({ "message": "hi", "files": ["a"] }))).await),
        "not_allowed"
    );
}

#[tokio::test]
async fn progress_flows_during_a_wait_and_hanging_up_ends_only_the_wait() {
    let stack = Stack::start().await;
    let arguments =
        with(&stack.peer().await, json!({ "message": "[[wait go]][[say done]]", "retry_token": "t" }));
    let params =
        json!({ "name": "agent_send_peer", "arguments": arguments, "_meta": { "progressToken": 7 } });
    let mut response =
        stack.client.request("tools/call", params).header("accept", BOTH).send().await.unwrap();
    let mut events = String::new();
    while !events.contains("notifications/progress") {
        events += &String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap());
    }
    drop(response);
    stack.device.write("go", "");
    assert_eq!(stack.client.call("agent_send_peer", arguments).await["output"], "done");
}

#[tokio::test]
async fn a_long_silent_wait_is_kept_alive() {
    let stack = Stack::start().await;
    let arguments =
        with(&stack.peer().await, json!({ "message": "[[wait go]][[say done]]", "wait_seconds": 50 }));
    let request =
        stack.client.request("tools/call", json!({ "name": "agent_send_peer", "arguments": arguments }));
    let response = request.header("accept", BOTH).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    stack.device.write("go", "");
    let events = response.text().await.unwrap();
    let answer: Value =
        serde_json::from_str(events.strip_prefix(":\n\n").unwrap().split_once("data: ").unwrap().1).unwrap();
    assert_eq!(answer["result"]["structuredContent"]["output"], "done");
}

#[tokio::test]
async fn the_tasks_extension_is_a_view_of_the_same_ledger() {
    let stack = Stack::start().await;
    let (client, peer) = (&stack.client, stack.peer().await);
    let start = async |message: &str| {
        let params = json!({ "name": "agent_send_peer", "arguments": with(&peer, json!({ "message": message, "wait_seconds": 0 })) });
        let handle = modern(client, "tools/call", params).await["result"].take();
        assert_eq!(
            (&handle["resultType"], &handle["status"]),
            (&json!("task"), &json!("working")),
            "{handle}"
        );
        json!({ "taskId": handle["taskId"] })
    };
    let ended = async |id: &Value| {
        eventually("it ends", async || {
            Some(modern(client, "tasks/get", id.clone()).await["result"].take())
                .filter(|task| task["status"] != "working")
        })
        .await
    };
    let (first, second) = (start("[[wait go]][[say done]]").await, start("[[wait never]]").await);
    assert_eq!(modern(client, "tasks/cancel", second.clone()).await["result"]["resultType"], "complete");
    assert_eq!(ended(&second).await["status"], "cancelled");
    stack.device.write("go", "");
    let result = ended(&first).await["result"]["structuredContent"].take();
    assert_eq!((&result["output"], &result["task_id"]), (&json!("done"), &first["taskId"]));
    assert_eq!(
        modern(client, "tasks/get", json!({ "taskId": stack.workspace_id })).await["error"]["code"],
        -32602
    );
}
