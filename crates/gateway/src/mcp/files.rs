//! A file's resource link, as a host reads it to attach the file to its chat.

use base64::prelude::*;
use longarm_calls::downloads::download_url;
use longarm_identity::Caller;
use longarm_protocol::{Code, Result, refuse, tools::FileDownload};
use rmcp::{
    ErrorData,
    model::{CacheScope, ReadResourceResult, ResourceContents},
};
use tokio::sync::Semaphore;

use crate::state::Gateway;

/// The answer is one JSON message, held whole.
const MAX_BYTES: u64 = 32 << 20;
static READING: Semaphore = Semaphore::const_new(4 * MAX_BYTES as usize);

pub async fn read(
    gateway: &Gateway,
    caller: &Caller,
    uri: &str,
    file: FileDownload,
) -> Result<ReadResourceResult, ErrorData> {
    let contents = contents(gateway, caller, uri, file).await.map_err(|error| {
        let details = Some(serde_json::json!(error));
        match error.code {
            Code::NotFound => ErrorData::resource_not_found(error.message, details),
            _ => ErrorData::invalid_params(error.message, details),
        }
    })?;
    Ok(ReadResourceResult::new(vec![contents]).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
}

async fn contents(
    gateway: &Gateway,
    caller: &Caller,
    uri: &str,
    file: FileDownload,
) -> Result<ResourceContents> {
    let url = download_url(&gateway.public_url, file.workspace_id, &file.path);
    let file = gateway.calls.open_file(caller, file).await?;
    let size = file.facts.size;
    if size > MAX_BYTES {
        refuse!(
            TooLarge,
            "A file over {} MB cannot be attached. The user can download it at {url}",
            MAX_BYTES >> 20
        );
    }
    let _room = READING.acquire_many(size as u32).await;
    let bytes = file.read(0..size).await?.read_whole(size).await?;
    Ok(ResourceContents::blob(BASE64_STANDARD.encode(bytes), uri).with_mime_type(file.facts.mime_type))
}
