//! LM Studio 0.4 and later.

use serde::Deserialize;
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

use super::{Completion, Endpoint, Fault, Outcome, Usage, count, items, openai, sparse, text};
use crate::{
    Download, DownloadState, Event, Instance, Message, Model, Purpose, Reasoning, Role,
    conversation::Listener,
};

pub async fn models(endpoint: &Endpoint) -> Outcome<Vec<Model>> {
    let reply = endpoint.get("/api/v1/models").await?;
    let mut models: Vec<Model> = Vec::new();
    for entry in reply["models"].as_array().ok_or(Fault::Garbled)? {
        let model = model(entry).ok_or(Fault::Garbled)?;
        // A key can be listed more than once, with its loaded copies under either entry.
        match models.iter_mut().find(|listed| listed.key == model.key) {
            Some(listed) => listed.instances.extend(model.instances),
            None => models.push(model),
        }
    }
    Ok(models)
}

fn model(entry: &Value) -> Option<Model> {
    let instance = |instance: &Value| {
        let context_length = count(&instance["config"]["context_length"])?;
        Some(Instance { id: instance["id"].as_str()?.to_owned(), context_length })
    };
    let capabilities = &entry["capabilities"];
    let reasoning = items(&capabilities["reasoning"]["allowed_options"]);
    Some(Model {
        key: entry["key"].as_str()?.to_owned(),
        purpose: Some(if entry["type"] == "embedding" { Purpose::Embedding } else { Purpose::Chat }),
        vision: capabilities["vision"] == true,
        reasoning: Some(reasoning.iter().filter_map(|option| Reasoning::deserialize(option).ok()).collect()),
        size_bytes: entry["size_bytes"].as_u64(),
        max_context_length: count(&entry["max_context_length"]),
        instances: items(&entry["loaded_instances"]).iter().map(instance).collect::<Option<_>>()?,
        bytes_per_token: None,
    })
}

pub async fn load(endpoint: &Endpoint, model: &Model, context_length: Option<u32>) -> Outcome<()> {
    let body = sparse(json!({ "model": model.key, "context_length": context_length }));
    endpoint.post("/api/v1/models/load", &body).await.map(drop)
}

pub async fn unload(endpoint: &Endpoint, instance: &Instance) -> Outcome<()> {
    endpoint.post("/api/v1/models/unload", &json!({ "instance_id": instance.id })).await.map(drop)
}

pub async fn chat(endpoint: &Endpoint, completion: Completion<'_>, on: Listener<'_>) -> Outcome<Usage> {
    if !completion.settings.integrations.is_empty() {
        return chat_with_integrations(endpoint, completion, on).await;
    }
    let effort = completion.settings.reasoning.map(|reasoning| match reasoning {
        Reasoning::Off => json!("none"),
        Reasoning::On => json!("medium"),
        level => json!(level),
    });
    openai::chat(endpoint, completion, json!({ "reasoning_effort": effort }), on).await
}

/// Only the native route runs integrations. It takes no earlier answers, and the history that it can store
/// expires, so ours goes in as a transcript.
async fn chat_with_integrations(
    endpoint: &Endpoint,
    completion: Completion<'_>,
    on: Listener<'_>,
) -> Outcome<Usage> {
    let Completion { instance, messages, settings } = completion;
    let (system, turns): (Vec<_>, Vec<_>) = messages.iter().partition(|message| message.role == Role::System);
    let content = match turns[..] {
        [only] => only.text.clone(),
        _ => format!("{}Reply to the last user message above.", Message::transcript(turns.iter().copied())),
    };
    let images = turns.iter().flat_map(|message| &message.images);
    let images = images.map(|image| json!({ "type": "image", "data_url": image.data_url() }));
    let input: Value = [json!({ "type": "text", "content": content })].into_iter().chain(images).collect();
    // A `context_length` here would load a second copy of the model.
    let body = sparse(json!({
        "model": instance.id,
        "input": input,
        "system_prompt": system.first().map(|message| &message.text),
        "temperature": settings.temperature,
        "max_output_tokens": settings.max_output_tokens,
        "reasoning": settings.reasoning,
        "integrations": settings.integrations,
        "stream": true,
        "store": false,
    }));
    let mut frames = endpoint.events("/api/v1/chat", &body).await?;
    while let Some(frame) = frames.next().await? {
        match text(&frame["type"]) {
            "prompt_processing.progress" => {
                on(Event::Progress(frame["progress"].as_f64().unwrap_or_default()))
            }
            "reasoning.delta" => on(Event::Reasoning(text(&frame["content"]))),
            "message.delta" => on(Event::Answer(text(&frame["content"]))),
            "tool_call.success" => on(Event::ToolCall(text(&frame["tool"]))),
            "chat.end" => {
                let stats = &frame["result"]["stats"];
                let tokens = count(&stats["input_tokens"]).zip(count(&stats["total_output_tokens"]));
                let (prompt_tokens, output_tokens) = tokens.ok_or(Fault::Garbled)?;
                // This route gives no finish reason.
                let cut = settings.max_output_tokens.is_some_and(|most| output_tokens >= most)
                    || prompt_tokens.saturating_add(output_tokens) >= instance.context_length;
                return Ok(Usage { prompt_tokens, output_tokens, cut });
            }
            _ => {}
        }
    }
    Err(Fault::Cut)
}

pub async fn start_download(
    endpoint: &Endpoint,
    model: &str,
    quantization: Option<&str>,
) -> Outcome<Download> {
    let body = sparse(json!({ "model": model, "quantization": quantization }));
    download(&endpoint.post("/api/v1/models/download", &body).await?)
}

pub async fn download_status(endpoint: &Endpoint, job_id: &str) -> Outcome<Download> {
    let job_id: String = byte_serialize(job_id.as_bytes()).collect();
    download(&endpoint.get(&format!("/api/v1/models/download/status/{job_id}")).await?)
}

fn download(reply: &Value) -> Outcome<Download> {
    Ok(Download {
        state: DownloadState::deserialize(&reply["status"]).map_err(|_| Fault::Garbled)?,
        job_id: reply["job_id"].as_str().map(str::to_owned),
        downloaded_bytes: reply["downloaded_bytes"].as_u64(),
        total_bytes: reply["total_size_bytes"].as_u64(),
    })
}
