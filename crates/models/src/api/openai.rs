//! The OpenAI-style routes, as LM Studio and llama-server speak them.

use serde_json::{Value, json};

use super::{Completion, Endpoint, Fault, Outcome, Usage, count, items, sparse, text};
use crate::{Event, Instance, Message, conversation::Listener};

/// `extras` holds the request fields that only this server knows.
pub async fn chat(
    endpoint: &Endpoint,
    completion: Completion<'_>,
    extras: Value,
    on: Listener<'_>,
) -> Outcome<Usage> {
    let Completion { instance, messages, settings } = completion;
    let mut body = extras;
    body["model"] = json!(instance.id);
    body["messages"] = messages.iter().map(message).collect();
    body["stream"] = json!(true);
    body["stream_options"] = json!({ "include_usage": true });
    body["temperature"] = json!(settings.temperature);
    body["max_tokens"] = json!(settings.max_output_tokens);

    let mut frames = endpoint.events("/v1/chat/completions", &sparse(body)).await?;
    let (mut cut, mut tokens) = (None, None);
    while let Some(frame) = frames.next().await? {
        let choice = &frame["choices"][0];
        let progress = &frame["prompt_progress"];
        if let Some((read, total @ 1..)) = count(&progress["processed"]).zip(count(&progress["total"])) {
            on(Event::Progress(f64::from(read) / f64::from(total)));
        }
        let delta = &choice["delta"];
        on(Event::Reasoning(delta["reasoning_content"].as_str().unwrap_or(text(&delta["reasoning"]))));
        on(Event::Answer(text(&delta["content"])));
        cut = choice["finish_reason"].as_str().map(|reason| reason == "length").or(cut);
        tokens = count(&frame["usage"]["prompt_tokens"])
            .zip(count(&frame["usage"]["completion_tokens"]))
            .or(tokens);
    }
    let (cut, (prompt_tokens, output_tokens)) = cut.zip(tokens).ok_or(Fault::Cut)?;
    Ok(Usage { prompt_tokens, output_tokens, cut })
}

fn message(message: &Message) -> Value {
    if message.images.is_empty() {
        return json!({ "role": message.role, "content": message.text });
    }
    let images = message
        .images
        .iter()
        .map(|image| json!({ "type": "image_url", "image_url": { "url": image.data_url() } }));
    let content: Value = images.chain([json!({ "type": "text", "text": message.text })]).collect();
    json!({ "role": message.role, "content": content })
}

pub async fn embed(endpoint: &Endpoint, instance: &Instance, texts: &[String]) -> Outcome<Value> {
    let reply = endpoint.post("/v1/embeddings", &json!({ "model": instance.id, "input": texts })).await?;
    let mut data: Vec<_> = items(&reply["data"]).iter().collect();
    data.sort_by_key(|item| item["index"].as_u64());
    Ok(data.into_iter().map(|item| item["embedding"].clone()).collect())
}
