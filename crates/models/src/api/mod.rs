//! The three servers' HTTP interfaces.

mod endpoint;
pub mod llama_server;
pub mod lm_studio;
pub mod ollama;
pub mod openai;

pub use endpoint::{Endpoint, Fault, Outcome};
use serde_json::Value;

use crate::{Instance, Message, Settings};

/// One request for an answer.
#[derive(Clone, Copy)]
pub struct Completion<'a> {
    pub instance: &'a Instance,
    pub messages: &'a [Message],
    pub settings: &'a Settings,
}

/// How a stream ended.
#[derive(Clone, Copy)]
pub struct Usage {
    pub prompt_tokens: u32,
    pub output_tokens: u32,
    /// A limit ended the answer, not the model.
    pub cut: bool,
}

fn count(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|count| count.try_into().ok())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn lists(value: &Value, name: &str) -> bool {
    items(value).iter().any(|item| item == name)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Leaves out an object's null fields, which strict servers refuse.
fn sparse(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
