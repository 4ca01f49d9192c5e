//! Ollama with one thinking model loaded and one cloud model. It pulls anything not named "broken".

use axum::{
    Json, Router,
    extract::State,
    response::Response,
    routing::{get, post},
};
use serde_json::{Value, json};

use super::{
    CHAT, Shared,
    engine::{Piece, respond, texts},
};

const CONTEXT: usize = 4096;

pub fn router(engine: Shared) -> Router {
    let fixed = |reply: Value| async move || Json(reply);
    let local = json!({ "name": CHAT, "digest": "a1", "size": 1000, "context_length": CONTEXT });
    let cloud = json!({ "name": "acme/giant:cloud", "digest": "b2", "remote_host": "https://cloud.example" });
    Router::new()
        .route("/api/tags", get(fixed(json!({ "models": [local, cloud] }))))
        .route("/api/ps", get(fixed(json!({ "models": [local] }))))
        .route("/api/show", post(show))
        .route("/api/chat", post(chat))
        .route("/api/pull", post(pull))
        .with_state(engine)
}

async fn show(State(engine): State<Shared>) -> Json<Value> {
    Json(json!({ "capabilities": ["completion", "thinking"], "template": engine.lock().template }))
}

async fn chat(State(engine): State<Shared>, Json(request): Json<Value>) -> Result<Response, Json<Value>> {
    let mut engine = engine.lock();
    engine.chats.push(request.clone());
    let generation = engine.generate(&texts(&request), CONTEXT, request["options"]["num_predict"].as_u64());
    let generation = generation.ok_or(Json(json!({ "error": "The model has crashed." })))?;
    let frame = |piece: &Piece| {
        let line = match piece {
            Piece::Reasoning(text) => {
                json!({ "message": { "content": "", "thinking": text }, "done": false })
            }
            Piece::Answer(text) => json!({ "message": { "content": text }, "done": false }),
            _ => json!({ "error": "The model has crashed." }),
        };
        format!("{line}\n")
    };
    let last = json!({
        "done": true,
        "done_reason": if generation.cut { "length" } else { "stop" },
        "prompt_eval_count": generation.prompt_tokens,
        "eval_count": generation.output_tokens,
    });
    Ok(respond("application/x-ndjson", String::new(), generation.pieces, frame, format!("{last}\n")))
}

async fn pull(Json(request): Json<Value>) -> String {
    let layer = |digest, completed, total| json!({ "status": "pulling", "digest": digest, "completed": completed, "total": total });
    let end = match request["model"].as_str() {
        Some("broken") => json!({ "error": "pull model manifest: file does not exist" }),
        _ => json!({ "status": "success" }),
    };
    [layer("a", 400, 900), layer("a", 900, 900), layer("b", 100, 100), end]
        .map(|line| format!("{line}\n"))
        .concat()
}
