//! Ollama's native routes. Its OpenAI-style ones cannot set the context or turn truncation off.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Completion, Endpoint, Fault, Outcome, Usage, count, items, lists, sparse, text};
use crate::{
    Download, DownloadState, Event, Instance, Message, Model, Purpose, Reasoning, conversation::Listener,
};

/// Models by digest. Ollama reads a model's file to describe it, which takes tens of milliseconds.
#[derive(Default)]
pub struct Descriptions(Mutex<HashMap<String, Model>>);

pub async fn greet(endpoint: &Endpoint) -> Outcome<()> {
    endpoint.get("/api/ps").await?["models"].as_array().map(drop).ok_or(Fault::Garbled)
}

pub async fn models(endpoint: &Endpoint, descriptions: &Descriptions) -> Outcome<Vec<Model>> {
    let (stored, running) = tokio::try_join!(endpoint.get("/api/tags"), endpoint.get("/api/ps"))?;
    let mut models = Vec::new();
    for entry in stored["models"].as_array().ok_or(Fault::Garbled)? {
        // A cloud model would take the prompt off this computer.
        if !text(&entry["remote_host"]).is_empty() {
            continue;
        }
        let (key, digest) = (text(&entry["name"]), text(&entry["digest"]));
        if !descriptions.0.lock().contains_key(digest) {
            match show(endpoint, key).await {
                Ok(shown) => descriptions.0.lock().insert(digest.to_owned(), describe(&shown)),
                // One broken model must not hide the others.
                Err(Fault::Refused { .. }) => None,
                Err(fault) => return Err(fault),
            };
        }
        models.push(Model {
            key: key.to_owned(),
            size_bytes: entry["size"].as_u64(),
            instances: instance(&running, key, digest)?.into_iter().collect(),
            ..descriptions.0.lock().get(digest).cloned().unwrap_or_default()
        });
    }
    Ok(models)
}

/// The model, if it is loaded and has been described. Unlike the whole list, this reads nothing from disk.
pub async fn loaded_model(
    endpoint: &Endpoint,
    descriptions: &Descriptions,
    key: &str,
) -> Outcome<Option<Model>> {
    let running = endpoint.get("/api/ps").await?;
    let Some(entry) = items(&running["models"]).iter().find(|entry| entry["name"] == key) else {
        return Ok(None);
    };
    let digest = text(&entry["digest"]);
    let instances = instance(&running, key, digest)?.into_iter().collect();
    Ok(descriptions.0.lock().get(digest).map(|model| Model {
        key: key.to_owned(),
        instances,
        ..model.clone()
    }))
}

pub async fn template(endpoint: &Endpoint, key: &str) -> Outcome<String> {
    Ok(text(&show(endpoint, key).await?["template"]).to_owned())
}

async fn show(endpoint: &Endpoint, key: &str) -> Outcome<Value> {
    endpoint.post("/api/show", &json!({ "model": key })).await
}

/// A copy made by `ollama cp` runs under its original's name.
fn instance(running: &Value, key: &str, digest: &str) -> Outcome<Option<Instance>> {
    let entry = items(&running["models"]).iter().find(|entry| entry["digest"] == digest);
    let too_old = || Fault::refused("this version does not report the context in force. Update Ollama");
    let context_length =
        entry.map(|entry| count(&entry["context_length"]).ok_or_else(too_old)).transpose()?;
    Ok(context_length.map(|context_length| Instance { id: key.to_owned(), context_length }))
}

fn describe(shown: &Value) -> Model {
    use Reasoning::{High, Low, Medium, Off, On};
    let can = |capability| lists(&shown["capabilities"], capability);
    let info = &shown["model_info"];
    let figure = |name: &str| info[format!("{}.{name}", text(&info["general.architecture"]))].as_u64();
    let bytes_per_token = || {
        let heads = figure("attention.head_count")?;
        let width = figure("attention.key_length").or(figure("embedding_length")?.checked_div(heads))?;
        // A key and a value of two bytes a number, for each layer and head.
        Some(4 * figure("block_count")? * figure("attention.head_count_kv").unwrap_or(heads) * width)
    };
    Model {
        purpose: Some(if can("embedding") { Purpose::Embedding } else { Purpose::Chat }),
        vision: can("vision"),
        reasoning: Some(if can("thinking") { vec![Off, On, Low, Medium, High] } else { Vec::new() }),
        max_context_length: figure("context_length").and_then(|length| length.try_into().ok()),
        bytes_per_token: bytes_per_token(),
        ..Model::default()
    }
}

pub async fn load(endpoint: &Endpoint, model: &Model, context_length: Option<u32>) -> Outcome<()> {
    let path = if model.purpose == Some(Purpose::Embedding) { "/api/embed" } else { "/api/chat" };
    let options = sparse(json!({ "num_ctx": context_length }));
    // Newer versions fix `shift` at load, and would load again for a turn that differs.
    endpoint.post(path, &json!({ "model": model.key, "options": options, "shift": false })).await.map(drop)
}

pub async fn unload(endpoint: &Endpoint, instance: &Instance) -> Outcome<()> {
    endpoint.post("/api/generate", &json!({ "model": instance.id, "keep_alive": 0 })).await.map(drop)
}

pub async fn chat(endpoint: &Endpoint, completion: Completion<'_>, on: Listener<'_>) -> Outcome<Usage> {
    let Completion { instance, messages, settings } = completion;
    let message = |message: &Message| {
        let images: Vec<_> = message.images.iter().map(|image| &image.base64).collect();
        json!({ "role": message.role, "content": message.text, "images": images })
    };
    let mut body = sparse(json!({
        "model": instance.id,
        "think": settings.reasoning.map(|reasoning| match reasoning {
            Reasoning::Off => json!(false),
            Reasoning::On => json!(true),
            level => json!(level),
        }),
        "options": sparse(json!({
            // Any other value, or none, makes Ollama load the model again.
            "num_ctx": instance.context_length,
            "num_predict": settings.max_output_tokens,
            "temperature": settings.temperature,
        })),
        // Left alone, it drops old messages, then half of what is left, and says nothing.
        "truncate": false,
        "shift": false,
    }));
    body["messages"] = messages.iter().map(message).collect();
    let mut frames = endpoint.lines("/api/chat", &body).await?;
    while let Some(frame) = frames.next().await? {
        on(Event::Reasoning(text(&frame["message"]["thinking"])));
        on(Event::Answer(text(&frame["message"]["content"])));
        if frame["done"] == true {
            return Ok(Usage {
                prompt_tokens: count(&frame["prompt_eval_count"]).unwrap_or(0),
                output_tokens: count(&frame["eval_count"]).unwrap_or(0),
                cut: frame["done_reason"] == "length",
            });
        }
    }
    Err(Fault::Cut)
}

pub async fn embed(endpoint: &Endpoint, instance: &Instance, texts: &[String]) -> Outcome<Value> {
    let options = json!({ "num_ctx": instance.context_length });
    let body = json!({ "model": instance.id, "input": texts, "truncate": false, "options": options });
    Ok(endpoint.post("/api/embed", &body).await?["embeddings"].take())
}

pub async fn pull(endpoint: &Endpoint, model: &str, on: &mut (dyn FnMut(&Download) + Send)) -> Outcome<()> {
    let mut frames = endpoint.lines("/api/pull", &json!({ "model": model })).await?;
    let mut layers = HashMap::new();
    while let Some(frame) = frames.next().await? {
        if let Some(total) = frame["total"].as_u64() {
            layers
                .insert(text(&frame["digest"]).to_owned(), (frame["completed"].as_u64().unwrap_or(0), total));
        }
        let done = frame["status"] == "success";
        on(&Download {
            state: if done { DownloadState::Completed } else { DownloadState::Downloading },
            job_id: None,
            downloaded_bytes: Some(layers.values().map(|layer| layer.0).sum()),
            total_bytes: Some(layers.values().map(|layer| layer.1).sum()),
        });
        if done {
            return Ok(());
        }
    }
    Err(Fault::Cut)
}
