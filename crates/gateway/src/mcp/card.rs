//! The MCP Apps card, which shows a task in the chat and keeps itself up to date.

use rmcp::{
    ErrorData,
    model::{CacheScope, ListResourcesResult, MetaObject, ReadResourceResult, Resource, ResourceContents},
};
use serde_json::json;

use crate::state::Gateway;

/// Hosts cache a card by its address, so a change that old copies cannot live with needs a new one.
pub const URI: &str = "ui://longarm/task";

const MIME_TYPE: &str = "text/html;profile=mcp-app";
const TTL_MS: u64 = 3_600_000;

pub fn list() -> ListResourcesResult {
    let card = Resource::new(URI, "task").with_title("Task card").with_mime_type(MIME_TYPE);
    ListResourcesResult {
        resources: vec![card],
        ttl_ms: Some(TTL_MS),
        cache_scope: Some(CacheScope::Private),
        ..Default::default()
    }
}

pub fn read(gateway: &Gateway, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    if uri != URI {
        return Err(ErrorData::resource_not_found(
            format!("The resources are {URI}, and the files that file_read links to."),
            Some(json!({ "uri": uri })),
        ));
    }
    let html = format!(
        include_str!("card/card.html"),
        console = gateway.public_url,
        style = include_str!("card/card.css"),
        script = include_str!("card/card.js"),
    );
    let meta = MetaObject(longarm_protocol::fields_of(json!({ "ui": { "prefersBorder": true } })));
    let card = ResourceContents::text(html, URI).with_mime_type(MIME_TYPE).with_meta(meta);
    Ok(ReadResourceResult::new(vec![card]).with_ttl_ms(TTL_MS).with_cache_scope(CacheScope::Private))
}
