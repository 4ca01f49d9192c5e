//! llama.cpp's server: with one model given at start, or as a router over a folder of them.

use std::time::Duration;

use longarm_machine::time_limit::within;
use serde_json::{Value, json};
use tokio::time::sleep;
use url::form_urlencoded::byte_serialize;

use super::{
    Completion, Endpoint, Fault, Outcome, Usage, count, endpoint::WORKING, items, lists, openai, text,
};
use crate::{Instance, Model, Reasoning, conversation::Listener};

pub async fn models(endpoint: &Endpoint) -> Outcome<Vec<Model>> {
    let reply = endpoint.get("/v1/models").await?;
    let mut models = Vec::new();
    for entry in reply["data"].as_array().ok_or(Fault::Garbled)? {
        if entry["owned_by"] != "llamacpp" {
            return Err(Fault::Garbled);
        }
        let key = text(&entry["id"]).to_owned();
        let mut model = Model {
            vision: lists(&entry["architecture"]["input_modalities"], "image"),
            size_bytes: entry["meta"]["size"].as_u64(),
            max_context_length: count(&entry["meta"]["n_ctx_train"]),
            ..Model::default()
        };
        // Only a router gives a status. It cannot pass on `/props` for a model that it is unloading.
        let context_length = match (entry["status"]["value"].as_str(), count(&entry["meta"]["n_ctx"])) {
            (Some("loaded" | "sleeping"), Some(listed)) => Some(listed),
            (None | Some("loaded" | "sleeping"), _) => {
                let props = props(endpoint, &key).await?;
                model.vision |= props["modalities"]["vision"] == true;
                Some(count(&props["default_generation_settings"]["n_ctx"]).ok_or(Fault::Garbled)?)
            }
            _ => None,
        };
        model
            .instances
            .extend(context_length.map(|context_length| Instance { id: key.clone(), context_length }));
        models.push(Model { key, ..model });
    }
    Ok(models)
}

pub async fn template(endpoint: &Endpoint, key: &str) -> Outcome<String> {
    Ok(text(&props(endpoint, key).await?["chat_template"]).to_owned())
}

async fn props(endpoint: &Endpoint, key: &str) -> Outcome<Value> {
    let name: String = byte_serialize(key.as_bytes()).collect();
    endpoint.get(&format!("/props?model={name}&autoload=false")).await
}

/// A router answers at once, and loads in the background.
pub async fn load(endpoint: &Endpoint, model: &Model) -> Outcome<()> {
    if status(endpoint, &model.key).await?["value"] != "loading" {
        endpoint.post("/models/load", &json!({ "model": model.key })).await?;
    }
    let loading = async {
        while status(endpoint, &model.key).await?["value"] == "loading" {
            sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    };
    within(WORKING, loading).await.map_err(|_| Fault::Silent)?
}

pub async fn unload(endpoint: &Endpoint, instance: &Instance) -> Outcome<()> {
    if status(endpoint, &instance.id).await?.is_null() {
        return Err(Fault::refused(
            "it holds the model that it was started with. Stop it to free the memory",
        ));
    }
    endpoint.post("/models/unload", &json!({ "model": instance.id })).await.map(drop)
}

async fn status(endpoint: &Endpoint, key: &str) -> Outcome<Value> {
    let reply = endpoint.get("/v1/models").await?;
    let entry = items(&reply["data"]).iter().find(|entry| entry["id"] == key);
    Ok(entry.map(|entry| entry["status"].clone()).unwrap_or_default())
}

pub async fn chat(endpoint: &Endpoint, completion: Completion<'_>, on: Listener<'_>) -> Outcome<Usage> {
    let template_arguments = completion.settings.reasoning.map(|reasoning| match reasoning {
        Reasoning::Off | Reasoning::On => json!({ "enable_thinking": reasoning == Reasoning::On }),
        level => json!({ "enable_thinking": true, "reasoning_effort": level }),
    });
    let extras = json!({ "return_progress": true, "chat_template_kwargs": template_arguments });
    openai::chat(endpoint, completion, extras, on).await
}
