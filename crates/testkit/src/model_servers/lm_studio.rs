//! LM Studio 0.4's routes.

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::{Method, StatusCode, Uri},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{
    CHAT, EMBEDDING, Engine, Loaded, Overflow, Shared, VISION,
    engine::{Generation, Piece, respond, texts},
};

const DEFAULT_CONTEXT: usize = 4096;
const DOWNLOAD_BYTES: u64 = 1_000_000;
const TOO_LONG: &str = "The number of tokens to keep from the initial prompt is greater than the context length (n_keep >= n_ctx).";

type Reply<T = Json<Value>> = Result<T, (StatusCode, Json<Value>)>;

pub fn router(engine: Shared) -> Router {
    let unexpected = async |method: Method, uri: Uri| {
        Json(
            json!({ "error": format!("Unexpected endpoint or method. ({method} {uri}). Returning 200 anyway") }),
        )
    };
    Router::new()
        .route("/api/v1/models", get(models))
        .route("/api/v1/models/load", post(load))
        .route("/api/v1/models/unload", post(unload))
        .route("/api/v1/models/download", post(download))
        .route("/api/v1/models/download/status/{job}", get(download_status))
        .route("/api/v1/chat", post(native_chat))
        .route("/v1/chat/completions", post(chat))
        .route("/v1/embeddings", post(embeddings))
        .fallback(unexpected)
        .layer(middleware::from_fn_with_state(engine.clone(), authenticate))
        .layer(DefaultBodyLimit::disable())
        .with_state(engine)
}

fn error<T>(status: u16, code: &str, message: &str) -> Reply<T> {
    let error = json!({ "error": { "type": "invalid_request", "code": code, "message": message } });
    Err((StatusCode::from_u16(status).unwrap(), Json(error)))
}

async fn authenticate(State(engine): State<Shared>, request: Request, next: Next) -> Reply<Response> {
    let wanted = engine.lock().api_key.as_ref().map(|key| format!("Bearer {key}"));
    if wanted
        .is_some_and(|wanted| request.headers().get("authorization").is_none_or(|given| given != &wanted))
    {
        return error(401, "invalid_api_key", "An API token is required.");
    }
    Ok(next.run(request).await)
}

fn only_keys(request: &Value, known: &str) -> Reply<()> {
    match request.as_object().unwrap().keys().find(|key| !known.split(' ').any(|known| known == *key)) {
        Some(key) => error(400, "unrecognized_keys", &format!("Unrecognized key: {key}")),
        None => Ok(()),
    }
}

fn catalogue(engine: &Engine) -> Vec<&str> {
    let downloaded = engine.downloads.iter().filter(|(key, polls)| *polls >= 2 && !key.contains("broken"));
    [CHAT, VISION, EMBEDDING].into_iter().chain(downloaded.map(|(key, _)| key.as_str())).collect()
}

async fn models(State(engine): State<Shared>) -> Json<Value> {
    let engine = engine.lock();
    let entry = |key: &str| {
        let instances = engine.loaded.iter().filter(|loaded| loaded.key == key);
        let instances = instances
            .map(|loaded| json!({ "id": loaded.id, "config": { "context_length": loaded.context_length } }));
        let mut entry = json!({
            "type": if key == EMBEDDING { "embedding" } else { "llm" },
            "publisher": "acme", "key": key, "display_name": key, "size_bytes": DOWNLOAD_BYTES,
            "max_context_length": 8192, "params_string": null, "format": "gguf", "quantization": null,
            "loaded_instances": instances.collect::<Value>(),
        });
        if key != EMBEDDING {
            entry["capabilities"] = json!({ "vision": key == VISION, "trained_for_tool_use": true });
        }
        if key == VISION {
            entry["capabilities"]["reasoning"] = json!({ "allowed_options": ["off", "on"], "default": "on" });
        }
        entry
    };
    let mut models: Vec<_> = catalogue(&engine).into_iter().map(entry).collect();
    // One key can be listed twice, with its loaded copies under the later entry.
    models.insert(0, models[0].clone());
    models[0]["loaded_instances"] = json!([]);
    Json(json!({ "models": models }))
}

async fn load(State(engine): State<Shared>, Json(request): Json<Value>) -> Reply {
    only_keys(&request, "model context_length echo_load_config eval_batch_size flash_attention")?;
    let key = request["model"].as_str().unwrap_or_default().to_owned();
    if !catalogue(&engine.lock()).contains(&&*key) {
        return error(404, "model_not_found", "No such model.");
    }
    let context_length = request["context_length"].as_u64().map_or(DEFAULT_CONTEXT, |length| length as usize);
    // A load goes on when its caller hangs up.
    let loading = tokio::spawn(async move {
        let gate = engine.lock().loads_wait_for.clone();
        if let Some(gate) = gate {
            gate.cancelled().await;
        }
        engine.lock().load(&key, context_length)
    });
    Ok(Json(
        json!({ "type": "llm", "instance_id": loading.await.unwrap().id, "load_time_seconds": 0.1, "status": "loaded" }),
    ))
}

async fn unload(State(engine): State<Shared>, Json(request): Json<Value>) -> Reply {
    only_keys(&request, "instance_id")?;
    match engine.lock().loaded.extract_if(.., |loaded| request["instance_id"] == loaded.id).next() {
        Some(_) => Ok(Json(request.clone())),
        None => error(404, "model_not_found", "No such instance."),
    }
}

async fn download(State(engine): State<Shared>, Json(request): Json<Value>) -> Reply {
    only_keys(&request, "model quantization")?;
    let (mut engine, key) = (engine.lock(), request["model"].as_str().unwrap_or_default());
    if catalogue(&engine).contains(&key) {
        return Ok(Json(json!({ "status": "already_downloaded" })));
    }
    engine.downloads.push((key.to_owned(), 0));
    let job_id = format!("job_{}", engine.downloads.len() - 1);
    Ok(Json(json!({ "job_id": job_id, "status": "downloading", "total_size_bytes": DOWNLOAD_BYTES })))
}

async fn download_status(State(engine): State<Shared>, Path(job_id): Path<String>) -> Reply {
    let mut engine = engine.lock();
    let job =
        job_id.trim_start_matches("job_").parse().ok().and_then(|job: usize| engine.downloads.get_mut(job));
    let Some((key, polls)) = job else { return error(404, "job_not_found", "No such job.") };
    *polls = (*polls + 1).min(2);
    let status =
        if key.contains("broken") { "failed" } else { ["downloading", "completed"][*polls as usize - 1] };
    let downloaded = DOWNLOAD_BYTES * *polls / 2;
    Ok(Json(
        json!({ "job_id": job_id, "status": status, "total_size_bytes": DOWNLOAD_BYTES, "downloaded_bytes": downloaded }),
    ))
}

/// Loads the model just in time, and a second copy if the request asks for another context.
fn instance(engine: &mut Engine, request: &Value) -> Reply<Loaded> {
    let name = request["model"].as_str().unwrap_or_default();
    let asked = request["context_length"].as_u64().map(|length| length as usize);
    let suits =
        |loaded: &&Loaded| loaded.id == name && asked.is_none_or(|asked| asked == loaded.context_length);
    match engine.loaded.iter().find(suits) {
        Some(loaded) => Ok(loaded.clone()),
        None if catalogue(engine).contains(&name) => Ok(engine.load(name, asked.unwrap_or(DEFAULT_CONTEXT))),
        None => error(404, "model_not_found", "No such model."),
    }
}

fn generate(engine: &Shared, request: &Value, texts: &[&str], cap: &str) -> Reply<Generation> {
    let mut engine = engine.lock();
    engine.chats.push(request.clone());
    let context_length = instance(&mut engine, request)?.context_length;
    let inside_200 = |message: &str| (StatusCode::OK, Json(json!({ "error": message })));
    match (engine.tokens(texts) >= context_length).then_some(engine.overflow) {
        Some(Overflow::HttpError) => error(500, "unknown", TOO_LONG),
        Some(Overflow::ErrorInside200) => Err(inside_200(TOO_LONG)),
        _ => engine
            .generate(texts, context_length, request[cap].as_u64())
            .ok_or_else(|| inside_200("The model has crashed.")),
    }
}

async fn chat(State(engine): State<Shared>, Json(request): Json<Value>) -> Reply<Response> {
    fn chunk(delta: Value, finish_reason: Option<&str>) -> String {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": finish_reason });
        format!("data: {}\n\n", json!({ "object": "chat.completion.chunk", "choices": [choice] }))
    }
    let Generation { pieces, prompt_tokens, output_tokens, cut } =
        generate(&engine, &request, &texts(&request), "max_tokens")?;
    let mut last = chunk(json!({}), Some(if cut { "length" } else { "stop" }));
    if request["stream_options"]["include_usage"] == true {
        let usage = json!({ "prompt_tokens": prompt_tokens, "completion_tokens": output_tokens });
        last += &format!("data: {}\n\n", json!({ "choices": [], "usage": usage }));
    }
    let frame = |piece: &Piece| match piece {
        Piece::Reasoning(text) => chunk(json!({ "reasoning_content": text }), None),
        Piece::Answer(text) => chunk(json!({ "content": text }), None),
        _ => {
            format!("event: error\ndata: {}\n\n", json!({ "error": { "message": "The model has crashed." } }))
        }
    };
    Ok(respond("text/event-stream", ": ping\n\n".into(), pieces, frame, last + "data: [DONE]\n\n"))
}

async fn native_chat(State(engine): State<Shared>, Json(request): Json<Value>) -> Reply<Response> {
    fn event(name: &str, mut fields: Value) -> String {
        fields["type"] = json!(name);
        format!("event: {name}\ndata: {fields}\n\n")
    }
    only_keys(
        &request,
        "model input system_prompt stream temperature max_output_tokens reasoning context_length store integrations",
    )?;
    let input = request["input"].as_array().map_or(&[][..], Vec::as_slice);
    if input.iter().any(|item| item["type"] != "text" && item["type"] != "image") {
        return error(400, "invalid_union", "Invalid input item.");
    }
    let texts = [&request["system_prompt"], &request["input"]]
        .into_iter()
        .chain(input.iter().map(|item| &item["content"]));
    let texts: Vec<_> = texts.filter_map(Value::as_str).collect();
    let Generation { pieces, prompt_tokens, output_tokens, .. } =
        generate(&engine, &request, &texts, "max_output_tokens")?;

    let mut first =
        event("chat.start", json!({})) + &event("prompt_processing.progress", json!({ "progress": 1 }));
    for plugin in request["integrations"].as_array().into_iter().flatten() {
        let call = json!({ "tool": "search", "provider_info": { "type": "plugin", "plugin_id": plugin } });
        first.extend(
            ["start", "name", "arguments", "success"]
                .map(|step| event(&format!("tool_call.{step}"), call.clone())),
        );
    }
    let frame = |piece: &Piece| match piece {
        Piece::Reasoning(text) => event("reasoning.delta", json!({ "content": text })),
        Piece::Answer(text) => event("message.delta", json!({ "content": text })),
        _ => event(
            "error",
            json!({ "error": { "type": "internal_error", "message": "The model has crashed." } }),
        ),
    };
    // `chat.end` follows an error too.
    let stats = json!({ "input_tokens": prompt_tokens, "total_output_tokens": output_tokens });
    Ok(respond(
        "text/event-stream",
        first,
        pieces,
        frame,
        event("chat.end", json!({ "result": { "stats": stats } })),
    ))
}

/// Counts each letter, so that texts with words in common come out alike. It reads one word a token, and
/// passes over the rest in silence.
async fn embeddings(State(engine): State<Shared>, Json(request): Json<Value>) -> Reply {
    let context_length = instance(&mut engine.lock(), &request)?.context_length;
    let item = |(index, text): (usize, &Value)| {
        let read: String = text.as_str().unwrap().split(' ').take(context_length).collect();
        let embedding: Vec<_> = ('a'..='z').map(|letter| read.matches(letter).count() as f32).collect();
        json!({ "object": "embedding", "index": index, "embedding": embedding })
    };
    let data: Value = request["input"].as_array().unwrap().iter().enumerate().map(item).collect();
    Ok(Json(json!({ "object": "list", "data": data, "usage": { "prompt_tokens": 0, "total_tokens": 0 } })))
}
