//! Web Push (RFC 8030). Only the browser can read a message, and not the push service that carries it.

use base64::prelude::*;
use longarm_identity::push_key::PushKey;
use longarm_protocol::budget;
use reqwest::{RequestBuilder, header};
use serde_json::json;
use url::Url;
use web_push_native::{Auth, p256::PublicKey};

use super::{Failure, notice::Notice};
use crate::state::Gateway;

/// With the rest, it keeps a message under the 3,993 bytes that every service takes.
const BODY_WEIGHT: usize = 1_200;
const KEPT_SECONDS: u32 = 24 * 3600;

/// A browser's public key and its secret, each in base64url, with a dot between.
pub fn keys(text: &str) -> Option<(PublicKey, Auth)> {
    let (public, auth) = text.split_once('.')?;
    let [public, auth] =
        [public, auth].map(|key| BASE64_URL_SAFE_NO_PAD.decode(key.trim_end_matches('=')).ok());
    Some((PublicKey::from_sec1_bytes(&public?).ok()?, <[u8; 16]>::try_from(auth?).ok()?.into()))
}

/// Safari shows this form by itself. Other browsers hand it to our service worker.
pub(super) async fn with_message(
    gateway: &Gateway,
    request: RequestBuilder,
    endpoint: &Url,
    keys: (PublicKey, Auth),
    notice: &Notice,
) -> Result<RequestBuilder, Failure> {
    let body = budget::brief(&format!("{}{}", notice.sentence, notice.excerpts()), BODY_WEIGHT);
    let shown = json!({ "title": notice.title, "body": body, "navigate": notice.url, "tag": notice.id });
    let message = json!({ "web_push": 8030, "notification": shown }).to_string();
    let sealed = web_push_native::encrypt(message.into(), &keys.0, &keys.1).map_err(|_| {
        Failure::passing("The message could not be encrypted. Turn push on again in that browser.")
    })?;
    let service = endpoint.origin().ascii_serialization();
    Ok(request
        .header(
            header::AUTHORIZATION,
            PushKey::get(&gateway.db).await?.authorization(&service, &gateway.public_url),
        )
        .header(header::CONTENT_ENCODING, "aes128gcm")
        .header(header::CONTENT_TYPE, "application/octet-stream")
        .header("ttl", KEPT_SECONDS)
        .header("urgency", if notice.is_urgent() { "high" } else { "normal" })
        .body(sealed))
}
