//! Standard Webhooks secrets and signatures.

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use serde_json::Value;
use sha2::Sha256;
use uuid::Uuid;

const PREFIX: &str = "whsec_";

pub fn generate_secret() -> String {
    format!("{PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

/// The key in a well-formed secret.
pub fn key(secret: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.strip_prefix(PREFIX)?).ok().filter(|key| (24..=64).contains(&key.len()))
}

/// `request` with `body` and its signature.
pub fn signed(request: RequestBuilder, key: &[u8], id: Uuid, body: &Value) -> RequestBuilder {
    let (body, now) = (body.to_string(), chrono::Utc::now().timestamp());
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    let signature = mac.chain_update(format!("{id}.{now}.{body}")).finalize().into_bytes();
    request
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", id.to_string())
        .header("webhook-timestamp", now)
        .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
        .body(body)
}
