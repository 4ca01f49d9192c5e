use longarm_testkit::{
    harness::{ACCOUNT, Browser, Stack, code, eventually, is_alive, text, until},
    mcp_server::{add, answer, offer},
};
use serde_json::{Value, json};

async fn with_server(flags: &[&str]) -> Stack {
    let stack = Stack::start().await;
    offer(&stack.device, ["greet", "crash", "hang"].map(String::from));
    answer(&stack.device, json!({ "content": [{ "type": "text", "text": "hello" }] }));
    add(&stack.device, flags).await;
    stack
}

async fn call(stack: &Stack, tool: &str) -> Value {
    stack.client.call("mcp_call_tool", json!({ "server": "local", "tool": tool, "wait_seconds": 50 })).await
}

#[tokio::test]
async fn a_person_approves_each_call_unless_that_tool_is_always_allowed() {
    let stack = with_server(&[]).await;
    assert_eq!(code(&call(&stack, "missing").await), "not_found");
    assert_eq!(code(&stack.client.decide(&call(&stack, "greet").await, "deny").await), "not_allowed");
    assert!(stack.device.lines("calls").is_empty());
    assert_eq!(stack.client.decide(&call(&stack, "greet").await, "allow_always").await["output"], "hello");
    assert_eq!(call(&stack, "greet").await["output"], "hello");
    assert_eq!(stack.device.lines("calls"), ["hi", "hi"]);
    let asking = call(&stack, "crash").await;
    let page =
        Browser::signed_in(&stack.gateway.url, ACCOUNT).await.get(&text(&asking["approval"]["url"])).await;
    page.assert_shows(200, "on this computer: the tool");
}

#[tokio::test]
async fn a_broken_server_hides_no_other_and_a_long_list_is_paged() {
    let stack = with_server(&[]).await;
    let names: Vec<_> = (0..300).map(|number| format!("tool{number}")).collect();
    offer(&stack.device, names.clone());
    stack.device.home.run(&["device", "mcp", "add", "broken", "--", "sh", "-c", "echo no licence >&2"]).await;
    let (mut listed, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let page = stack.client.call("mcp_list_tools", json!({ "cursor": cursor })).await;
        assert!(text(&page["servers"][0]["error"]).contains("no licence"), "{page}");
        listed.extend(page["servers"][1]["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"])));
        if page["more"] == false {
            break;
        }
        cursor = page["cursor"].clone();
    }
    assert_eq!(listed, names);
    let one = stack.client.call("mcp_list_tools", json!({ "server": "local" })).await;
    assert_eq!(one["servers"][0]["tools"][0]["input_schema"], json!({ "type": "object" }));
    assert_eq!(code(&stack.client.call("mcp_list_tools", json!({ "server": "other" })).await), "not_found");
}

#[tokio::test]
async fn a_crash_fails_one_call_and_a_tools_error_fails_its_task() {
    let stack = with_server(&["--trusted"]).await;
    let crashed = call(&stack, "crash").await;
    assert!(text(&crashed["error"]["message"]).contains("out of luck"), "{crashed}");
    assert_eq!(call(&stack, "greet").await["output"], "hello");

    let refusal = json!({ "isError": true, "content": [{ "type": "text", "text": "no such row" }] });
    answer(&stack.device, refusal);
    let refused = call(&stack, "greet").await;
    assert_eq!([&refused["status"], &refused["output"]], ["failed", "no such row"]);

    let large = json!({ "rows": vec!["a row"; 20_000] });
    answer(&stack.device, json!({ "content": [], "structuredContent": large }));
    let output = text(&stack.client.finish(&call(&stack, "greet").await).await["output"]);
    assert!(serde_json::from_str::<Value>(&output).unwrap() == large);
}

#[tokio::test]
async fn removing_a_server_ends_its_calls_and_its_process() {
    let stack = with_server(&["--trusted"]).await;
    let task = stack
        .client
        .call("mcp_call_tool", json!({ "server": "local", "tool": "hang", "wait_seconds": 0 }))
        .await;
    eventually("the call arrives", async || stack.device.lines("calls").pop()).await;
    let server = stack.device.lines("pid")[0].parse().unwrap();
    stack.device.home.run(&["device", "mcp", "remove", "local"]).await;
    assert_eq!(code(&stack.client.finish(&task).await), "not_allowed");
    until("the server is gone", async || !is_alive(server)).await;
}
