//! Downloads of a workspace's files, streamed from its computer.

use std::ops::Range;

use askama::Template;
use axum::{
    body::Body,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, header},
    response::IntoResponse,
};
use futures_util::stream;
use http_range::{HttpRange, HttpRangeParseError};
use longarm_calls::downloads::download_url;
use longarm_protocol::{
    Error, WorkspaceId,
    tools::{FileDownload, FileFacts},
};
use serde::Deserialize;

use super::{Frame, Ids, downloads::disposition, tools::caller, words};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

#[derive(Deserialize)]
pub struct Wanted {
    #[serde(default)]
    path: String,
}

#[derive(Template)]
#[template(path = "console/file.html")]
struct FilePage {
    frame: Frame,
    facts: FileFacts,
    url: String,
}

/// Where signing in for a download leads, since a download alone would leave the sign-in form on the screen.
pub async fn page(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(workspace_id): Ids<WorkspaceId>,
    Query(Wanted { path }): Query<Wanted>,
) -> PageResult {
    let url = download_url("", workspace_id, &path);
    let facts = gateway.calls.open_file(&caller(&person), FileDownload { workspace_id, path }).await?.facts;
    Frame::new(&person, "/projects").around(|frame| FilePage { frame, facts, url })
}

pub async fn download(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(workspace_id): Ids<WorkspaceId>,
    Query(Wanted { path }): Query<Wanted>,
    method: Method,
    request: HeaderMap,
) -> PageResult {
    let file = gateway.calls.open_file(&caller(&person), FileDownload { workspace_id, path }).await?;
    let FileFacts { name, mime_type, size, stamp } = &file.facts;
    let tag = format!("\"{stamp}\"");
    let Ok(part) = part_wanted(&request, &tag, *size) else {
        return Ok((StatusCode::RANGE_NOT_SATISFIABLE, [(header::CONTENT_RANGE, format!("bytes */{size}"))])
            .into_response());
    };
    let (status, range) =
        part.clone().map_or((StatusCode::OK, 0..*size), |part| (StatusCode::PARTIAL_CONTENT, part));
    let part =
        part.map(|part| [(header::CONTENT_RANGE, format!("bytes {}-{}/{size}", part.start, part.end - 1))]);
    let headers = [
        (header::CONTENT_TYPE, harmless(mime_type).to_owned()),
        (header::CONTENT_DISPOSITION, disposition(name)),
        (header::CONTENT_LENGTH, (range.end - range.start).to_string()),
        (header::ACCEPT_RANGES, "bytes".to_owned()),
        (header::ETAG, tag),
    ];
    if method == Method::HEAD {
        return Ok((status, headers, part, ()).into_response());
    }
    let bytes = stream::try_unfold(file.read(range).await?, |stream| async move {
        Ok::<_, Error>(stream.read_promptly().await?.map(|bytes| (bytes, stream)))
    });
    Ok((status, headers, part, Body::from_stream(bytes)).into_response())
}

/// `None` is the whole, which also answers a request for several parts.
fn part_wanted(request: &HeaderMap, tag: &str, size: u64) -> Result<Option<Range<u64>>, HttpRangeParseError> {
    let is_same_file = request.get(header::IF_RANGE).is_none_or(|known| known == tag);
    let Some(ranges) = request.get(header::RANGE).filter(|_| is_same_file) else { return Ok(None) };
    match HttpRange::parse_bytes(ranges.as_bytes(), size).as_deref() {
        Ok(&[HttpRange { start, length: length @ 1.. }]) => Ok(Some(start..start + length)),
        Err(HttpRangeParseError::NoOverlap) => Err(HttpRangeParseError::NoOverlap),
        _ => Ok(None),
    }
}

/// The console's policy trusts scripts and styles from its own origin, so no file may pass for one.
fn harmless(mime_type: &str) -> &str {
    let is_active =
        ["text/", "script", "/xml", "+xml", "json", "wasm"].iter().any(|mark| mime_type.contains(mark));
    let is_plain = mime_type
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"/.+-".contains(&byte));
    if is_plain && !is_active { mime_type } else { "application/octet-stream" }
}
