//! A reply as each API's stream of events.

use serde_json::{Value, json};

use super::script::Reply;

pub const INPUT: u32 = 1234;
const OUTPUT: u32 = 56;

fn id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

pub fn chat(reply: &Reply) -> Vec<Value> {
    let completion = id("chat");
    let chunk = |delta: Value, finish: Option<&str>| {
        json!({
            "id": completion, "object": "chat.completion.chunk", "created": 0, "model": "mock",
            "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }],
        })
    };
    let texts = reply.chunks.iter().map(|text| chunk(json!({ "role": "assistant", "content": text }), None));
    let call = reply.call.as_ref().map(|call| {
        let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
        let call = json!({ "index": 0, "id": id("call"), "type": "function", "function": function });
        chunk(json!({ "tool_calls": [call] }), None)
    });
    let mut end = chunk(json!({}), Some(if call.is_some() { "tool_calls" } else { "stop" }));
    end["usage"] =
        json!({ "prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT });
    texts.chain(call).chain([end, json!("[DONE]")]).collect()
}

pub fn responses(reply: &Reply) -> Vec<Value> {
    let response = id("resp");
    let mut events = vec![json!({ "type": "response.created", "response": { "id": response } })];
    let item = match &reply.call {
        Some(call) => json!({
            "type": "function_call", "id": id("fc"), "call_id": id("call"),
            "namespace": call.namespace, "name": call.name, "arguments": call.arguments.to_string(),
        }),
        None => {
            let mut item = json!({ "type": "message", "id": id("msg"), "role": "assistant", "content": [] });
            events.push(json!({ "type": "response.output_item.added", "output_index": 0, "item": item }));
            let delta =
                |text| json!({ "type": "response.output_text.delta", "item_id": item["id"], "delta": text });
            events.extend(reply.chunks.iter().map(delta));
            item["content"] = json!([{ "type": "output_text", "text": reply.chunks.concat() }]);
            item
        }
    };
    let usage = json!({ "input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT });
    events.push(json!({ "type": "response.output_item.done", "output_index": 0, "item": item }));
    events.push(json!({ "type": "response.completed", "response": { "id": response, "usage": usage } }));
    events
}

pub fn anthropic(reply: &Reply, model: &Value) -> Vec<Value> {
    let (block, deltas, stop) = match &reply.call {
        Some(call) => (
            json!({ "type": "tool_use", "id": id("toolu"), "name": call.name, "input": {} }),
            vec![json!({ "type": "input_json_delta", "partial_json": call.arguments.to_string() })],
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            reply.chunks.iter().map(|text| json!({ "type": "text_delta", "text": text })).collect(),
            "end_turn",
        ),
    };
    let start = [
        json!({ "type": "message_start", "message": {
            "id": id("msg"), "type": "message", "role": "assistant", "model": model, "content": [],
            "usage": { "input_tokens": INPUT, "output_tokens": 0 },
        } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
    ];
    let deltas =
        deltas.into_iter().map(|delta| json!({ "type": "content_block_delta", "index": 0, "delta": delta }));
    let end = [
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": OUTPUT } }),
        json!({ "type": "message_stop" }),
    ];
    start.into_iter().chain(deltas).chain(end).collect()
}

pub fn gemini(reply: &Reply) -> Vec<Value> {
    let chunk =
        |text| json!({ "candidates": [{ "content": { "role": "model", "parts": [{ "text": text }] } }] });
    let last = match &reply.call {
        Some(call) => json!({ "functionCall": { "name": call.name, "args": call.arguments } }),
        None => json!({ "text": "" }),
    };
    reply.chunks.iter().map(chunk).chain([gemini_end(last)]).collect()
}

pub fn gemini_end(part: Value) -> Value {
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT },
    })
}
